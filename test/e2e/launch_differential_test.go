//go:build soak

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// launchOutcome is what a kubelet makes of its configuration.
type launchOutcome struct {
	Starts   bool
	Rotation bool
	NodeName string
}

// TestLaunchMatchesKubelet starts the real kubelet under the real systemd with generated configurations.
// We must foretell each outcome, both by asking systemd and from the files alone.
func TestLaunchMatchesKubelet(t *testing.T) {
	const count = 200
	node := lab.Shared(t).EmptyNode(t, "launch")
	node.StopKubelet()
	// /files is the node's disk without /proc and without systemd's sockets.
	node.Shell(`mkdir -p /files /run/systemd/system; mount --bind / /files
		mkdir -p /files/run/systemd/system; mount --bind /files/run/systemd/system /run/systemd/system`).WantExit(0)
	disk := nodeDisk(node)

	var ran, started, rotating int
	for seed := range count {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			files := generateLaunch(seed)
			node.Shell(`rm -rf /{etc,run}/systemd/system{,.control}/{kubelet.,}service.d /run/kubelet.log ` + launchDir).WantExit(0)
			files.write(node)
			want, certDir, log := startRealKubelet(t, node)
			for _, root := range []string{"/", "/files"} {
				if got, result := foretell(t, node, root, files); got != want {
					t.Errorf("with --rootfs %s we give %+v, the kubelet %+v\n%v%v\n%s", root, got, want, files, result, log)
				}
			}
			// status does not print the directory.
			if got, err := launch.Read(t.Context(), disk, nil, launch.Overrides{}); got.CertDir != certDir {
				t.Errorf("we give the directory %q (%v), the kubelet %q\n%v", got.CertDir, err, certDir, files)
			}
			if ran++; want.Starts {
				started++
			}
			if want.Rotation {
				rotating++
			}
		})
	}
	t.Logf("of %d configurations the kubelet took %d, and %d of those turned rotation on", ran, started, rotating)
	if ran == count && (started < 100 || min(rotating, started-rotating, ran-started) < 20) {
		t.Error("the generator no longer covers every outcome")
	}
}

// startRealKubelet learns the kubelet's name and directory from the serving certificate that it makes for itself.
func startRealKubelet(t *testing.T, node *lab.Node) (outcome launchOutcome, certDir, log string) {
	result := node.Shell(`systemctl daemon-reload; systemctl reset-failed
		timeout 120 systemctl start --wait kubelet >&2 || test $? != 124
		cat /run/kubelet.log >&2 || true
		find ` + launchDir + ` -name kubelet.crt -printf '%h\n' -exec cat {} +`).WantExit(0)
	if !strings.Contains(result.Stderr, `"Kubelet version"`) {
		return launchOutcome{}, "", result.Stderr
	}
	dir, chain, _ := strings.Cut(result.Stdout, "\n")
	block, _ := pem.Decode([]byte(chain))
	if block == nil || !strings.Contains(result.Stderr, "kubeconfig") {
		t.Fatalf("the kubelet did not get as far as its kubeconfig: %v", result)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	name, _, _ := strings.Cut(certificate.Subject.CommonName, "@")
	return launchOutcome{true, strings.Contains(result.Stderr, "Client rotation is on"), name}, dir, result.Stderr
}

func foretell(t *testing.T, node *lab.Node, root string, files launchFiles) (launchOutcome, lab.Result) {
	result := node.Exec("kubeadm-finalize", "status", "--offline", "-o", "json", "--rootfs", root)
	if result.Exit == 1 || strings.Contains(result.Stderr, "not joined") {
		return launchOutcome{}, result
	}
	var status struct {
		NodeName string
		Rotation struct {
			Enabled bool
			Source  string
		}
	}
	result.Decode(&status)
	named := status.Rotation.Source == "default" && !status.Rotation.Enabled
	for _, file := range files {
		text := strings.ToLower(strings.ReplaceAll(file.content, "\x00", ""))
		named = named || strings.HasSuffix(strings.Replace(status.Rotation.Source, "/link.d/", "/conf.d/", 1), file.path) && strings.Contains(text, "rotate")
	}
	if !named {
		t.Errorf("rotation's source, %q, is no file that speaks of it:\n%v", status.Rotation.Source, files)
	}
	return launchOutcome{true, status.Rotation.Enabled, status.NodeName}, result
}
