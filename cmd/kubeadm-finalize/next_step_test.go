package main

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// TestARefusalGivesTheStepOfStatus combines the states of a node's certificate, sources, other files and API server.
// Wherever a run refuses, its next step must be the first one of "status".
func TestARefusalGivesTheStepOfStatus(t *testing.T) {
	t.Parallel()
	type damage map[string]func(*testnode.Node)
	const unitFile, config = "/etc/systemd/system/kubelet.service", "/var/lib/kubelet/config.yaml"
	named := func(name string) func(*testnode.Node) {
		return func(n *testnode.Node) {
			n.Store(n.CA.Issue(testpki.Node(name, time.Now().Add(-day), time.Now().Add(lifetime))).PEM())
		}
	}
	certificates := damage{
		"good":       func(*testnode.Node) {},
		"expired":    func(n *testnode.Node) { n.Store(n.Mint(-2*lifetime, lifetime).PEM()) },
		"valid soon": func(n *testnode.Node) { n.Store(n.Mint(30*time.Minute, lifetime).PEM()) },
		"lost":       func(n *testnode.Node) { n.Remove(testnode.Dated) },
		"renamed":    named("old-name"),
		"upper case": named("W1"),
	}
	sources := damage{
		"none":   func(*testnode.Node) {},
		"CA key": (*testnode.Node).GiveCAKey,
		"bootstrap file": func(n *testnode.Node) {
			n.WriteKubeconfig(testnode.BootstrapConf, clientcmdapi.AuthInfo{Token: testnode.Token})
		},
	}
	files := damage{
		"sound":              func(*testnode.Node) {},
		"no kubeconfig":      func(n *testnode.Node) { n.Remove(testnode.KubeletConf) },
		"damaged kubeconfig": func(n *testnode.Node) { n.Write(testnode.KubeletConf, append(n.Read(testnode.KubeletConf), "\t:"...)) },
		"no kubeconfig or CA": func(n *testnode.Node) {
			n.Remove(testnode.KubeletConf)
			n.Remove(testnode.PKIDir + "ca.crt")
		},
		"dead token": func(n *testnode.Node) {
			n.WriteKubeconfig(testnode.KubeletConf, clientcmdapi.AuthInfo{Token: "zzzzzz.zzzzzzzzzzzzzzzz"})
		},
		"no configuration": func(n *testnode.Node) { n.Remove(config) },
		"no drop-in":       func(n *testnode.Node) { n.Write(unitFile, []byte("[Service]\nExecStart=/usr/bin/kubelet\n")) },
	}

	ca := testpki.NewCA(testpki.Spec{})
	up, down := testnode.NewServer(ca, ca.Server()), testnode.NewServer(ca, ca.Server())
	defer up.Close()
	down.Close()
	refusals := 0
	compare := func(state []string, server string, damages ...func(*testnode.Node)) {
		node := testnode.New(t.TempDir(), ca, server)
		for _, apply := range damages {
			apply(node)
		}
		ask := func(args ...string) (answer struct {
			Findings []api.Finding
			Error    *api.Failure
		}) {
			result := invoke(t.Context(), t, slices.Concat([]string{"kubeadm-finalize"}, args, []string{"-o", "json", "--rootfs", node.Dir})...)
			if err := json.Unmarshal([]byte(result.stdout), &answer); err != nil {
				t.Fatalf("%q: %v: %s", state, err, result.stderr)
			}
			return answer
		}
		status, run := ask("status"), ask("run", "--timeout=5s")
		if run.Error == nil {
			return
		}
		refusals++
		if first := status.Findings[0]; run.Error.Remedy != first.Remedy {
			t.Errorf("%q:\nrun: %s\n%s\nstatus: %s\n%s", state, run.Error.Message, run.Error.Remedy, first.Message, first.Remedy)
		}
	}
	for certificate, a := range certificates {
		for source, b := range sources {
			for file, c := range files {
				compare([]string{certificate, source, file, "server up"}, up.URL, a, b, c)
				compare([]string{certificate, source, file, "server down"}, down.URL, a, b, c)
			}
		}
	}
	if refusals < 100 {
		t.Errorf("only %d runs have refused, so the states are not as broken as they are meant to be", refusals)
	}
}
