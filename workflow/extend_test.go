package workflow_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"
	"k8s.io/utils/dump"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

const badgePath = "/etc/badge.pem"

// badge is a kind of credential that the engine has never heard of. A static pod reads its file, and the cluster is told of each new one.
type badge struct {
	plan.Plain
	plan    *plan.Plan
	wanted  []byte
	publish func() error
}

func (b *badge) phase() kubeadm.Phase {
	return kubeadm.Phase{Name: "badge", Run: func(data kubeadm.RunData) error {
		b.plan = data.(*plan.Plan)
		b.plan.Changes = append(b.plan.Changes, b)
		b.plan.Publish(plan.Publication{
			Name: "badge", Subject: "new badge", NeedsTurn: true, OnlyAfterChange: b.plan.Pending("badge") == "",
			Publish: func(context.Context) ([]change.Edit, error) { return nil, b.publish() },
		})
		return nil
	}}
}

func (*badge) Urgent() bool            { return false }
func (*badge) Affects() []plan.Service { return nil }

func (b *badge) Edits(issue.Result) ([]change.Edit, error) {
	edit, err := change.Replace(b.plan.Surveyor.Root, badgePath, b.wanted, 0o600)
	if err != nil || edit.Before.SameContent(edit.After) {
		return nil, err
	}
	return []change.Edit{edit}, nil
}

// newControlPlane returns a simulated machine that works. It needs a synctest bubble.
func newControlPlane(t *testing.T) *testnode.Machine {
	m := testnode.NewMachine(t.TempDir())
	t.Cleanup(m.Close)
	m.Store(m.Mint(-testpki.Day, testpki.Year).PEM())
	m.AddControlPlane("1.34", -testpki.Day, testpki.Year)
	m.StartKubelet()
	m.Pass(time.Minute)
	return m
}

func run(m *testnode.Machine, options workflow.Options, list ...kubeadm.Phase) (workflow.Result, error) {
	program := m.NewProgram(func(string) {})
	defer program.Kill()
	options.Rootfs, options.Progress = program.Root, program
	return workflow.Run(machine.With(context.Background(), program), options, list...)
}

func TestANewCredentialWithAStaticPodAndAPublicationNeedsOnlyAPhase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newControlPlane(t)
		m.Write(badgePath, m.CA.Issue(testpki.Spec{CommonName: "old"}).PEM())
		m.AddStaticPod("doorman", badgePath)
		m.Pass(time.Minute)

		var published int
		failure := errors.New("the cluster is busy")
		b := &badge{wanted: m.CA.Issue(testpki.Spec{CommonName: "new"}).PEM(), publish: func() error {
			if state := m.State(); state.Turn != testnode.Name || state.PodsDown > 0 || slices.Contains(state.Outdated, "doorman") {
				t.Errorf("it is published outside the turn, or before the pod has the file: %+v", state)
			}
			published++
			return failure
		}}
		want := func(wantErr error, times int) {
			t.Helper()
			if _, err := run(m, workflow.Options{}, phases.Preflight(), b.phase()); !errors.Is(err, wantErr) || published != times || m.State().Turn != "" {
				t.Fatalf("%s\ngot %v, after %d publications", m.History(), err, published)
			}
		}
		want(workflow.ErrUnproven, 1)
		failure = nil
		want(nil, 2) // it has stayed pending
		want(nil, 2)
	})
}

func TestARunDoesNotWriteToItsFacts(t *testing.T) {
	_ = time.Local.String() // loads the time zone, to which the facts point
	synctest.Test(t, func(t *testing.T) {
		m := newControlPlane(t)
		m.StopKubelet()
		m.Store(m.Mint(-2*testpki.Year, testpki.Year).PEM())
		seen := map[*diagnosis.Facts]string{}
		witness := kubeadm.Phase{Name: "witness", Run: func(data kubeadm.RunData) error {
			facts := data.(*plan.Plan).Facts
			seen[facts] = dump.ForHash(facts)
			return nil
		}}
		if result, err := run(m, workflow.Options{Token: testnode.Token}, witness, phases.KubeletFinalize()); err != nil || !result.Changed || len(seen) == 0 {
			t.Fatalf("%s\n%+v, %v", m.History(), result, err)
		}
		for facts, before := range seen {
			if diff := cmp.Diff(before, dump.ForHash(facts)); diff != "" {
				t.Error("the facts have changed since the phases were given them:", diff)
			}
		}
	})
}
