package recovery

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

func TestNothingIsWrittenWithoutCause(t *testing.T) {
	w := newWorld(t, "w1", "w2")
	_, err := Sync(w.ctx(), w.client, Options{})
	w.require(errors.Is(err, ErrDisabled), "sync refuses")
	_, err = Disable(w.ctx(), w.client, Options{})
	w.Must(err)
	rehearsal, err := Enable(w.ctx(), w.client, Settings{}, Options{DryRun: true})
	w.Must(err)
	w.require(w.Writes() == nil && !rehearsal.Changed, "nothing is written")

	made := w.enable(Settings{})
	w.require(len(made.Changes) == 6 && len(rehearsal.Changes) == 6 && made.Workers == 2, "the dry run has listed the four shared objects and two tokens")
	w.require(w.node("cp").enrolment == api.Enrolment{}, "a control plane gets none")
	w.take("w1")
	w.sync()
	w.Writes()
	w.now = w.now.Add(89 * day)
	w.require(w.sync().Holding == 1 && !w.enable(Settings{}).Changed && w.Writes() == nil, "a pass with nothing to do does not even take the Lease")
}

func TestATokenIsRetiredOnlyOnceItsSuccessorIsHeld(t *testing.T) {
	w := newWorld(t, "w1")
	w.enable(Settings{})
	first := w.take("w1")
	w.sync()
	w.require(!w.readable(first, "w1"), "the offer is closed")
	for range 4 { // the node is off
		w.now = w.now.Add(365 * day)
		w.sync()
		w.require(w.works(first, "w1") && len(w.objects()) == 10, "it keeps its token, and has one offer")
	}
	second := w.take("w1")
	w.sync()
	w.require(!w.works(first, "w1") && w.works(second, "w1"), "the old token has ended")
}

func TestWhatEndsAToken(t *testing.T) {
	for name, tc := range map[string]struct {
		act      func(*world)
		getsNext bool
	}{
		"revoke":      {func(w *world) { _, err := Revoke(w.ctx(), w.client, []string{"w1"}, false, Options{}); w.Must(err) }, true},
		"a lost disk": {func(w *world) { w.say("w1", func(e *api.Enrolment) { e.Held = api.TokenLost }) }, true},
		"a new Node of that name": {func(w *world) {
			w.Must(w.Tracker().Delete(nodes, "", "w1"))
			w.addNode("w1", nil)
		}, true},
		"an uninstall":        {func(w *world) { w.say("w1", func(e *api.Enrolment) { e.Held = api.TokenDeclined }) }, false},
		"its deleted binding": {func(w *world) { w.Unbind(rolePrefix + w.node("w1").enrolment.Held) }, true},
		"another selector":    {func(w *world) { w.enable(Settings{Selector: labels.SelectorFromSet(labels.Set{"name": "w2"})}) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "w1", "w2")
			w.enable(Settings{})
			ended, other := w.take("w1"), w.take("w2")
			tc.act(w)
			w.sync()
			says := w.node("w1").enrolment
			w.require(!strings.Contains(fmt.Sprint(w.objects(), says), ended), "nothing is left of the token")
			w.require(w.works(other, "w2") && w.works(says.Offered, "w1") == tc.getsNext, "the other tokens are as they should be")
		})
	}
}

func TestSettingsStayUnlessTheyAreGiven(t *testing.T) {
	w := newWorld(t, "w1", "w2")
	w.enable(Settings{Selector: labels.SelectorFromSet(labels.Set{"name": "w1"}), Lifetime: 40 * day})
	first := w.take("w1")
	w.require(w.enable(Settings{}).Workers == 1 && w.node("w1").enrolment.Offered == first, "both stay")
	w.now = w.now.Add(11 * day)
	w.sync()
	second := w.take("w1")
	w.require(second != first, "a short token is replaced after a quarter of its life")
	w.enable(Settings{Lifetime: 400 * day})
	w.require(w.take("w1") != second, "a new lifetime replaces it at once")
	w.now = w.now.Add(401 * day)
	w.sync()
	w.require(w.node("w1").enrolment.Held == "" && len(w.objects()) == 7, "expired tokens are cleared away")

	role, err := w.RbacV1().ClusterRoles().Get(w.ctx(), sharedName, metav1.GetOptions{})
	w.Must(err)
	delete(role.Annotations, selectorAnnotation)
	w.Must(w.Tracker().Update(clusterRole.resource, role, ""))
	_, err = Sync(w.ctx(), w.client, Options{})
	w.require(err != nil && w.node("w2").enrolment.Offered == "", "a lost selector does not select every node")
}

func TestAClusterInWhichOneNodeCouldActAsAnother(t *testing.T) {
	for words, grant := range map[string]func(*world){
		"every bootstrap token may": (*world).letAnyTokenBeAnyNode,
		"every node may read all Secrets": func(w *world) {
			w.Add(&rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: "wide"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:node"},
				Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:nodes"}},
			})
		},
	} {
		w := newWorld(t, "w1")
		grant(w)
		_, err := Enable(w.ctx(), w.client, Settings{}, Options{})
		w.require(err != nil && strings.Contains(err.Error(), words) && w.Writes() == nil, "enable refuses")

		w.Unbind("wide")
		w.enable(Settings{})
		id := w.take("w1")
		w.addNode("w2", nil)
		grant(w)
		_, err = Sync(w.ctx(), w.client, Options{})
		w.require(err != nil && strings.Contains(err.Error(), words) && !w.works(id, "w1") && w.node("w2").enrolment.Offered == "", "tokens are turned off, and none is made")
		w.Unbind("wide")
		w.sync()
		w.require(w.works(id, "w1"), "the same token works again")
	}
}

