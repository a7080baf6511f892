package pki

import (
	"encoding/pem"
	"regexp"
	"strings"
)

var boundary = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 #]+-----`)

// Blocks returns the whole PEM blocks in text that a person has carried here: it may be indented,
// rewrapped, or joined into one line.
func Blocks(text []byte) []*pem.Block {
	var tidy strings.Builder
	for line := range strings.Lines(boundary.ReplaceAllString(string(text), "\n$0\n")) {
		if line = strings.TrimSpace(line); !boundary.MatchString(line) {
			line = strings.Join(strings.Fields(line), "")
		}
		tidy.WriteString(line + "\n")
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode([]byte(tidy.String())); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks
}
