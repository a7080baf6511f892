//go:build e2e

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestJudge shows that the judge, on which every other scenario relies, notices each kind of fault.
func TestJudge(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.WantSound(lab.Pointer)
	n.StopKubelet()
	wantFault := func(want string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want a verdict of %q, got %v", want, err)
		}
	}

	before := n.Mark()
	n.Write(lab.KubeletConf, n.Read(lab.KubeletConf), 0o600)
	wantFault("touched", before.Untouched())
	n.Write(lab.KubeletConf, n.Read(lab.KubeletConf), 0o644)
	wantFault(lab.KubeletConf, before.Unchanged())
	before = n.Mark()
	n.RestartKubelet()
	wantFault("restarted", before.Untouched())
	n.StopKubelet()

	wantFault("embeds no certificate", n.Sound(lab.Soundness{Form: lab.Embedded}))
	n.Store(n.Mint(-360*lab.Day, lab.Year))
	wantFault("ends at", n.Sound(lab.Soundness{}))
	n.Store(testpki.NewCA(testpki.Spec{}).Issue(n.Spec(-time.Hour, lab.Year)))
	wantFault("for nobody", n.Sound(lab.Soundness{}))
	n.Store(n.Cluster.CA().Issue(testpki.Node("other", time.Time{}, time.Time{})))
	wantFault("for system:node:other", n.Sound(lab.Soundness{}))
	n.Remove(lab.Current)
	n.Write(lab.Current, n.Mint(-time.Hour, lab.Year).PEM(), 0o600)
	wantFault("not a symlink", n.Sound(lab.Soundness{}))
	n.Embed(n.Mint(-time.Hour, lab.Year))
	wantFault("does not point", n.Sound(lab.Soundness{}))
}

// TestWorkerIsRestored shows that one scenario's damage does not reach the next.
func TestWorkerIsRestored(t *testing.T) {
	var name string
	var pristine lab.Files
	paths := []string{"/etc", "/opt/bin", "/srv", lab.CertDir, lab.KubeletConfig}
	t.Run("damage", func(t *testing.T) {
		n := lab.Shared(t).Worker(t)
		name, pristine = n.Name, n.Snapshot(paths...)
		n.Store(n.Mint(-360*lab.Day, lab.Year))
		n.RestartKubelet()
		lab.Eventually(t, time.Minute, func() error {
			if !slices.ContainsFunc(n.CSRs(), func(csr lab.CSR) bool { return csr.Issued && csr.Requester == n.User() }) {
				return errors.New("the kubelet has not rotated")
			}
			return nil
		})
		n.Shell("mv /etc/kubernetes /srv; ln -s /srv/kubernetes /etc; rm /var/lib/kubelet/config.yaml; chmod 700 /opt/bin").WantExit(0)
		n.Cluster.Kubectl("annotate", "node", name, "left=behind")
	})
	t.Run("reuse", func(t *testing.T) {
		n := lab.Shared(t).Worker(t)
		if n.Name != name {
			t.Fatalf("got %s, not the spare worker %s", n.Name, name)
		}
		if changes := pristine.Changes(n.Snapshot(paths...)); len(changes) > 0 {
			t.Errorf("not restored: %v", changes)
		}
		if len(n.CSRs()) > 0 || strings.Contains(n.Cluster.Kubectl("get", "node", name, "-o", "yaml"), "behind") {
			t.Error("the cluster remembers the last scenario")
		}
	})
}
