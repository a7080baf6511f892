package repair_test

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"os/exec"
	"slices"
	"testing"
	"time"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

// badge is a kind of credential that the engine has never heard of, and the service that reads it.
type badge struct {
	plan.Plain
	world   *world
	verdict error // of the proof, while the service holds a new badge
	calls   []string
	// obstacle, if set, keeps the service from a restart that an earlier run has left pending.
	obstacle error
	// onRestart, if set, runs at each restart.
	onRestart func()
}

const badgePath = "/etc/badge.pem"

func (b *badge) phase() kubeadm.Phase {
	return kubeadm.Phase{Name: "badge", Run: func(data kubeadm.RunData) error {
		p := data.(*plan.Plan)
		p.Changes, p.Services = append(p.Changes, b), append(p.Services, b)
		return nil
	}}
}

func (b *badge) old() bool { return string(b.world.Read(badgePath)) == "old" }

func (b *badge) Need(context.Context) (*issue.Need, error) {
	if !b.old() {
		return nil, nil
	}
	ca, err := pki.Parse(b.world.CA.CertPEM(), b.world.CA.KeyPEM())
	return &issue.Need{
		Subject: pkix.Name{CommonName: "badge"}, Slot: ledger.Dir + "/badge.json", NodeName: testnode.Name, Now: time.Now,
		Offers:   []issue.Offer{{Source: pki.CA{Pair: ca, Now: time.Now()}}},
		Validate: func(context.Context, *pki.Pair, string) error { return nil },
	}, err
}

func (b *badge) Edits(result issue.Result) ([]change.Edit, error) {
	if result.Pair == nil {
		return nil, result.Err
	}
	before, err := b.world.options.Surveyor.Root.Entry(badgePath)
	return []change.Edit{{Path: badgePath, Before: before, After: hostfs.Entry{Kind: hostfs.File, Data: result.Pair.PEM(), Mode: 0o600}}}, err
}

func (*badge) Urgent() bool                 { return false }
func (b *badge) Affects() []plan.Service    { return []plan.Service{b} }
func (*badge) Deadline() time.Time          { return time.Time{} }
func (*badge) Name() string                 { return "badge-reader" }
func (*badge) String() string               { return "the badge reader" }
func (*badge) Reads(path string) bool       { return path == badgePath }
func (*badge) Check(*diagnosis.Facts) error { return nil }

func (b *badge) Action(_ context.Context, edits []change.Edit, scope plan.Scope) (plan.Action, error) {
	switch {
	case plan.Touches(edits, badgePath):
		return plan.Restart, nil
	case scope >= plan.PendingWork && b.obstacle != nil:
		return plan.Restart, b.obstacle
	case scope >= plan.PendingWork && !b.world.facts().Ledger.PendingFor(b.Name()).IsZero():
		return plan.Proof, nil
	}
	return plan.Nothing, nil
}

func (b *badge) Restart(context.Context) error {
	b.calls = append(b.calls, "restart")
	if b.onRestart != nil {
		b.onRestart()
	}
	return nil
}

func (b *badge) Prove(context.Context) error {
	if b.calls = append(b.calls, "prove"); b.old() {
		return nil
	}
	return b.verdict
}

