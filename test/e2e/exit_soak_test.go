//go:build soak

package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestExitOfAKubeletIsQuoted(t *testing.T) {
	for reason, cause := range map[string]damage{
		"unrecognized feature gate": func(n *lab.Node) {
			n.Write(lab.KubeletConfig, append(n.Read(lab.KubeletConfig), "featureGates: {NoSuchGate: true}\n"...), 0o644)
		},
		"unknown 'kubernetes.io' or 'k8s.io' labels": withKubeletFlags("--node-labels=node-role.kubernetes.io/master="),
		"Failed to start ContainerManager": func(n *lab.Node) { // it exits only after it has taken its Lease
			n.Write(lab.KubeletConfig, append(n.Read(lab.KubeletConfig), "cpuManagerPolicy: static\nreservedSystemCPUs: \"0\"\n"...), 0o644)
		},
	} {
		t.Run(reason, func(t *testing.T) {
			n := lab.Shared(t).Worker(t)
			installHealingUnits(n)
			installPreStartHook(n) // its lines are in the same log
			cause(n)
			n.RestartKubelet()
			n.Finalize("status").WantExit(2).WantOutput("KubeletExits", reason)
			before := n.Mark()
			if runUnattended(n, "1").WantOutput(reason); before.Unchanged() != nil {
				t.Error(before.Unchanged())
			}
			n.Finalize("init", "phase", "kubelet-finalize", "all").WantExit(1).WantOutput(reason)
		})
	}
}

func TestExitCodeOverAReadOnlyStore(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	installHealingUnits(n)
	runUnattended(n, "0")
	n.Must("mount", "--bind", "-o", "ro", lab.CertDir, lab.CertDir)
	n.Finalize("status").WantExit(2).WantOutput("StoreNotWritable", "read-only")
	n.Must("umount", lab.CertDir)
	n.Finalize("status").WantExit(0)
}

func TestExitCodeOfANodeThatIsNotReady(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.Remove("/etc/cni/net.d/*")
	n.Must("systemctl", "restart", "containerd")
	lab.Eventually(t, time.Minute, func() error {
		if !answerOf(n.Exec(lab.Binary, "status", "-o", "json")).has("NodeNotReady") {
			return errors.New("status does not notice")
		}
		return nil
	})
	n.Finalize("init", "phase", "kubelet-finalize", "all").WantExit(0).WantOutput("NotReady", "network")
}

// The joins alternate, so that both kinds meet the same load.
func TestJoinTimeWithTheUnits(t *testing.T) {
	var seconds [2][]float64
	for i, name := range []string{"j0", "j1", "j2", "j3", "j4", "j5"} {
		t.Run(name, func(t *testing.T) {
			n := lab.Shared(t).EmptyNode(t, name)
			if i%2 == 1 {
				n.Finalize("install").WantExit(0)
			}
			began := time.Now()
			n.Join()
			seconds[i%2] = append(seconds[i%2], time.Since(began).Seconds())
			if requests := n.CSRs(); len(requests) != 1 {
				t.Errorf("the join has made %d CSRs", len(requests))
			}
		})
	}
	t.Logf("seconds until Ready without the units: %.1f; with them: %.1f", slices.Sorted(slices.Values(seconds[0])), slices.Sorted(slices.Values(seconds[1])))
}
