//go:build e2e || soak

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// A lab node's kubelet is below /opt, so the agent needs the patch that docs/fleet.md gives for that.
const mountLabKubelet = `patches:
  - target: {kind: DaemonSet}
    patch: |
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: opt, hostPath: {path: /opt, type: Directory}}}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: opt, mountPath: /host/opt, readOnly: true}}
`

// agentFleet is a cluster whose nodes hold the agent's image.
type agentFleet struct {
	t         *testing.T
	cluster   *lab.Cluster
	cp        *lab.Node
	workers   []*lab.Node
	manifests string // on the nodes
}

func newAgentFleet(t *testing.T, cluster *lab.Cluster, workers int) *agentFleet {
	f := &agentFleet{t: t, cluster: cluster, cp: cluster.ControlPlane(t)}
	forgetReports(cluster)
	f.manifests = copyManifests(f.cp)
	base := f.manifests + "/base/kustomization.yaml"
	f.cp.Write(base, append(f.cp.Read(base), mountLabKubelet...), 0o644)
	archive := filepath.Join(t.TempDir(), "image.tar")
	if out, err := exec.Command(lab.Repository("scripts/build-image"), lab.BinaryPath(), archive).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	image := cluster.Share(archive, "agent-image.tar")
	for range workers {
		f.workers = append(f.workers, cluster.Worker(t))
	}
	for _, n := range append([]*lab.Node{f.cp}, f.workers...) {
		n.Must("ctr", "-n", "k8s.io", "images", "import", image)
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the agent on %s said:\n%s", n.Name, f.agentLog(n))
			}
		})
	}
	return f
}

// copyManifests returns where the node has them.
func copyManifests(n *lab.Node) string {
	const dir = "/root/manifests"
	n.Remove(dir)
	insist(n.T(), os.CopyFS(n.Path(dir), os.DirFS(lab.Repository("manifests"))))
	return dir
}

// waitFor waits until each node has the state and the codes given for it.
func (f *agentFleet) waitFor(want map[string]string) (status fleetStatus) {
	f.t.Helper()
	lab.Eventually(f.t, 5*time.Minute, func() error {
		status = readFleetStatus(f.cp)
		for name, state := range want {
			node := status.node(name)
			if got := strings.Join(append([]string{node.State}, slices.Compact(node.Findings.codes())...), " "); got != state {
				time.Sleep(2 * time.Second)
				return fmt.Errorf("%s is %q, want %q, in %+v", name, got, state, status)
			}
		}
		return nil
	})
	f.cp.Finalize("cluster", "status", asAdministrator)
	return status
}

// containers identifies the running containers of a namespace.
func (f *agentFleet) containers(namespace string) []string {
	return strings.Split(f.cluster.Kubectl("get", "pods", "-n", namespace, "-o",
		`jsonpath={range .items[*].status.containerStatuses[*]}{.containerID} {.restartCount} {.state}{"\n"}{end}`), "\n")
}

// agentLog reads the node's own copy, which needs no kubelet. Each line starts with its time.
func (f *agentFleet) agentLog(n *lab.Node) string {
	return n.Shell("cat /var/log/pods/kubeadm-finalize_*/agent/*.log").Stdout
}

func (f *agentFleet) agentPID(n *lab.Node) string {
	return n.Must("pgrep", "-f", "^/kubeadm-finalize agent")
}

// checkNow replaces the node's agent, since a new one checks at once. It does not wait for the old pod
// to go: the new one may already have taken down the kubelet, which alone can confirm that.
func (f *agentFleet) checkNow(n *lab.Node) {
	f.cluster.Kubectl("-n", "kubeadm-finalize", "delete", "pods", "--wait=false", "--field-selector=spec.nodeName="+n.Name)
}

// wantOneAtATime checks that no two repairs overlapped, and that each kubelet was restarted within its repair.
// The exception is the node whose kubelet.conf was only pointed at the store, which must not have been restarted.
func (f *agentFleet) wantOneAtATime(nodes []*lab.Node, onlyPointed *lab.Node) {
	type window struct{ start, end time.Time }
	var windows []window
	for _, n := range nodes {
		log := f.agentLog(n)
		at := func(text string) time.Time {
			lines := regexp.MustCompile(`(?m)^(\S+) .*`+text).FindAllStringSubmatch(log, -1)
			if len(lines) != 1 {
				f.t.Fatalf("want %q once from the agent on %s", text, n.Name)
			}
			moment, err := time.Parse(time.RFC3339Nano, lines[0][1])
			if err != nil {
				f.t.Fatal(err)
			}
			return moment
		}
		restart, err := time.Parse("Mon 2006-01-02 15:04:05.000000 MST",
			n.Must("systemctl", "show", "--timestamp=us+utc", "-P", "ExecMainStartTimestamp", "kubelet"))
		if err != nil {
			f.t.Fatal(err)
		}
		w := window{at("Starting the repair, with the Lease"), at("Ended: the node is repaired")}
		if restart.After(w.end) || restart.Before(w.start) != (n == onlyPointed) {
			f.t.Errorf("the kubelet of %s has started at %v, and its repair was %v", n.Name, restart, w)
		}
		windows = append(windows, w)
	}
	slices.SortFunc(windows, func(a, b window) int { return a.start.Compare(b.start) })
	for i, w := range windows {
		f.t.Logf("a repair from %s to %s", w.start.Format(time.StampMilli), w.end.Format(time.StampMilli))
		if i > 0 && w.start.Before(windows[i-1].end) {
			f.t.Errorf("the repairs overlap: %v", windows)
		}
	}
}