func TestANewKindOfCredentialNeedsOnlyAPhase(t *testing.T) {
	w := newWorld(t)
	w.Write(badgePath, []byte("old"))
	b := &badge{world: w, verdict: plan.ErrFailed}
	w.options.Phases = append(w.options.Phases, b.phase())
	want := func(readiness repair.Readiness, wantErr error, old bool, calls ...string) {
		t.Helper()
		b.calls = nil
		assessment := repair.Assess(t.Context(), w.options)
		if _, err := w.run(); assessment.Readiness != readiness || !errors.Is(err, wantErr) || b.old() != old || !slices.Equal(b.calls, calls) {
			t.Fatalf("assessed as %d, the run gave %v after %q; the badge is old: %t", assessment.Readiness, err, b.calls, b.old())
		}
	}

	// It is undone when its service fails, and then held back.
	w.options.Policy.Trigger = plan.Timer
	for range 2 {
		want(repair.Due, plan.ErrFailed, true, "restart", "prove", "restart", "prove")
	}
	want(repair.Held, nil, true)

	// It stays when the proof is inconclusive, and the next run owes only the proof.
	w.options.Policy.Trigger, b.verdict = plan.Person, errors.New("inconclusive")
	want(repair.Due, repair.ErrUnproven, false, "restart", "prove")
	b.verdict = nil
	want(repair.Due, nil, false, "prove")
	want(repair.Idle, nil, false)
}

func TestAnUndoThatCannotWriteIsNotCounted(t *testing.T) {
	w := newWorld(t)
	w.Write(badgePath, []byte("old"))
	chattr := func(mode string) error { return exec.Command("chattr", mode, w.Path(badgePath)).Run() }
	if err := errors.Join(chattr("+i"), chattr("-i")); err != nil {
		t.Skip("files cannot be made immutable here:", err)
	}
	t.Cleanup(func() { _ = chattr("-i") }) // if this fails, so does the removal of the directory
	b := &badge{world: w, verdict: plan.ErrFailed, onRestart: func() { _ = chattr("+i") }}
	w.options.Phases = append(w.options.Phases, b.phase())
	if _, err := w.run(); !errors.Is(err, repair.ErrUnproven) || b.old() {
		t.Fatalf("the run gave %v; the badge is old: %t", err, b.old())
	}
	if undone := w.facts().Ledger.Undone; len(undone) > 0 {
		t.Errorf("the ledger counts %v", undone)
	}
}

// closedGate is a Gate in which another node always has the turn.
type closedGate struct{}

func (closedGate) Entered() bool                                             { return false }
func (closedGate) Enter(context.Context, *ledger.Writer, plan.Purpose) error { return plan.ErrQueued }
func (closedGate) Leave(context.Context, *ledger.Writer, error) error        { return nil }

func TestNothingIsPublishedInAnotherNodesTurn(t *testing.T) {
	w := newWorld(t)
	var published []string
	w.options.Policy.Trigger = plan.Timer
	w.options.Phases = append(w.options.Phases, kubeadm.Phase{Name: "news", Run: func(data kubeadm.RunData) error {
		p := data.(*plan.Plan)
		p.Gate = closedGate{}
		for name, needsTurn := range map[string]bool{"first": true, "second": true, "free": false} {
			p.Publish(plan.Publication{Name: name, Subject: name, NeedsTurn: needsTurn, Publish: func(context.Context) ([]change.Edit, error) {
				published = append(published, name)
				return nil, nil
			}})
		}
		return nil
	}})
	if _, err := w.run(); err != nil || !slices.Equal(published, []string{"free"}) {
		t.Errorf("published %q, with the error %v", published, err)
	}
}

func TestNothingIsPublishedWhileARestartIsPostponed(t *testing.T) {
	w := newWorld(t)
	w.Write(badgePath, []byte("new"))
	b, published := &badge{world: w, obstacle: plan.ErrStaged}, false
	w.options.Policy.Trigger = plan.Timer
	w.options.Phases = append(w.options.Phases, b.phase(), kubeadm.Phase{Name: "news", Run: func(data kubeadm.RunData) error {
		data.(*plan.Plan).Publish(plan.Publication{Name: "news", Subject: "news", NeedsTurn: true, Publish: func(context.Context) ([]change.Edit, error) {
			published = true
			return nil, nil
		}})
		return nil
	}})
	for _, want := range []bool{false, true} {
		if _, err := w.run(); err != nil || published != want {
			t.Errorf("with the obstacle %v: published is %t, and the error is %v", b.obstacle, published, err)
		}
		b.obstacle = nil
	}
}
