package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const nobody = 65534

// invokeUnprivileged runs the program as the owner of the node's files, who is not root.
func invokeUnprivileged(t *testing.T, node *testnode.Node, args ...string) invocation {
	var stdout, stderr strings.Builder
	cmd := subprocess(t, append([]string{"--rootfs", node.Dir}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		orFail(t, os.Chmod(filepath.Dir(node.Dir), 0o755))
		orFail(t, filepath.WalkDir(node.Dir, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
	}
	orFail(t, cmd.Start())
	_ = cmd.Wait() // the caller checks the exit code
	return invocation{t, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func TestADeniedUserIsToldToRunAsRoot(t *testing.T) {
	const state = "/var/lib/kubeadm-finalize"
	nodeCommands := []string{"status", "status -o json", "run", "run -o json", "certs renew", "certs request"}
	for _, test := range []struct {
		path     string
		mode     fs.FileMode
		commands []string
	}{
		{"/var/lib/kubelet", 0, nodeCommands},
		{"/var/lib/kubelet/config.yaml", 0, nodeCommands},
		{"/var/lib/kubelet/pki", 0, append(nodeCommands, "certs check-expiration")},
		{"/etc/kubernetes", 0, append(nodeCommands, "certs check-expiration")},
		{"/etc/kubernetes/kubelet.conf", 0, nodeCommands},
		{state, 0, append(nodeCommands, "rollback", "rollback -o json", "rollback --list")},
		{state, 0o500, []string{"run", "run -o json", "certs request"}},
		{"/var/lib/kubelet/pki", 0o500, []string{"run", "run -o json"}},
		{"/etc/kubernetes/pki/ca.key", 0, []string{"certs sign --node-name w1", "certs ensure-client --ca ca --common-name b --out /b.pem"}},
		{"/in/file", 0, []string{"run --token-file /in/file -o json", "run --set-ca /in/file", "status --config /in/file -o json"}},
		{"/in", 0o500, []string{"certs request --out /in/new", "status --metrics-file /in/new.prom"}},
	} {
		t.Run(test.path, func(t *testing.T) {
			node := expiredNode(t)
			node.GiveCAKey()
			node.Write("/in/file", nil)
			orFail(t, os.MkdirAll(node.Path(state), 0o700))
			orFail(t, os.Chmod(node.Path(test.path), test.mode))
			t.Cleanup(func() { orFail(t, os.Chmod(node.Path(test.path), 0o700)) })
			for _, command := range test.commands {
				result := invokeUnprivileged(t, node, strings.Fields(command)...).want(1, "permission denied", "to fix it: run this as root\n")
				if strings.HasSuffix(command, formatJSON) {
					result.want(1, `"remedy": "run this as root"`)
				}
			}
		})
	}
}

func TestAnImmutablePathIsNamedAndNothingIsChanged(t *testing.T) {
	const store, state, keys = "/var/lib/kubelet/pki", "/var/lib/kubeadm-finalize", "/var/lib/kubelet/kubeadm-finalize"
	for _, test := range []struct{ path, attribute, state, command string }{
		{"/etc/kubernetes/kubelet.conf", "i", "immutable", "run"},
		{"/etc/kubernetes/kubelet.conf", "a", "append-only", "run --dry-run"},
		{"/etc/kubernetes", "i", "immutable", "run -o json"},
		{store, "a", "append-only", "run"},
		{state, "i", "immutable", "run"},
		{keys, "a", "append-only", "certs request"},
		{"/out", "a", "append-only", "certs request --out /out/w1.csr"},
		{"/out", "i", "immutable", "certs request --out /out/new/w1.csr"},
		{"/out", "a", "append-only", "status --metrics-file /out/kubelet.prom"},
	} {
		t.Run(test.path+" "+test.command, func(t *testing.T) {
			node := expiredNode(t)
			node.GiveCAKey()
			node.Embed(node.Mint(-400*testpki.Day, testpki.Year))
			node.Write("/out/other", nil)
			orFail(t, os.MkdirAll(node.Path(state), 0o700))
			orFail(t, os.MkdirAll(node.Path(keys), 0o700))
			if out, err := exec.Command("chattr", "+"+test.attribute, node.Path(test.path)).CombinedOutput(); err != nil {
				t.Skipf("chattr needs root and a file system with attributes: %v: %s", err, out)
			}
			t.Cleanup(func() { orFail(t, exec.Command("chattr", "-"+test.attribute, node.Path(test.path)).Run()) })
			before := node.Snapshot("/etc", store, "/out")
			invoke(t.Context(), t, append([]string{"kubeadm-finalize", "--rootfs", node.Dir}, strings.Fields(test.command)...)...).
				want(1, test.path+" is "+test.state, "chattr -"+test.attribute+" "+test.path+"\n")
			if diff := cmp.Diff(before, node.Snapshot("/etc", store, "/out")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
