package kube

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestUnsignedCSRsAreTheUsersOwnForAKubeletClient(t *testing.T) {
	const (
		kubelet  = `"username": "w1", "usages": ["client auth"], "signerName": "kubernetes.io/kube-apiserver-client-kubelet"`
		approved = `"conditions": [{"type": "Approved"}]`
	)
	item := func(name, spec, status string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {%s}, "status": {%s}}`, name, spec, status)
	}
	items := strings.Join([]string{
		item("a", kubelet, ""),
		item("b", kubelet, approved),
		item("c", kubelet, `"conditions": [{"type": "Denied", "reason": "Policy", "message": "no"}]`),
		item("d", kubelet, `"conditions": [{"type": "Failed", "status": "False"}]`),
		item("issued", kubelet, approved+`, "certificate": "AA=="`),
		item("another-node", strings.Replace(kubelet, "w1", "w2", 1), approved),
		item("network-plugin", strings.Replace(kubelet, "-kubelet", "", 1), approved),
	}, ",")
	for _, version := range []string{"v1", "v1beta1"} {
		client := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.URL.Path, "/"+version+"/") {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"items": [%s]}`, items)
		})
		csrs, err := client.UnsignedCSRs(t.Context(), "w1")
		var got string
		for _, csr := range csrs {
			got += fmt.Sprintf("%s %s (%s); ", csr.Name, csr.State, csr.Reason)
		}
		if want := "a pending (); b approved but not signed (); c denied (Policy: no); d pending (); "; err != nil || got != want {
			t.Errorf("in %s: got %q and %v, want %q", version, got, err, want)
		}
	}
}

func TestANodeReadsTenPagesOfCSRsAtMost(t *testing.T) {
	var pages atomic.Int32
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if pages.Add(1) < 20 {
			fmt.Fprint(w, `{"metadata": {"continue": "more"}}`)
		}
	})
	if _, err := client.UnsignedCSRs(t.Context(), "w1"); err != nil || pages.Load() != 10 {
		t.Errorf("read %d pages: %v", pages.Load(), err)
	}
}
