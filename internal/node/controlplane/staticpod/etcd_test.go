package staticpod

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

func TestTheLeadershipGoesToTheMemberThatStartedLast(t *testing.T) {
	metrics := func(leads, startedAt int) string {
		return fmt.Sprintf("# TYPE etcd_server_is_leader gauge\netcd_server_is_leader %d\n# TYPE process_start_time_seconds gauge\nprocess_start_time_seconds %d\n", leads, startedAt)
	}
	for name, test := range map[string]struct {
		metrics    []string // the first is this node's
		refuses    bool
		want, fail string
	}{
		"none has been restarted":  {metrics: []string{metrics(1, 10), metrics(0, 20), metrics(0, 30)}, want: "2"},
		"one has been restarted":   {metrics: []string{metrics(1, 10), metrics(0, 40), metrics(0, 30)}, want: "1"},
		"this one started last":    {metrics: []string{metrics(1, 50), metrics(0, 20), metrics(0, 30)}, want: "2"},
		"another one leads":        {metrics: []string{metrics(0, 10), metrics(1, 20), metrics(0, 30)}},
		"the only member":          {metrics: []string{metrics(1, 10)}},
		"a member has no metrics":  {metrics: []string{metrics(1, 10), "", metrics(0, 30)}, fail: "do not say"},
		"the metrics are damaged":  {metrics: []string{"<html>", metrics(0, 20)}, fail: "cannot be read"},
		"the transfer is rejected": {metrics: []string{metrics(1, 10), metrics(0, 20)}, refuses: true, fail: `"cp1" has not taken it`},
	} {
		t.Run(name, func(t *testing.T) {
			transfers := make(chan string, len(test.metrics))
			cluster := etcdCluster{ask: func(url string, request requester) ([]byte, error) {
				return request(discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: url}).RESTClient()).DoRaw(t.Context())
			}}
			for id, text := range test.metrics {
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					switch body, _ := io.ReadAll(r.Body); {
					case r.URL.Path == "/metrics":
						fmt.Fprint(w, text)
					case r.URL.Path == "/v3/maintenance/transfer-leadership" && id == 0 && !test.refuses:
						transfers <- string(body)
					default:
						w.WriteHeader(http.StatusBadRequest)
					}
				}))
				defer server.Close()
				cluster.members = append(cluster.members, etcdMember{ID: fmt.Sprint(id), Name: fmt.Sprint("cp", id), ClientURLs: []string{server.URL}})
			}
			cluster.own = cluster.members[0].ClientURLs[0]

			successor, err := cluster.handOver()
			close(transfers)
			if (err != nil) != (test.fail != "") || err != nil && !strings.Contains(err.Error(), test.fail) {
				t.Fatalf("got the error %v, want %q", err, test.fail)
			}
			var wantName, wantRequest string
			if test.want != "" {
				wantName, wantRequest = "cp"+test.want, `{"targetID":"`+test.want+`"}`
			}
			if request := <-transfers; successor != wantName || request != wantRequest {
				t.Errorf("got %q after the request %s, want %q", successor, request, wantName)
			}
		})
	}
}
