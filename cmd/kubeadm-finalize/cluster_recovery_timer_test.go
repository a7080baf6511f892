package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// serveRecovery answers a sync in a cluster whose one worker needs a token. It refuses every request about one resource.
func serveRecovery(refused string, leaseIsHeld bool) http.HandlerFunc {
	type object = map[string]any
	return func(w http.ResponseWriter, r *http.Request) {
		reply := object{}
		switch name := path.Base(r.URL.Path); {
		case name == refused:
			http.Error(w, "denied by a policy", http.StatusForbidden)
			return
		case name == api.RecoveringGroup:
			reply["metadata"] = object{"annotations": object{api.Domain + "/recovery-selector": "", api.Domain + "/recovery-lifetime": "48h"}}
		case name == "kubeadm-finalize-recovery" && leaseIsHeld:
			reply["spec"] = object{"holderIdentity": "cp2", "leaseDurationSeconds": 24, "renewTime": time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")}
		case name == "kubeadm-finalize-recovery" || name == "v1" || name == "cluster-info":
			http.NotFound(w, r)
			return
		case r.Method == http.MethodGet && name != "secrets":
			reply = object{"kind": "PartialObjectMetadataList", "apiVersion": "meta.k8s.io/v1"}
			if name == "nodes" {
				reply["items"] = []object{{"metadata": object{"name": "w2", "uid": "2"}}}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // the client may have left
	}
}

func TestAFailedSyncFailsTheTimer(t *testing.T) {
	for _, test := range []struct {
		refused     string
		leaseIsHeld bool
		expired     bool // so that the run also repairs the node
		exit        int
		want        string
	}{
		{exit: exitOK, want: "Created RecoveryToken"},
		{refused: "rolebindings", exit: exitFailed, want: "cannot update the workers' recovery tokens"},
		{refused: "rolebindings", expired: true, exit: exitUnproven, want: "cluster recovery sync --kubeconfig"},
		{refused: "v1", exit: exitUnproven, want: "Created RecoveryToken"}, // the discovery of admission policies
		{refused: api.RecoveringGroup, exit: exitFailed, want: "whether recovery is enabled"},
		{leaseIsHeld: true, exit: exitOK, want: "Another control-plane node"},
	} {
		node := expiredNode(t)
		node.LayOutControlPlane()
		if !test.expired {
			node.Store(node.Mint(-testpki.Day, testpki.Year).PEM())
		}
		server := httptest.NewUnstartedServer(serveRecovery(test.refused, test.leaseIsHeld))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{node.CA.Server().TLS()}}
		server.StartTLS()
		defer server.Close()
		node.Write("/etc/kubernetes/manifests/kube-apiserver.yaml", fmt.Appendf(nil,
			"spec: {containers: [{command: [kube-apiserver, --advertise-address=127.0.0.1, --secure-port=%d]}]}\n", server.Listener.Addr().(*net.TCPAddr).Port))

		invoke(t.Context(), t, "kubeadm-finalize", "--rootfs", node.Dir, "run", "--unattended").want(test.exit, test.want)
	}
}
