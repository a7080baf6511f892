package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
)

const (
	namespace     = "agents"
	interval      = 5 * time.Minute
	repairTimeout = 2 * time.Minute
	repairTime    = 20 * time.Second
)

// world is a cluster of agents on a clock that runs only while the test sleeps.
type world struct {
	*fake.Clientset
	t *testing.T

	mutex              sync.Mutex // guards the rest, and every fakeHost
	refuse             func(clienttesting.Action) bool
	repairing, maximum int
}

func simulate(t *testing.T, scenario func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{Clientset: fake.NewSimpleClientset(), t: t, refuse: func(clienttesting.Action) bool { return false }}
		serial := 0
		// The fake lacks resource versions and generated names.
		w.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			w.mutex.Lock()
			defer w.mutex.Unlock()
			if w.refuse(action) {
				return true, nil, errors.New("the server is away")
			}
			write, ok := action.(clienttesting.CreateAction)
			if !ok {
				return false, nil, nil
			}
			serial++
			switch object := write.GetObject().(type) {
			case *corev1.Event:
				object.Name = fmt.Sprintf("%06d", serial)
			case *coordinationv1.Lease:
				stored, err := w.Tracker().Get(action.GetResource(), namespace, object.Name)
				if err == nil && action.GetVerb() == "update" && stored.(*coordinationv1.Lease).ResourceVersion != object.ResourceVersion {
					return true, nil, apierrors.NewConflict(action.GetResource().GroupResource(), object.Name, errors.New("changed"))
				}
				object.ResourceVersion = strconv.Itoa(serial)
			}
			return false, nil, nil
		})
		scenario(t, w)
	})
}

func (w *world) pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (w *world) change(edit func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	edit()
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) events() []string {
	list, err := w.CoreV1().Events(metav1.NamespaceDefault).List(w.t.Context(), metav1.ListOptions{})
	w.must(err)
	var events []string
	for _, event := range list.Items {
		events = append(events, event.Type+" "+event.Reason)
	}
	return events
}

// writes counts the requests that changed something since the last call.
func (w *world) writes() int {
	count := 0
	for _, action := range w.Actions() {
		if verb := action.GetVerb(); verb != "get" && verb != "list" {
			count++
		}
	}
	w.ClearActions()
	return count
}

type fakeHost struct {
	world            *world
	name             string
	broken, urgent   bool
	refusal, failure error // of the assessment, and of the repair
	attempts         int
	keysSecured      bool
	unnamed          bool // its checks fail before they find the node's name
	revoked          bool // a repair ends the use of the credential that was read before it
}

func (w *world) host(name string, broken bool) *fakeHost {
	w.must(w.Tracker().Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	return &fakeHost{world: w, name: name, broken: broken}
}

// start runs an agent, which repairs if there are turns, until stop is called or the test ends.
func (h *fakeHost) start(count int) (agent *Agent, stop func()) {
	agent = &Agent{Host: h, Interval: interval, Log: api.Progress{Out: io.Discard}}
	if count > 0 {
		agent.Turns = turns.New(h.world.CoordinationV1(), namespace, count, repairTimeout)
	}
	ctx, cancel := context.WithCancel(h.world.t.Context())
	go agent.Run(ctx)
	return agent, func() {
		cancel()
		synctest.Wait()
	}
}

func (h *fakeHost) state() (state string) {
	h.world.change(func() { state = fmt.Sprintf("broken=%t attempts=%d", h.broken, h.attempts) })
	return state
}

func (h *fakeHost) want(state string) {
	h.world.t.Helper()
	if got := h.state(); got != state {
		h.world.t.Errorf("%s is %s, want %s", h.name, got, state)
	}
}

func (h *fakeHost) Check(context.Context) Check {
	reading := metrics.Reading{Node: h.name, Time: time.Now()}
	var attemptsAtCheck int
	h.world.change(func() {
		attemptsAtCheck = h.attempts
		if h.unnamed {
			reading.Node = ""
		}
		if h.broken {
			reading.Findings = []api.Finding{{Code: "Due", Severity: api.Warning, Message: "it is due as of " + time.Now().String()}}
		}
	})
	return Check{Reading: reading, ServerTime: reading.Time, AsNode: func(use func(kubernetes.Interface) error) error {
		var dead bool
		h.world.change(func() { dead = h.revoked && h.attempts > attemptsAtCheck })
		if dead {
			return apierrors.NewUnauthorized("the credential has been replaced")
		}
		return use(h.world)
	}}
}

func (h *fakeHost) Assess(context.Context) (assessment repair.Assessment) {
	h.world.change(func() {
		if h.refusal != nil {
			assessment = repair.Assessment{Readiness: repair.Refused, Err: h.refusal}
		} else if h.broken {
			assessment = repair.Assessment{Readiness: repair.Due, Urgent: h.urgent}
		}
	})
	return assessment
}

func (h *fakeHost) Repair(ctx context.Context) (changed bool, err error) {
	w := h.world
	w.change(func() {
		h.attempts++
		w.repairing++
		w.maximum = max(w.maximum, w.repairing)
	})
	select {
	case <-ctx.Done():
	case <-time.After(repairTime):
	}
	w.change(func() {
		w.repairing--
		err = errors.Join(h.failure, ctx.Err())
		h.broken = err != nil
	})
	return err == nil, err
}

func (h *fakeHost) SecureKeys(context.Context) error {
	h.world.change(func() { h.keysSecured = true })
	return nil
}
