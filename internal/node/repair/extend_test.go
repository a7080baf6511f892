package repair_test

import (
	"context"
	"crypto/x509/pkix"
	"errors"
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
	case scope >= plan.PendingWork && !b.world.facts().Ledger.PendingFor(b.Name()).IsZero():
		return plan.Proof, nil
	}
	return plan.Nothing, nil
}

func (b *badge) Restart(context.Context) error {
	b.calls = append(b.calls, "restart")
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
