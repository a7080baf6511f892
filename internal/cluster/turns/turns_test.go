package turns

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestTheLeaseClientRefusesAReplyPastTheLimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "{}", strings.Repeat(" ", 8<<20))
	}))
	defer server.Close()
	client, err := NewLeaseClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := New(client, "agents", 1, time.Minute).Take(t.Context(), "w1"); err == nil || !strings.Contains(err.Error(), "limit of 8 MiB") {
		t.Errorf("got %v", err)
	}
}