func TestAClashOfIDsGrantsNothing(t *testing.T) {
	w := newWorld(t, "w1")
	foreign := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secret.prefix + "abcdef", Namespace: secret.namespace}}
	w.Add(foreign)
	err := createToken(w.ctx(), w, "abcdef", "0123456789abcdef", w.node("w1"), 1, w.now)
	w.require(err != nil && len(w.objects()) == 1, "only the other Secret is there")
}

func TestOneNodeCannotHoldUpTheOthers(t *testing.T) {
	w := newWorld(t, "w1", "w2", "w3")
	w.PrependReactor("patch", "nodes", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return action.(clienttesting.PatchAction).GetName() == "w1", nil, errors.New("annotations: too long")
	})
	for range 3 {
		_, err := Enable(w.ctx(), w.client, Settings{}, Options{})
		w.require(err != nil && len(w.objects()) == 21, "the error is reported, and tokens do not pile up")
	}
	w.take("w3")
}

func TestOnlyOnePassWritesAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.client.Clock.Local = time.Now
		w.enable(Settings{})
		w.addNode("w1", nil)
		w.Must(newRun(w.client, Options{}).withLease(w.ctx(), func(ctx context.Context) error {
			time.Sleep(10 * leaseDuration)
			_, err := Sync(w.ctx(), w.client, Options{NoWait: true})
			w.require(errors.Is(err, ErrBusy) && w.objects() == nil && ctx.Err() == nil, "the Lease is renewed")
			return nil
		}))

		err := newRun(w.client, Options{}).withLease(w.ctx(), func(ctx context.Context) error {
			w.writing.Lock()
			w.writesLeft = 0
			w.writing.Unlock()
			<-ctx.Done()
			turn, err := kube.ReadTurnNamed(w.ctx(), w, leaseName)
			w.require(err == nil && time.Now().Before(turn.Ends), "a holder that cannot renew stops in time")
			return context.Cause(ctx)
		})
		w.require(err != nil, "that is an error")
		w.writesLeft = -1
		_, err = Sync(w.ctx(), w.client, Options{})
		w.require(err == nil && len(w.objects()) == 7, "the next pass waits for the Lease to run out")
	})
}

// TestHistories kills commands after any write, and has one node lie. The honest one must always have
// a token that works, and the liar never more than two, or anything of the other's.
func TestHistories(t *testing.T) {
	for seed := range uint64(30) {
		random, w := rand.New(rand.NewPCG(seed, 1)), newWorld(t, "honest", "liar")
		w.enable(Settings{})
		onDisk := w.take("honest")
		for range 25 {
			w.now = w.now.Add([]time.Duration{time.Minute, 50 * day}[random.IntN(2)])
			honest := w.node("honest").enrolment
			switch lies := []string{"", api.TokenLost, onDisk, honest.Offered, w.node("liar").enrolment.Offered}; random.IntN(4) {
			case 0:
				w.say("liar", func(e *api.Enrolment) { e.Held, e.Offered = lies[random.IntN(5)], lies[random.IntN(5)] })
			case 1: // it is killed before it has said so
				if w.readable(honest.Offered, "honest") && w.works(honest.Offered, "honest") {
					onDisk = honest.Offered
				}
			case 2:
				w.say("honest", func(e *api.Enrolment) { e.Held = onDisk })
			}
			w.writesLeft = random.IntN(16) - 1
			_, err := Sync(w.ctx(), w.client, Options{NoWait: true})
			w.require(err == nil || w.writesLeft == 0, fmt.Sprintf("seed %d: only a kill fails a pass, and not %v", seed, err))
			w.writesLeft = -1

			w.require(w.works(onDisk, "honest") && !w.readable(onDisk, "liar") && !w.works(onDisk, "liar"), fmt.Sprintf("seed %d: token %s works for its node alone", seed, onDisk))
			secrets := slices.DeleteFunc(w.objects(), func(name string) bool { return !strings.HasPrefix(name, "secrets/") })
			w.require(len(secrets) <= 4, fmt.Sprintf("seed %d: no node has more than two tokens", seed))
		}

		for w.writesLeft = 0; w.writesLeft == 0; {
			w.now, w.writesLeft = w.now.Add(time.Minute), 2+random.IntN(6)
			_, _ = Disable(w.ctx(), w.client, Options{NoWait: true}) // it is repeated until it is not killed
		}
		enabled, err := enabled(w.ctx(), w)
		w.require(err == nil && !enabled && w.objects() == nil && w.node("liar").enrolment == api.Enrolment{}, fmt.Sprintf("seed %d: disable leaves nothing", seed))
	}
}

func enabled(ctx context.Context, cluster kubernetes.Interface) (bool, error) {
	role, err := SharedRole(ctx, cluster)
	return role != nil, err
}
