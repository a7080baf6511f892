package repair_test

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const (
	day  = testpki.Day
	year = testpki.Year
)

// TestMain seeds the property tests. -rapid.seed and -rapid.checks on the command line explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Fatal(...any)
	Fatalf(string, ...any)
}

// world is a node, its API server, and how the tool is run on it.
type world struct {
	*testnode.Node
	t       tester
	server  *testnode.Server
	options repair.Options
	timeout time.Duration
	// clock is how far the node's clock is ahead of the true time.
	clock time.Duration
}

func newWorld(t tester) *world {
	ca := testpki.NewCA(testpki.Spec{})
	return newWorldOf(t, ca, ca.Server())
}

func newWorldOf(t tester, ca *testpki.CA, serving testpki.Pair) *world {
	dir, err := os.MkdirTemp("", "node")
	if err != nil {
		t.Fatal(err)
	}
	root, err := hostfs.New(dir)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, timeout: repair.DefaultTimeout, server: testnode.NewServer(ca, serving)}
	w.Node = testnode.New(dir, ca, w.server.URL)
	w.options = repair.Options{Observe: kubelet.Observe, Phases: []kubeadm.Phase{phases.Preflight(), phases.KubeletFinalize()}, Surveyor: survey.Surveyor{Root: root, Now: func() time.Time { return time.Now().Add(w.clock) }}}
	t.Cleanup(func() {
		w.server.Close()
		w.Remove("/")
	})
	return w
}

func (w *world) run() (repair.Outcome, error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), w.timeout)
	defer cancel()
	return repair.Run(ctx, w.options)
}

func (w *world) mustRun() repair.Outcome {
	w.t.Helper()
	outcome, err := w.run()
	if err != nil {
		w.t.Fatal(err)
	}
	return outcome
}

func (w *world) facts() *diagnosis.Facts {
	w.t.Helper()
	facts, err := w.options.Surveyor.Take(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	return facts
}

func (w *world) codes() []api.Code {
	var codes []api.Code
	for _, finding := range w.facts().Findings() {
		if finding.Code != api.NotChecked.Code { // no kubelet runs in this world
			codes = append(codes, finding.Code)
		}
	}
	return codes
}

func (w *world) csrs() int {
	_, csrs := w.server.Counts()
	return csrs
}

func (w *world) kubeletFiles() map[string]string { return w.Snapshot("/etc", testnode.CertDir) }

// changes lists the edits without their content, which holds new keys.
func changes(outcome repair.Outcome) (list []string) {
	for _, edit := range outcome.Edits {
		list = append(list, edit.Action()+" "+edit.Path)
	}
	return list
}
