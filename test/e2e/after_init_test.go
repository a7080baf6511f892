//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// startPostInit returns once the hook says that it is waiting. The function waits for the hook to end.
func startPostInit(n *lab.Node) func() lab.Result {
	const progress = "/run/post-init.log"
	hook, done := shareHook(n.Cluster, "post-init"), make(chan lab.Result, 1)
	go func() { done <- n.Shell(hook + " --timeout 10m -o json 2> >(tee " + progress + " >&2)") }()
	lab.Eventually(n.T(), time.Minute, func() error {
		return n.Exec("grep", "Waiting for the kubelet's first certificate", progress).Err()
	})
	return func() lab.Result { return <-done }
}

func wantProvenAndUnchanged(t *testing.T, result lab.Result) {
	t.Helper()
	var outcome hookResult
	if result.WantExit(0).Decode(&outcome); outcome.Changed || !outcome.Verified {
		t.Fatalf("want a proof and no change from %v", result)
	}
}

func TestPostInitAroundJoin(t *testing.T) {
	n := lab.Shared(t).EmptyNode(t, "joiner")
	hook := shareHook(n.Cluster, "post-init")
	n.Exec(hook, "--timeout", "4s").WantExit(1).WantOutput("not joined")

	during := startPostInit(n)
	n.Join()
	wantProvenAndUnchanged(t, during())

	joined := n.Mark()
	wantProvenAndUnchanged(t, n.Exec(hook, "--config", "/root/kubeadm.yaml", "-o", "json"))
	insist(t, joined.Untouched())
	if csrs := n.CSRs(); len(csrs) != 1 {
		t.Errorf("want only the kubelet's own request, got %+v", csrs)
	}
	n.WantSound(lab.Pointer)
}

func TestPostInitWithPendingRequest(t *testing.T) {
	c := lab.Shared(t)
	// Tokens of this group may ask for a certificate, but nothing approves their requests.
	const group = "system:bootstrappers:unapproved"
	token := c.ControlPlane(t).Must("kubeadm", "token", "create", "--ttl", "30m", "--groups", group)
	c.Kubectl("create", "clusterrolebinding", "unapproved", "--clusterrole", "system:node-bootstrapper", "--group", group)
	t.Cleanup(func() { c.Kubectl("delete", "clusterrolebinding", "unapproved") })

	for _, rotation := range []bool{true, false} {
		t.Run(map[bool]string{true: "rotation-on", false: "rotation-off"}[rotation], func(t *testing.T) {
			n := c.Worker(t)
			n.StopKubelet()
			n.SetRotation(rotation)
			n.WriteBootstrap(token)
			n.Remove(lab.KubeletConf)
			n.Remove(lab.CertDir + "/kubelet-client*")
			n.RestartKubelet()
			lab.Eventually(t, time.Minute, func() error {
				if len(n.CSRs()) == 0 {
					return errors.New("the kubelet has made no request")
				}
				return nil
			})
			for _, phase := range []string{"all", "enable-client-cert-rotation"} {
				n.Finalize("init", "phase", "kubelet-finalize", phase, "--timeout", "4s").WantExit(1)
			}

			wait := startPostInit(n)
			c.Kubectl("certificate", "approve", n.CSRs()[0].Name)
			var outcome hookResult
			result := wait()
			if result.WantExit(0).Decode(&outcome); !outcome.Verified || len(n.CSRs()) != 1 {
				t.Fatalf("want a proof with the kubelet's own request, got %+v from %v", n.CSRs(), result)
			}
			if user := n.WhoIs(lab.KubeletConf); user != n.User() {
				t.Errorf("the API server takes kubelet.conf for %s", user)
			}
		})
	}
}

func TestPostInitSpellings(t *testing.T) {
	var cases []lab.Case
	for _, phase := range []string{"enable-client-cert-rotation", "experimental-cert-rotation"} {
		cases = append(cases, lab.Case{
			Name:   phase,
			Damage: func(n *lab.Node) { n.Embed(n.Mint(-lab.Day, lab.Year)) },
			Args:   []string{"init", "phase", "kubelet-finalize", phase, "--config", "/root/kubeadm.yaml"},
			Check: func(t *testing.T, _ *lab.Node, result lab.Result) {
				if !strings.Contains(result.Stdout, pivotLine+"\n") {
					t.Errorf("want kubeadm's progress line on stdout from %v", result)
				}
			},
		})
	}
	lab.Shared(t).Run(t, cases)
}
