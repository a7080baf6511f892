package ca

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// overtaken runs slow on the first node until it waits for the lock, then all of fast, and then the rest of slow.
func (w *world) overtaken(slow, fast command) error {
	w.t.Helper()
	var unlock func()
	waited := false
	_, err := saying(slow, func(line string) {
		switch {
		case unlock == nil: // by its first line, a command has made its plan
			unlock = must(ledger.Ledger{Root: w.options(0).Surveyor.Root}.Lock(context.Background(), false))
		case strings.HasPrefix(line, "Waiting for another run"):
			unlock()
			w.check(w.try(0, fast))
			waited = true
		}
	})(w.t.Context(), w.options(0))
	if !waited {
		w.t.Fatalf("the command has not waited for the lock: %v", err)
	}
	return err
}

func TestACommandThatWaitedForTheLockPlansAgain(t *testing.T) {
	t.Parallel()
	extend := func(out string, years int) command {
		return from(Source{Out: out, Lifetime: time.Duration(years) * testpki.Year}, Extend)
	}
	start := func(out string) command { return from(Source{Out: out}, firstStage) }
	for name, test := range map[string]struct {
		slow, fast command
		want       string
	}{
		"a shorter extension":           {extend("/root/slow", 30), extend("/root/fast", 40), "would not extend it"},
		"an extension to the same file": {extend("/root/fast", 50), extend("/root/fast", 40), "exists"},
		"an extension after a start":    {extend("/root/slow", 30), start("/root/fast"), "in the middle of a rotation"},
		"a start after an extension":    {start("/root/slow"), extend("/root/fast", 40), "has changed"},
		"a second start":                {start("/root/slow"), start("/root/fast"), "another run"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			wantError(t, w.overtaken(test.slow, test.fast), test.want)
			if w.options(0).Surveyor.Root.Exists("/root/slow") {
				t.Error("the refused command has written its file")
			}
		})
	}

	t.Run("an earlier extension's file", func(t *testing.T) {
		w := newWorld(t)
		w.check(w.try(1, extend(handoverFile, 30)))
		earlier := from(Source{Content: w.cps[1].Read(handoverFile)}, Extend)
		w.check(w.try(1, extend("/root/later", 40)))
		w.check(w.overtaken(earlier, from(Source{Content: w.cps[1].Read("/root/later")}, Extend)))
		if !w.certs(0, "ca.crt").Equal(w.certs(1, "ca.crt")) {
			t.Error("the CA has been shortened")
		}
	})
	t.Run("a move the other way", func(t *testing.T) {
		w := newWorld(t).alone()
		w.everywhere(from(Source{Out: handoverFile, Names: []string{pki.EtcdCA}}, firstStage))
		w.everywhere(next)
		wantError(t, w.overtaken(next, back), "another run")
		w.wantStage(0, api.StagePrepare)
	})
}
