package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// wording holds what all histories have looked for, and what the tool has printed in them. A text that the tool
// no longer prints would otherwise make every !said(text) true, and keep every mishap at it from happening.
var wording transcript

type transcript struct {
	sought, printed sync.Map // both are sets of strings
}

func (t *transcript) seek(text string) { t.sought.Store(text, true) }

func (t *transcript) hear(output string) { t.printed.Store(output, true) }

// dead returns the texts that were looked for, and are in no output.
func (t *transcript) dead() (texts []string) {
	outputs := maps.Collect(t.printed.Range)
	for text := range t.sought.Range {
		found := false
		for output := range outputs {
			found = found || strings.Contains(output.(string), text.(string))
		}
		if !found {
			texts = append(texts, text.(string))
		}
	}
	slices.Sort(texts)
	return texts
}

// checkingWording runs the tests, and then fails the package for each dead text.
type checkingWording struct{ *testing.M }

func (m checkingWording) Run() int {
	// The histories make much garbage and keep little. With this untouched memory, it is collected far less often.
	defer runtime.KeepAlive(make([]byte, 256<<20))
	code := m.M.Run()
	// A test that was left out, or has ended early, may be the one that prints a text.
	run, skip := flag.Lookup("test.run").Value.String(), flag.Lookup("test.skip").Value.String()
	if code != 0 || run != "" && run != "." || skip != "" {
		return code
	}
	for _, text := range wording.dead() {
		fmt.Fprintf(os.Stderr, "FAIL: a history looks for %q, which the tool has printed in none\n", text)
		code = 1
	}
	return code
}

func TestATextThatIsNeverPrintedIsDead(t *testing.T) {
	var texts transcript
	texts.seek("Restarting")
	texts.seek("Restoring")
	texts.hear("Restarting the kubelet\n")
	texts.hear("Putting the files back\n")
	if dead := texts.dead(); !slices.Equal(dead, []string{"Restoring"}) {
		t.Errorf("the dead texts are %q", dead)
	}
}
