package ca

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// whole is "ca rotate start --until finish", as the command line runs it.
func whole(source Source, request Request) command {
	request.Until = cmp.Or(request.Until, new(api.StageFinish))
	return patient(func(ctx context.Context, options Options) (repair.Outcome, error) {
		return Start(ctx, options, source, request)
	})
}

func patient(do command) command {
	return func(ctx context.Context, options Options) (repair.Outcome, error) {
		options.Timeout, options.Patience = 10*time.Minute, 3*time.Hour
		return do(ctx, options)
	}
}

// attended runs a command on the first node, and lets the worker follow whenever the command waits. It returns the output.
func (w *world) attended(do command) (string, error) {
	var said strings.Builder
	_, err := saying(do, func(line string) {
		if said.WriteString(line + "\n"); strings.HasPrefix(line, "Waiting, because") {
			w.workerFollows()
		}
	})(w.t.Context(), w.options(0))
	return said.String(), err
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (w *world) switchOff(name string) {
	w.patchNode(name, `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`)
}

func TestOneCommandWaitsForTheOtherNodes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.runPod("old", time.Now().Add(-time.Hour))
		manifest, keys := w.cps[0].Read(manager), w.keys()
		wantError(t, w.try(0, whole(Source{}, Request{Confirmed: true})), "2 control-plane nodes", "--out FILE")

		var said string
		began := time.Now()
		_, err := saying(whole(Source{Out: handoverFile}, Request{Confirmed: true}), func(line string) {
			said += line + "\n"
			switch {
			case !strings.HasPrefix(line, "Waiting, because"):
			case time.Since(began) < 20*time.Minute: // twice the timeout
			case strings.Contains(line, "cp2 has not started"):
				w.check(w.try(1, from(w.carry(), firstStage)))
			case strings.Contains(line, "cp2 is at"):
				w.check(w.try(1, until(Forward, w.status(0).Stage, true)))
			default:
				w.workerFollows()
			}
			w.wantWorking()
		})(t.Context(), w.options(0))
		w.check(err)
		wantText(t, said, `the stage "trust": cp2 has not started`, `the stage "switch": w1 has not reported`, "w1 has a certificate from", "You have confirmed")
		handover := Source{From: handoverFile, Content: w.cps[1].Read(handoverFile)}
		w.check(w.try(1, whole(handover, Request{Confirmed: true})))
		w.workerFollows()
		w.check(w.objects.CoreV1().Pods("default").Delete(t.Context(), "old", metav1.DeleteOptions{}))
		w.wantNoTrace(manifest, keys)

		// Both commands can be repeated after a lost connection.
		keys = w.keys()
		w.check(w.try(0, whole(Source{Out: handoverFile}, Request{Confirmed: true})))
		w.check(w.try(1, whole(handover, Request{Confirmed: true})))
		if w.wantStage(0, api.StageNone); !slices.EqualFunc(keys, w.keys(), bytes.Equal) {
			t.Error("a repeated command has begun another rotation")
		}
	})
}

func TestOneCommandStopsWhereItMust(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t).alone()
		began := time.Now()
		wantError(t, w.try(0, whole(Source{}, Request{})), "w1 has not reported", "--leave-behind")
		if waited := time.Since(began); waited < 3*time.Hour || waited > 4*time.Hour {
			t.Errorf("it has waited for %s", waited)
		}
		_, err := w.attended(whole(Source{}, Request{}))
		wantError(t, err, "needs your confirmation", "--until finish --confirm")
		w.wantStage(0, api.StageReissue)

		// A command that waits does not undo what somebody does meanwhile.
		workerReports(w, w.workerCAs, w.certs(0, "ca.crt")[1:])
		_, err = saying(patient(until(Forward, api.StageFinish, true)), func(line string) {
			if strings.HasPrefix(line, "Waiting") {
				w.check(w.try(0, back))
			}
		})(t.Context(), w.options(0))
		wantError(t, err, "another run changed this node's stage")
		w.wantStage(0, api.StageSwitch)
	})
}

func TestOneCommandOutlastsRequestsThatAreLost(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t).alone()
		random, losing := rand.New(rand.NewPCG(1, 25)), false
		w.objects.PrependReactor("list", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
			return losing && random.IntN(25) == 0, nil, apierrors.NewInternalError(errors.New("etcdserver: request timed out"))
		})
		losing = true
		lost := 0
		_, err := saying(whole(Source{Names: []string{pki.ClusterCA}}, Request{Confirmed: true}), func(line string) {
			if losing = false; strings.HasPrefix(line, "Waiting, because") {
				lost += strings.Count(line, "timed out")
				w.workerFollows()
			}
			losing = true
		})(t.Context(), w.options(0))
		if losing = false; err != nil || lost < 2 {
			t.Fatalf("%d requests were lost: %v", lost, err)
		}
		w.wantStage(0, api.StageNone)
	})
}

