//go:build soak

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestInstall gets the tool as users do, from a fresh clone of the last commit, and repairs a node with it.
func TestInstall(t *testing.T) {
	clone := freshClone(t)
	commit := onHost(t, clone, "git", "rev-parse", "HEAD")
	repairWith := func(n *lab.Node, binary string) {
		n.Exec(binary, "version", "-o", "json").WantExit(0).WantOutput(commit)
		n.Store(n.Mint(-2*lab.Day, lab.Day))
		n.RestartKubelet()
		n.WaitKubeletSettled()
		n.Exec(binary, "run", "--token", lab.Token).WantExit(0)
		n.WantSound(lab.Pointer)
	}

	t.Run("go-install", func(t *testing.T) {
		bin := t.TempDir()
		onHost(t, clone, "env", "GOBIN="+bin, "GOFLAGS=-trimpath", "go", "install", "./cmd/kubeadm-finalize")
		n := lab.Shared(t).Worker(t)
		repairWith(n, n.Cluster.Share(filepath.Join(bin, "kubeadm-finalize"), "go-installed"))
	})

	t.Run("reproducible", func(t *testing.T) {
		other := freshClone(t, "umask 077")
		first, second := packageSums(t, clone), packageSums(t, other, "umask 077", "export TZ=Asia/Tokyo")
		if first != second || strings.Count(first, "\n") != 5 {
			t.Errorf("want the same six files from both builds, got\n%s\nand\n%s", first, second)
		}
	})

	packageSums(t, clone)
	t.Run("krew", func(t *testing.T) {
		cp := lab.Shared(t).ControlPlane(t)
		dist := filepath.Join(clone, "dist")
		archive := onHost(t, dist, "find", dist, "-name", "kubectl-finalize_*.tar.gz")
		cp.Must(cp.Cluster.Share(condaProgram(t, "kubectl-krew=0.5.0", "kubectl-krew"), "krew"), "install",
			"--manifest", cp.Cluster.Share(filepath.Join(dist, "finalize.yaml"), "finalize.yaml"), "--archive", cp.Cluster.Share(archive, "plugin.tar.gz"))
		cp.Shell("PATH=/root/.krew/bin:$PATH kubectl finalize status "+asAdministrator).WantOutput("cp ", "IF POWERED OFF")
	})

	t.Run("deb", func(t *testing.T) {
		deb := onHost(t, clone, "find", filepath.Join(clone, "dist"), "-name", "*.deb")
		n := lab.Shared(t).Worker(t)
		// A node's /usr is read-only. This layer, which ends when the node is switched off, lets dpkg write.
		n.Shell(`mkdir -p /run/usr/{upper,work} /var/lib/dpkg
			mount -t overlay overlay -o lowerdir=/usr,upperdir=/run/usr/upper,workdir=/run/usr/work /usr`).WantExit(0)

		before := n.Mark()
		n.Must("dpkg", "--install", n.Cluster.Share(deb, "package.deb"))
		if err := before.Untouched(); err != nil {
			t.Errorf("installing: %v", err)
		}
		for path := range strings.Lines(n.Must("dpkg", "--listfiles", "kubeadm-finalize")) {
			if !strings.HasPrefix(path, "/usr") || strings.Contains(path, "kubelet.service") {
				t.Errorf("the package claims %s", path)
			}
		}
		n.Exec("kubectl", "finalize", "version", "-o", "json").WantExit(0).WantOutput(commit)
		n.Exec("kubectl", "__complete", "finalize", "status", "--expiring").WantExit(0).WantOutput("--expiring-within")
		const manifests = "/usr/share/kubeadm-finalize/manifests/"
		n.Exec("kubectl", "kustomize", manifests+"repair").WantExit(0).WantOutput("kind: DaemonSet")
		n.Exec(n.Cluster.Share(helm(t), "helm"), "template", manifests+"chart", "--set=prometheusRule.enabled=true").WantExit(0).WantOutput("ClusterCAExpiring")
		n.Must("test", "-s", manifests+"monitoring/dashboard.json")
		n.Exec("zcat", "/usr/share/man/man1/kubeadm-finalize-run.1.gz").WantExit(0).WantOutput("dry-run")
		n.Shell("source /usr/share/bash-completion/completions/kubeadm-finalize; complete -p kubeadm-finalize").WantExit(0)
		n.Exec("cat", "/usr/share/doc/kubeadm-finalize/THIRD-PARTY-NOTICES").WantOutput("k8s.io/kubernetes/LICENSE")
		repairWith(n, "/usr/bin/kubeadm-finalize")

		const timer = "kubeadm-finalize.timer"
		n.Shell("test -s /usr/share/kubeadm-finalize/20-kubeadm-finalize.conf; ls /usr/share/kubeadm-finalize/hooks/*").WantExit(0)
		n.Exec("systemctl", "is-enabled", timer).WantOutput("disabled")
		n.Must("systemctl", "enable", "--now", timer)
		n.Shell(`printf '[Unit]\nDescription=An older release\n' >>/usr/lib/systemd/system/` + timer + `; systemctl daemon-reload`).WantExit(0)
		n.Must("dpkg", "--install", "/share/package.deb")
		if loaded := n.Must("systemctl", "show", "-P", "Description", timer); strings.Contains(loaded, "older") {
			t.Errorf("after an upgrade systemd still has the unit %q", loaded)
		}
		n.Must("systemctl", "is-enabled", timer)
		n.Must("dpkg", "--remove", "kubeadm-finalize")
		if left := n.Must("find", "/etc/systemd", "-name", timer); left != "" {
			t.Errorf("removing the package left %s", left)
		}
	})
}

// freshClone clones the repository, after some shell commands that set up the environment.
func freshClone(t *testing.T, setup ...string) string {
	t.Helper()
	dir := t.TempDir()
	onHost(t, dir, "sh", "-ec", strings.Join(append(setup, `git clone -q "$0" .`), "\n"), lab.Repository("."))
	return dir
}

// packageSums builds this architecture's packages in a clone, and returns their checksums.
func packageSums(t *testing.T, clone string, setup ...string) string {
	t.Helper()
	onHost(t, clone, "sh", "-ec", strings.Join(append(setup, "make package ARCHS="+runtime.GOARCH), "\n"))
	return onHost(t, clone, "cat", "dist/SHA256SUMS")
}

func onHost(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = append(os.Environ(), "MAKEFLAGS=") // the variables given to "make soak" are not for this build
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}
