package agent

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

func (w *world) published() *api.Published {
	node, err := w.CoreV1().Nodes().Get(w.t.Context(), "w1", metav1.GetOptions{})
	w.must(err)
	published, err := api.PublishedOn(node)
	w.must(err)
	return published
}

func TestWritesOnlyChangesAndAHeartbeat(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		host := w.host("w1", true)
		_, stop := host.start(0)
		wantWrites := func(after time.Duration, least, most int, why string) {
			t.Helper()
			w.pass(after)
			if got := w.writes(); got < least || got > most {
				t.Errorf("%s: %d writes, want %d to %d", why, got, least, most)
			}
		}
		wantWrites(time.Second, 2, 2, "the condition and an Event")
		wantWrites(api.Heartbeat/2, 0, 0, "only the wording changes")
		stop()
		host.start(0)
		wantWrites(time.Minute, 0, 0, "the agent is restarted")
		wantWrites(24*time.Hour, 39, 48, "a day of heartbeats, each up to an interval late")
		host.want("broken=true attempts=0")

		w.change(func() { host.broken = false })
		w.pass(2 * interval)
		if status := w.published().Condition().Status; status != corev1.ConditionFalse {
			t.Errorf("the condition is %s", status)
		}
		if got, want := w.events(), []string{"Warning Due", "Normal CredentialHealthy"}; !slices.Equal(got, want) {
			t.Errorf("the Events are %q, want %q", got, want)
		}
	})
}

func TestPublishesAgainSoonAfterAFailureAndOnANewNode(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.refuse = func(action clienttesting.Action) bool { return action.GetVerb() == "patch" }
		w.host("w1", false).start(0)
		w.pass(time.Second)
		w.change(func() { w.refuse = func(clienttesting.Action) bool { return false } })
		if w.pass(2 * firstRetry); w.published() == nil {
			t.Fatal("there is no report after the server came back")
		}
		w.must(w.CoreV1().Nodes().Delete(t.Context(), "w1", metav1.DeleteOptions{}))
		w.host("w1", false)
		if w.pass(2 * interval); w.published() == nil || len(w.events()) > 0 {
			t.Errorf("the new Node has the report %v and the Events %q", w.published(), w.events())
		}
	})
}

func TestServesTheLatestCheck(t *testing.T) {
	get := func(agent *Agent, path string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		agent.handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		return response
	}
	if code := get(&Agent{}, "/metrics").Code; code != http.StatusServiceUnavailable {
		t.Errorf("before the first check, the answer is %d", code)
	}
	simulate(t, func(t *testing.T, w *world) {
		w.refuse = func(clienttesting.Action) bool { return true } // metrics need no API server
		agent, _ := w.host("w1", true).start(0)
		w.pass(time.Second)
		if body := get(agent, "/metrics").Body.String(); !strings.Contains(body, `kubeadm_finalize_healthy{node="w1"} 0`) {
			t.Errorf("the metrics are\n%s", body)
		}
		if healthz, other := get(agent, "/healthz").Code, get(agent, "/debug/pprof/").Code; healthz != http.StatusOK || other != http.StatusNotFound {
			t.Errorf("/healthz gives %d, and another path %d", healthz, other)
		}
	})
}

func TestOnlyARepairingAgentMovesTheKeysOfAHealthyNode(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		reporting, repairing := w.host("w1", false), w.host("w2", false)
		reporting.start(0)
		repairing.start(1)
		w.pass(interval)
		if reporting.keysSecured || !repairing.keysSecured {
			t.Errorf("the reporting agent moved them: %t; the repairing one: %t", reporting.keysSecured, repairing.keysSecured)
		}
	})
}
