package ca

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// fault is something wrong with the cluster, and the words by which the gate names it. With no damage, it is
// something that the administrator must confirm.
type fault struct {
	words  string
	damage func(w *world, old, successor pki.Bundle)
}

func workerReports(w *world, cas pki.Bundle, issuer pki.Bundle) {
	w.check(kube.ReportTrust(w.t.Context(), w.objects, "w1", &api.TrustReport{CAs: api.Held(cas), Issuer: pki.KeyHash(issuer[0]), Serial: w.announced().Serial}))
}

var (
	serverTrustsNothing = fault{"on cp2 rejects certificates", func(w *world, _, _ pki.Bundle) { w.stuck["cp2"] = pki.Bundle{} }}
	aggregationLacksNew = fault{"does not contain the new CA", func(w *world, old, _ pki.Bundle) { w.stuck[kube.AuthenticationConfigMap] = old }}
	aggregationKeepsOld = fault{"still contains the old CA", func(w *world, old, successor pki.Bundle) {
		w.stuck[kube.AuthenticationConfigMap] = slices.Concat(old, successor)
	}}
	apiServiceIsDown = fault{"v1.metrics", func(w *world, _, _ pki.Bundle) {
		w.apiServices = `{"metadata": {"name": "v1.metrics"}}`
	}}
	signerIsAStranger = fault{"a test CSR was signed by", func(w *world, _, _ pki.Bundle) { w.stranger = testpki.NewCA(testpki.Spec{}) }}
)

// TestEveryCheckStopsItsFault goes on to the stage "retire", back to "prepare", and in a second cluster to the end.
// Before each move it causes each fault that the move must notice. The faults are listed apart from the table of
// stages, so a check that is taken out of any row fails this test.
func TestEveryCheckStopsItsFault(t *testing.T) {
	t.Parallel()
	type passage struct {
		to     api.Stage
		faults []fault
	}
	onward := []passage{
		{api.StageTrust, []fault{serverTrustsNothing, signerIsAStranger}},
		{api.StageSwitch, []fault{
			serverTrustsNothing, aggregationLacksNew, apiServiceIsDown,
			{"cp_detect", func(w *world, _, _ pki.Bundle) { w.runKubeVIP("true") }},
			{"w1 does not trust", func(w *world, old, _ pki.Bundle) { workerReports(w, old, old) }},
			{"is missing a CA in default", func(w *world, old, _ pki.Bundle) { w.stuck[kube.RootCAConfigMap] = old }},
		}},
		{api.StageReissue, []fault{serverTrustsNothing, aggregationLacksNew, signerIsAStranger}},
		{api.StageRetire, []fault{
			serverTrustsNothing, aggregationLacksNew, apiServiceIsDown, {words: "client of etcd"}, {words: "every user"},
			{"w1 has a certificate from", func(w *world, old, successor pki.Bundle) { workerReports(w, slices.Concat(old, successor), old) }},
			{"w1 has a serving certificate from", func(w *world, old, successor pki.Bundle) {
				report := &api.TrustReport{CAs: api.Held(slices.Concat(old, successor)), Issuer: pki.KeyHash(successor[0]), ServingIssuer: old[0].Subject.CommonName}
				w.check(kube.ReportTrust(w.t.Context(), w.objects, "w1", report))
			}},
		}},
	}
	for name, rest := range map[string][]passage{
		"to the end": {{api.StageFinish, []fault{serverTrustsNothing, {words: "default/old"}, aggregationKeepsOld}}},
		"and back": {{api.StageReissue, nil}, {api.StageSwitch, nil}, {api.StageTrust, []fault{
			{words: "trust the old CA again"},
			{"is missing a CA in default", func(w *world, _, successor pki.Bundle) { w.stuck[kube.RootCAConfigMap] = successor }},
		}}, {api.StagePrepare, []fault{
			{words: "uses a certificate from the old CA again"},
			{"w1 has a certificate from", func(w *world, old, successor pki.Bundle) { workerReports(w, slices.Concat(old, successor), successor) }},
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				w.runPod("old", time.Now().Add(-time.Hour))
				w.start()
				ca := must(must(open(t.Context(), w.options(0))).rotation()).of(pki.ClusterCA)
				for i, p := range slices.Concat(onward, rest) {
					direction := Direction(p.to - w.status(0).Stage)
					if i < len(onward) && name == "and back" {
						p.faults = nil // the other cluster has had them
					}
					for _, f := range p.faults {
						if f.damage != nil {
							f.damage(w, ca.Old.Certificate, ca.New.Certificate)
						}
						// The gate is asked by itself, because a command would first publish again what a fault has changed.
						n := must(open(t.Context(), w.options(0)))
						r := must(n.rotation())
						asking, cancel := context.WithTimeout(t.Context(), 4*time.Second)
						err := n.pass(asking, move{from: r, to: r.entering(p.to), cluster: w}, Request{Direction: direction})
						cancel()
						wantError(t, err, f.words)
						w.stuck, w.stranger, w.apiServices = map[string]pki.Bundle{}, nil, ""
						w.runKubeVIP("false")
						w.workerFollows()
					}
					w.everywhere(moving(direction, true))
				}
			})
		})
	}
}

// finishPending is any later run, such as the timer's.
func finishPending(ctx context.Context, options Options) (repair.Outcome, error) {
	options.Phases = append(options.Phases, kubeadm.Phase{Name: "any", Run: func(data kubeadm.RunData) error {
		p := data.(*plan.Plan)
		reachable := *p.Facts // the kubelets' server answers nothing, but the cluster does
		reachable.Server.State = kube.Reachable
		p.Facts = &reachable
		AddPending(p, options.Connect)
		return nil
	}})
	return repair.Run(ctx, options.Options)
}

func TestAStageIsPublishedOnlyAfterItsProof(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.check(w.try(0, next))
		hurried, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := saying(next, func(line string) {
			if line == "Stage \"trust\": "+stages[api.StageTrust].purpose {
				w.stuck["cp2"] = w.certs(1, "ca.crt") // its API server does not reload
			}
		})(hurried, w.options(1))
		wantError(t, err, "on cp2 rejects certificates")
		if !w.status(1).Unfinished || w.announced().Stage != api.StagePrepare {
			t.Fatal("the stage has been published without its proof")
		}

		delete(w.stuck, "cp2")
		w.check(w.try(1, finishPending))
		if w.status(1).Unfinished || w.announced().Stage != api.StageTrust {
			t.Error("a later run has not finished the publication")
		}
	})
}
