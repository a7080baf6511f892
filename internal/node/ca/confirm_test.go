package ca

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

func until(direction Direction, stage api.Stage, confirmed bool) command {
	return func(ctx context.Context, options Options) (repair.Outcome, error) {
		return Move(ctx, options, Request{Direction: direction, Until: &stage, Confirmed: confirmed})
	}
}

var movesInAdvice = regexp.MustCompile(`ca rotate (next|back)(?: --until (\w+))?( --confirm)?`)

// advised returns the first move that a text advises, which must name its stage.
func (w *world) advised(text string) command {
	w.t.Helper()
	found := movesInAdvice.FindAllStringSubmatch(text, -1)
	var stage api.Stage
	if len(found) == 0 || stage.UnmarshalText([]byte(found[0][2])) != nil {
		w.t.Fatalf("want a command with --until in %q", text)
	}
	return until(map[string]Direction{"next": Forward, "back": Back}[found[0][1]], stage, found[0][3] != "")
}

// saying calls hear with each line that the command prints.
func saying(do command, hear func(line string)) command {
	return func(ctx context.Context, options Options) (repair.Outcome, error) {
		options.Say = func(_, line string) { hear(line) }
		return do(ctx, options)
	}
}

// hangingUp ends the command's context, as a lost connection does, when it prints a line with this text.
func hangingUp(do command, text string) command {
	return func(ctx context.Context, options Options) (repair.Outcome, error) {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		return saying(do, func(line string) {
			if strings.Contains(line, text) {
				hangUp()
			}
		})(ctx, options)
	}
}

func (w *world) wantStage(at int, want api.Stage) {
	w.t.Helper()
	if status := w.status(at); status.Stage != want || status.Unfinished {
		w.t.Fatalf("%s is at the stage %q (unfinished: %t), not %q", name(at), status.Stage, status.Unfinished, want)
	}
}

// alone removes the second control-plane node, so that no peer holds the first one back.
func (w *world) alone() *world {
	w.check(w.objects.CoreV1().Nodes().Delete(w.t.Context(), "cp2", metav1.DeleteOptions{}))
	w.cps = w.cps[:1]
	return w
}

func TestARepeatAfterALostConnectionDoesNotDoTheLastStage(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	w.everywhere(from(Source{Out: handoverFile, Names: []string{pki.FrontProxyCA}}, firstStage))
	w.everywhere(until(Forward, api.StageReissue, false))
	w.check(w.try(0, hangingUp(next, "has done the stage")))

	err := w.try(0, next)
	wantError(t, err, "cannot be undone")
	w.wantStage(0, api.StageRetire)
	outcome := must(w.advised(remedy.Of(err))(t.Context(), w.options(0)))
	w.wantStage(0, api.StageNone)
	for _, finding := range outcome.Findings {
		if finding.Code == api.CARotationUnderWay.Code {
			t.Error("the rotation is said to be under way after its end")
		}
	}
}

func TestConfirmCoversOnlyWhatWasShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	w.runPod("old", time.Now().Add(-time.Hour))
	w.everywhere(from(Source{Out: handoverFile}, firstStage))
	w.everywhere(next)
	w.check(w.try(0, until(Forward, api.StageReissue, false)))

	// The worker goes off after the last command has shown what to confirm.
	off := must(w.objects.CoreV1().Nodes().Get(t.Context(), "w1", metav1.GetOptions{}))
	off.Status.Conditions[0].Status = corev1.ConditionUnknown
	must(w.objects.CoreV1().Nodes().Update(t.Context(), off, metav1.UpdateOptions{}))
	wantError(t, w.try(0, until(Forward, api.StageRetire, true)), "no usable recovery token: w1", "--confirm was not accepted")
	w.wantStage(0, api.StageReissue)

	// Without --until, even a usual condition must have been shown.
	w.check(w.try(0, hangingUp(until(Forward, api.StageRetire, true), "has done the stage")))
	wantError(t, w.try(0, next), "default/old", "--confirm was not accepted")
	w.check(w.try(0, next))
	w.wantStage(0, api.StageNone)
}

// TestAdviceCanBeRepeated fails one request of each stage, and then follows the error's advice three times.
func TestAdviceCanBeRepeated(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	w.everywhere(from(Source{Out: handoverFile, Names: []string{pki.ClusterCA}}, firstStage))
	failing := false
	w.objects.PrependReactor("patch", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
		return failing, nil, errors.New("etcdserver: request timed out")
	})
	for _, stage := range []api.Stage{api.StageTrust, api.StageSwitch, api.StageReissue, api.StageRetire, api.StageReissue, api.StageSwitch} {
		do := map[bool]command{true: next, false: back}[stage > w.status(0).Stage]
		err := w.try(0, saying(do, func(line string) { failing = failing || strings.HasPrefix(line, "Proven") }))
		failing = false
		wantError(t, err, "timed out")
		for _, advice := range []string{remedy.Of(err), w.status(0).Next, remedy.Of(err)} {
			w.everywhere(w.advised(advice))
			w.wantStage(0, stage)
		}
	}
	w.everywhere(until(Forward, api.StageTrust, true))
	w.wantStage(0, api.StageSwitch)
}

func TestAStageThatIsDoneIsNotReportedAsFailed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start(pki.EtcdCA)
	failing, said := false, ""
	w.objects.PrependReactor("list", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
		return failing, nil, errors.New("connection refused")
	})
	w.check(w.try(0, saying(next, func(line string) {
		failing, said = failing || strings.Contains(line, "has done the stage"), said+line
	})))
	if !strings.Contains(said, "connection refused") {
		t.Error(said)
	}
}