// scrape runs Prometheus on the control-plane node, with the shipped rules. It returns a check that a query's answer comes to match a pattern.
func (f *agentFleet) scrape(nodes []*lab.Node, moreTargets ...string) (wantAnswer func(query, want string)) {
	prometheus := f.cluster.Share(packagedProgram(f.t, "prometheus", "prometheus"), "prometheus")
	promtool := f.cluster.Share(packagedProgram(f.t, "prometheus", "promtool"), "promtool")
	targets := slices.Clone(moreTargets)
	for _, n := range nodes {
		targets = append(targets, f.cluster.Kubectl("get", "node", n.Name, "-o", "jsonpath={.status.addresses[0].address}")+":9847")
	}
	f.cp.Write("/root/prometheus.yaml", fmt.Appendf(nil, `global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%s/monitoring/alerts.yaml]
scrape_configs: [{job_name: agents, static_configs: [{targets: ["%s"]}]}]
`, f.manifests, strings.Join(targets, `", "`)), 0o644)
	f.cp.Must("systemd-run", "--unit=scraper", prometheus, "--config.file=/root/prometheus.yaml",
		"--storage.tsdb.path=/root/prometheus", "--web.listen-address=127.0.0.1:9090")
	return func(query, want string) {
		f.t.Helper()
		lab.Eventually(f.t, 2*time.Minute, func() error {
			if result := f.cp.Exec(promtool, "query", "instant", "http://127.0.0.1:9090", query); result.Err() != nil || !regexp.MustCompile(want).MatchString(result.Stdout) {
				time.Sleep(time.Second)
				return fmt.Errorf("want %q from %v", want, result)
			}
			return nil
		})
	}
}

func (f *agentFleet) wantScraped(doomed *lab.Node, nodes []*lab.Node) {
	wantAnswer := f.scrape(nodes)
	defer f.cp.Must("systemctl", "stop", "scraper")
	for query, want := range map[string]string{
		`count(kubeadm_finalize_healthy)`: fmt.Sprintf("=> %d @", len(nodes)),
		`kubeadm_finalize_certificate_expiration_timestamp_seconds{credential="in_use",node="` + doomed.Name + `"}`:     fmt.Sprintf("=> %d @", doomed.Stored().NotAfter.Unix()),
		`kubeadm_finalize_certificate_expiration_timestamp_seconds{credential="next_start",node="` + doomed.Name + `"}`: fmt.Sprintf("=> %d @", doomed.Embedded().NotAfter.Unix()),
		`count(ALERTS{alertname="KubeletNextRestartWillFail"})`:                                                         "=> 1 @",
		`ALERTS{alertname="KubeletNextRestartWillFail"}`:                                                                `node="` + doomed.Name + `"`,
		`count(ALERTS{alertname="KubeletCertificateRotationOverdue"})`:                                                  "=> 1 @",
	} {
		wantAnswer(query, want)
	}
}

// agentMemory is what the kernel says of an agent's process, in KiB.
type agentMemory struct {
	peak      int // of the whole resident set, shared pages of the binary included
	anonymous int // the agent's own, which is where a leak would show
}

// memory fails the test if the process is gone, as it is after the kernel has enforced the pod's limit.
func (f *agentFleet) memory(n *lab.Node, pid string) agentMemory {
	f.t.Helper()
	status := n.Must("grep", "-E", "^(VmHWM|VmRSS|RssAnon)", "/proc/"+pid+"/status")
	status = strings.Join(strings.Fields(status), " ")
	f.t.Log(status)
	var memory agentMemory
	var resident int
	if _, err := fmt.Sscanf(status, "VmHWM: %d kB VmRSS: %d kB RssAnon: %d kB", &memory.peak, &resident, &memory.anonymous); err != nil {
		f.t.Fatalf("cannot read the agent's memory from %q: %v", status, err)
	}
	return memory
}
