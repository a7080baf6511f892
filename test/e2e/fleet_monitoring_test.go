//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestAlertRules(t *testing.T) {
	promtool := packagedProgram(t, "prometheus", "promtool")
	if out, err := exec.Command(promtool, "test", "rules", lab.Repository("manifests/monitoring/alerts_test.yaml")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestNodeExporterServesTheTextfile(t *testing.T) {
	cluster := lab.Shared(t)
	node := cluster.Worker(t)
	exporter := cluster.Share(packagedProgram(t, "prometheus-node-exporter", "prometheus-node-exporter"), "node-exporter")
	node.Must("mkdir", "-m", "0755", "/run/textfiles")
	node.Shell("umask 077; kubeadm-finalize status --metrics-file /run/textfiles/kubeadm-finalize.prom").WantExit(0)
	node.Must("systemd-run", "--uid=nobody", exporter, "--web.listen-address=127.0.0.1:9100",
		"--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory=/run/textfiles")

	var scraped lab.Result
	lab.Eventually(t, time.Minute, func() error {
		scraped = node.Exec("kubectl", "--server=http://127.0.0.1:9100", "get", "--raw", "/metrics")
		return scraped.Err()
	})
	scraped.WantOutput("node_textfile_scrape_error 0", fmt.Sprintf(`kubeadm_finalize_healthy{node=%q} 1`, node.Name),
		fmt.Sprintf(`expiration_timestamp_seconds{credential="in_use",node=%q} %g`, node.Name, float64(node.Stored().NotAfter.Unix())))

	lint := exec.Command(packagedProgram(t, "prometheus", "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(string(node.Read("/run/textfiles/kubeadm-finalize.prom")))
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// TestNodeProblemDetectorExample runs the rule's command with the mounts that the manual names, but not the detector itself.
func TestNodeProblemDetectorExample(t *testing.T) {
	var monitor struct {
		PluginConfig struct{ Timeout metav1.Duration }
		Rules        []struct{ Args []string }
	}
	insist(t, json.Unmarshal(shippedFile(t, "manifests/monitoring/node-problem-detector.json"), &monitor))
	args := monitor.Rules[0].Args
	if ours, err := time.ParseDuration(args[slices.Index(args, "--timeout")+1]); err != nil || ours >= monitor.PluginConfig.Timeout.Duration {
		t.Errorf("the detector would kill %q after %s (%v)", args, monitor.PluginConfig.Timeout, err)
	}
	n := lab.Shared(t).Worker(t)
	probe := func() lab.Result {
		return n.Exec(append([]string{"unshare", "--mount", "sh", "-ec", `
			for dir in /etc/kubernetes /etc/systemd /etc/default /etc/sysconfig /usr/lib/systemd /lib/systemd /usr/bin /usr/local /opt \
				/proc /run/systemd/system /var/lib/kubelet /var/lib/kubeadm-finalize; do
				mkdir -p $dir /host$dir; mount --rbind -o ro $dir /host$dir
			done
			touch /host/etc/machine-id; mount --bind -o ro /etc/machine-id /host/etc/machine-id; exec "$@"`, "sh", lab.Binary}, args...)...)
	}
	probe().WantExit(0)
	makeOldEmbedded(n)
	probe().WantExit(1).WantOutput("KubeconfigNotRotating")
}