// The errors come from the real client, because only their text tells an answer that broke off.
func TestWhichRequestsCountAsLost(t *testing.T) {
	t.Parallel()
	breakOff := func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"kind": "NodeList"`)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	answer := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, test := range map[string]struct {
		serve       http.HandlerFunc
		http2, lost bool
	}{
		"the connection ends in the answer": {serve: breakOff, lost: true},
		"the stream ends in the answer":     {serve: breakOff, http2: true, lost: true},
		"no answer":                         {serve: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, http2: true, lost: true},
		"the server is not ready":           {serve: answer(http.StatusServiceUnavailable), lost: true},
		"the request is forbidden":          {serve: answer(http.StatusForbidden)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewUnstartedServer(test.serve)
			server.EnableHTTP2 = test.http2
			server.StartTLS()
			defer server.Close()
			client := must(kubernetes.NewForConfig(&rest.Config{
				Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: pki.EncodeChain(pki.Bundle{server.Certificate()})},
			}))
			_, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
			if err == nil || isLostRequest(err) != test.lost {
				t.Errorf("want an error that counts as lost: %t; got: %v", test.lost, err)
			}
		})
	}
}

func TestNobodyWaitsForANodeThatHasFailed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.check(must(kube.ReadTurn(t.Context(), w.objects)).Take(t.Context(), "cp2", time.Now(), time.Minute))
		began := time.Now()
		wantError(t, w.try(0, whole(Source{Out: handoverFile}, Request{})), `"cp2" has not finished`)
		if time.Since(began) > 2*time.Minute {
			t.Error("it has gone on waiting")
		}
	})
}

func TestAWorkerCanBeLeftBehind(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t).alone()
		w.patchNode("w1", `{"status": {"nodeInfo": {"operatingSystem": "windows"}}}`)
		wantError(t, w.try(0, whole(Source{}, Request{LeaveBehind: []string{"cp1"}})), `no worker named "cp1"`)
		said, err := w.attended(from(Source{}, firstStage))
		w.check(err)
		wantText(t, said, "do not run Linux: w1")

		// The name is given once, and counts in both directions.
		w.check(w.try(0, func(ctx context.Context, options Options) (repair.Outcome, error) {
			return Move(ctx, options, Request{Direction: Forward, Until: new(api.StageRetire), Confirmed: true, LeaveBehind: []string{"w1"}})
		}))
		w.check(w.try(0, until(Back, api.StageTrust, true)))
		said, err = w.attended(until(Forward, api.StageFinish, true))
		w.check(err)
		wantText(t, said, "were left behind: w1", "--set-ca", "still accepted: a certificate from the old ca, by the kubelet on w1")
	})
}

func TestOnlyATokenThatWorksExcusesAWorkerThatIsOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	w.switchOff("w1")
	w.patchNode("w1", `{"metadata": {"annotations": {"`+api.Domain+`/recovery-held": "abcdef", "`+api.Domain+`/recovery-until": "2999-01-01T00:00:00Z"}}}`)
	w.check(w.try(0, from(Source{}, firstStage)))
	w.check(w.try(0, until(Forward, api.StageReissue, false)))
	if asked := strings.Join(w.status(0).ToConfirm, "\n"); !strings.Contains(asked, "recovery token: w1") {
		t.Errorf("the Node's own claim is believed: %s", asked)
	}
	w.returns = map[string]time.Time{"w1": time.Now().Add(time.Hour)}
	if asked := strings.Join(w.status(0).ToConfirm, "\n"); strings.Contains(asked, "w1") {
		t.Error(asked)
	}
}

func TestAWorkersReportEndsWithItsBoot(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	w.everywhere(from(Source{Lifetime: 30 * testpki.Year}, Extend))
	w.check(w.try(0, from(Source{Lifetime: 30 * testpki.Year}, Extend)))
	report := must(observe(t.Context(), w)).member("w1").report
	report.BootID, report.OtherCAs = "first", []string{"stranger"}
	w.check(kube.ReportTrust(t.Context(), w.objects, "w1", report))
	w.patchNode("w1", `{"status": {"nodeInfo": {"bootID": "first"}}}`)
	if status := w.status(0); status.Next != "" || !slices.Equal(status.Nodes[1].OtherCAs, []string{"stranger"}) {
		t.Errorf("%+v", status)
	}
	w.patchNode("w1", `{"status": {"nodeInfo": {"bootID": "second"}}}`)
	wantText(t, w.status(0).Next, "on w1:  kubeadm-finalize run")
}

func TestEveryNodeNamesTheDirectionOfTheLastMove(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start()
	for range 3 {
		w.everywhere(next)
	}
	for _, step := range []struct {
		at     int
		do     command
		advice string
	}{
		{1, back, "on cp1:  kubeadm-finalize ca rotate back --until switch"},
		{0, back, "on each control-plane node:  kubeadm-finalize ca rotate back --until trust\nto go forward again instead"},
		{0, next, "on cp2:  kubeadm-finalize ca rotate next --until reissue"},
	} {
		w.check(w.try(step.at, step.do))
		for at := range w.cps {
			wantText(t, w.status(at).Next, step.advice)
		}
	}
}

func TestWorkersFollowWhileTheControlPlanesTakeTheirTurns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.check(w.try(0, until(Forward, api.StageTrust, false)))
		if a := w.announced(); len(a.CAs) != 2 || !a.Since.IsZero() {
			t.Fatalf("%d CAs are announced, and every new pod is said to have them since %s", len(a.CAs), a.Since)
		}
		w.workerFollows()
		wantError(t, w.try(0, until(Forward, api.StageSwitch, false)), "cp2")

		// The worker has adopted a key that the other node never trusted. Going back must end that too.
		w.check(w.try(0, back))
		if a := w.announced(); len(a.CAs) != 1 || len(a.Abandoned) != 1 {
			t.Errorf("after going back, %d CAs are announced, and %d keys are abandoned", len(a.CAs), len(a.Abandoned))
		}
	})
}
