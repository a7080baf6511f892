package survey

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// withoutCurrent surveys a node whose only certificate is in a dated file.
func withoutCurrent(t *testing.T) Surveyor {
	t.Helper()
	n := testnode.New(t.TempDir(), testpki.NewCA(testpki.Spec{}), "https://127.0.0.1:1")
	n.Remove(testnode.Current)
	root, err := hostfs.New(n.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return Surveyor{Root: root, Now: time.Now, Offline: true}
}

func TestTheSearchOfDatedFilesStopsAtTheTimeout(t *testing.T) {
	// Take would fail at its first step, so the time runs out only for the part that searches.
	surveyor := withoutCurrent(t)
	facts, err := surveyor.Take(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	facts.Node.Store.Archive = nil
	timeout := errors.New("the timeout has passed")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 0, timeout)
	defer cancel()
	if err := surveyor.askServer(ctx, facts); !errors.Is(err, timeout) || len(facts.Node.Store.Archive) > 0 {
		t.Errorf("got %v after reading %d files", err, len(facts.Node.Store.Archive))
	}
}

// serverTimeSpent is still live, but any share of its remaining time has run out.
type serverTimeSpent struct{ context.Context }

func (serverTimeSpent) Deadline() (time.Time, bool) { return time.Now().Add(-time.Hour), true }

func TestTheSearchOfDatedFilesOutlastsAServerThatHangs(t *testing.T) {
	facts, err := withoutCurrent(t).Take(serverTimeSpent{t.Context()})
	if err != nil || len(facts.Node.Store.Archive) != 1 {
		t.Errorf("the dated file was not found: %v", err)
	}
}
