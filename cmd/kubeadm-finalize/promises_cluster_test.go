package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// releasedNode carries a report as an agent of the release writes it, which must stay readable.
const releasedNode = `{
"metadata": {"name": "old", "annotations": {"kubeadm-finalize.github.io/report":
	"{\"rotation\":true,\"notBefore\":\"2020-01-01T00:00:00Z\",\"expires\":\"2200-01-01T00:00:00Z\",\"nextStartExpires\":\"2200-01-01T00:00:00Z\",\"findings\":[{\"code\":\"ClockSkew\",\"severity\":\"warning\",\"message\":\"it differs\"}]}"}},
"status": {"conditions": [{"type": "Ready", "status": "True"}, {"type": "KubeletCredentialProblem", "status": "True", "lastHeartbeatTime": %q}]}}`

// promisedCluster stands in for an API server, for the agent and the cluster commands.
type promisedCluster struct {
	sync.Mutex
	nodes      string // the items of the list, in JSON
	unbound    bool   // kubeadm's bindings are missing until one is created
	csrsFail   bool
	onPatching func(corev1.Node)
}

func (c *promisedCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.Lock()
	defer c.Unlock()
	w.Header().Set("Content-Type", "application/json")
	is := func(suffix string) bool { return strings.HasSuffix(r.URL.Path, suffix) }
	switch {
	case is("/selfsubjectreviews"):
		fmt.Fprint(w, `{"status": {"userInfo": {"username": "system:node:w1"}}}`)
	case is("subjectaccessreviews"):
		fmt.Fprintf(w, `{"status": {"allowed": %t}}`, !c.unbound)
	case is("/nodes"):
		fmt.Fprintf(w, `{"items": [%s]}`, c.nodes)
	case is("/nodes/w1/status"):
		var patch corev1.Node
		if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		c.onPatching(patch)
		fmt.Fprint(w, "{}")
	case is("/clusterrolebindings"):
		c.unbound = c.unbound && r.URL.Query().Has("dryRun")
		fmt.Fprint(w, "{}")
	case is("/clusterroles/kubeadm-finalize:recovering"):
		http.NotFound(w, r)
	case is("/certificatesigningrequests") && c.csrsFail:
		http.Error(w, "etcd is away", http.StatusInternalServerError)
	case is("/certificatesigningrequests"), is("/leases"), is("/nodes/w1"), strings.Contains(r.URL.Path, "/clusterroles/"):
		fmt.Fprint(w, "{}")
	default:
		http.NotFound(w, r)
	}
}

func observeClusterCommands(t *testing.T, seen facts) {
	ca := testpki.NewCA(testpki.Spec{})
	start := func(cluster *promisedCluster) *testnode.Node {
		server := httptest.NewUnstartedServer(cluster)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS()}}
		server.StartTLS()
		t.Cleanup(server.Close)
		node := testnode.New(t.TempDir(), ca, server.URL)
		node.Embed(node.Mint(-testpki.Day, testpki.Year))
		return node
	}
	on := func(state string, cluster *promisedCluster, commands ...string) {
		kubeconfig := start(cluster).Path(testnode.KubeletConf)
		for _, command := range commands {
			seen.run(t, state, command, "--kubeconfig", kubeconfig)
		}
	}
	const repair = "cluster repair --rotation-only -o json"
	on("sound cluster", &promisedCluster{}, "cluster status", "cluster repair")
	on("released agent", &promisedCluster{nodes: fmt.Sprintf(releasedNode, time.Now().Format(time.RFC3339))}, "cluster status -o json")
	on("bindings missing", &promisedCluster{unbound: true}, "cluster status -o json", repair)
	on("server failing", &promisedCluster{csrsFail: true}, "cluster status", repair)
	on("server failing part-way", &promisedCluster{unbound: true, csrsFail: true}, repair)

	// The agent runs until it has published once.
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	published := make(chan corev1.Node, 1)
	node := start(&promisedCluster{onPatching: func(patch corev1.Node) {
		stop()
		published <- patch
	}})
	showKubelet(node)
	agent := invoke(ctx, t, "kubeadm-finalize", "agent", "--rootfs", node.Dir)
	seen.add("exit-codes", "told to stop: agent exits", fmt.Sprint(agent.exit))
	select {
	case patch := <-published:
		seen.addNodeReport(patch)
	default:
		t.Errorf("the agent published nothing:\n%s%s", agent.stdout, agent.stderr)
	}
}

func (f facts) addNodeReport(node corev1.Node) {
	for _, condition := range node.Status.Conditions {
		f.add("json", "Node condition", string(condition.Type))
	}
	for key, text := range node.Annotations {
		var report any
		if json.Unmarshal([]byte(text), &report) == nil { // others need not be JSON
			f.addFields("Node annotation "+key+" ", report)
		}
	}
}
