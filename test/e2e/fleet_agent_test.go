//go:build soak

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const workload = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: workload}
spec:
  selector: {matchLabels: {app: workload}}
  template:
    metadata: {labels: {app: workload}}
    spec: {containers: [{name: workload, image: "lab.invalid/pause:1"}]}
`

// The turn that a node held when it was deleted.
const orphanedTurn = `apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: kubeadm-finalize-repair-0, namespace: kubeadm-finalize}
spec: {holderIdentity: deleted-node, leaseDurationSeconds: 10}
`

// TestFleet takes six workers in mixed states through the agent's base and its repair overlay.
func TestFleet(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	f := newAgentFleet(t, cluster, 6)
	healthy, embedded, doomed, rotationOff, notSymlink, lost := f.workers[0], f.workers[1], f.workers[2], f.workers[3], f.workers[4], f.workers[5]
	cluster.Apply(workload)
	cluster.Kubectl("rollout", "status", "daemonset/workload", "--timeout=5m")

	embedWhileStopped := func(n *lab.Node) {
		n.StopKubelet()
		n.Embed(n.Mint(-lab.Day, 100*lab.Day))
		n.RestartKubelet()
	}
	embedWhileStopped(embedded)

	// Its embedded certificate runs out while the kubelet is running: Ready, until the next restart.
	doomed.StopKubelet()
	doomed.Embed(doomed.Mint(-lab.Day, lab.Day+30*time.Second))
	doomed.RestartKubelet()
	lab.Eventually(t, time.Minute, doomed.Heartbeat)

	rotationOff.StopKubelet()
	rotationOff.SetRotation(false)
	rotationOff.Embed(rotationOff.Mint(-360*lab.Day, lab.Year))
	rotationOff.RestartKubelet()

	notSymlink.StopKubelet()
	notSymlink.Remove(lab.Current)
	notSymlink.Write(lab.Current, notSymlink.Mint(-lab.Day, lab.Year).PEM(), 0o600)
	notSymlink.RestartKubelet()

	lost.StopKubelet()
	lost.Store(lost.Mint(-2*lab.Day, lab.Day))
	lost.RestartKubelet()
	time.Sleep(time.Until(doomed.Embedded().NotAfter))

	containers := f.containers("default")
	if len(containers) < len(f.workers) {
		t.Fatalf("the workload has only the containers %q", containers)
	}
	marks := map[*lab.Node]lab.Mark{}
	for _, n := range []*lab.Node{f.cp, healthy, embedded, doomed, rotationOff, notSymlink} {
		lab.Eventually(t, time.Minute, n.Heartbeat)
		marks[n] = n.Mark()
	}

	t.Log("the base reports, and changes nothing")
	cluster.Kubectl("apply", "-k", f.manifests+"/base")
	want := map[string]string{
		"cp": "unknown", healthy.Name: "healthy",
		embedded.Name:    "warning KubeconfigNotRotating",
		doomed.Name:      "error CertificateExpired KubeconfigNotRotating NextStartFails",
		rotationOff.Name: "warning RenewalDue",
		notSymlink.Name:  "warning StoreNotSymlink",
		lost.Name:        "warning NodeSilent",
	}
	status := f.waitFor(want)
	if first, node := status.Nodes[0], status.node(embedded.Name); first.Name != doomed.Name ||
		!node.Expires.Equal(embedded.Stored().NotAfter) || !node.NextStartExpires.Equal(embedded.Embedded().NotAfter) {
		t.Errorf("the worst node is %+v, and the embedded one %+v", first, node)
	}
	if node := status.node(rotationOff.Name); node.Rotation == nil || *node.Rotation || !node.Expires.Equal(rotationOff.Embedded().NotAfter) {
		t.Errorf("the node with rotation off is %+v", node)
	}
	cluster.TryKubectl("describe", "node", embedded.Name).WantOutput("KubeletCredentialProblem", "Warning  KubeconfigNotRotating")
	f.wantScraped(doomed, []*lab.Node{healthy, embedded, doomed, rotationOff, notSymlink})
	for n, mark := range marks {
		if err := mark.Untouched(); err != nil {
			t.Errorf("%s: %v", n.Name, err)
		}
	}

	t.Log("the overlay repairs one node at a time, once the turn of a deleted node has expired")
	cluster.Apply(orphanedTurn)
	cluster.Kubectl("apply", "-k", f.manifests+"/repair")
	repaired := []*lab.Node{embedded, doomed, rotationOff, notSymlink}
	want["cp"] = "healthy"
	for _, n := range repaired {
		want[n.Name] = "healthy"
	}
	f.waitFor(want)
	f.wantOneAtATime(repaired, embedded)
	for _, n := range []*lab.Node{f.cp, healthy} {
		if err := marks[n].Untouched(); err != nil {
			t.Errorf("%s: %v", n.Name, err)
		}
	}
	for _, n := range repaired {
		n.WantSound(map[bool]lab.Form{false: lab.Pointer, true: lab.Embedded}[n == rotationOff])
	}
	if now := f.containers("default"); !slices.Equal(now, containers) {
		t.Errorf("the workload's containers were\n%s\nand are\n%s", strings.Join(containers, "\n"), strings.Join(now, "\n"))
	}

	t.Log("a failed repair halts the others")
	const obstacle = "/etc/systemd/system/kubelet.service.d/99-obstacle.conf"
	const optOut = "/etc/kubeadm-finalize/disabled"
	healthy.Write(optOut, nil, 0o644) // a periodic check must not repair it before the obstacle is in place
	// Only a certificate that is about to expire makes the agent restart a kubelet whose unit has changed.
	healthy.StopKubelet()
	healthy.SetRotation(false)
	healthy.Embed(healthy.Mint(-360*lab.Day, lab.Year))
	healthy.RestartKubelet()
	healthy.Write(obstacle, []byte("[Service]\nExecStartPre=/bin/false\n"), 0o644)
	lab.Eventually(t, time.Minute, healthy.Heartbeat)
	healthy.Must("systemctl", "daemon-reload")
	healthy.Remove(optOut)
	f.checkNow(healthy)
	waitForClusterFindings(t, f.cp, "RepairHalted")
	f.cp.Finalize("cluster", "status", asAdministrator).WantOutput("kubectl -n kubeadm-finalize delete lease kubeadm-finalize-halt")

	embedWhileStopped(notSymlink)
	lab.Eventually(t, time.Minute, notSymlink.Heartbeat)
	mark := notSymlink.Mark()
	f.checkNow(notSymlink)
	lab.Eventually(t, 3*time.Minute, func() error {
		if log := f.agentLog(notSymlink); !strings.Contains(log, "repairs are stopped") {
			return fmt.Errorf("the agent has said:\n%s", log)
		}
		return nil
	})
	if err := mark.Untouched(); err != nil {
		t.Errorf("while halted: %v", err)
	}

	healthy.Remove(obstacle)
	healthy.Must("systemctl", "daemon-reload")
	healthy.RestartKubelet()
	healthy.Finalize("run").WantExit(0) // the change has stayed, and its proof is owed
	followClusterStep("RepairHalted", clusterStep{reader: f.cp})
	f.checkNow(healthy)
	f.waitFor(want)
}

// TestIdleAgent runs the base with a check every second, which is hours of normal life in two minutes.
func TestIdleAgent(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	f := newAgentFleet(t, cluster, 1)
	worker := f.workers[0]
	cluster.Kubectl("apply", "-k", f.manifests+"/base")
	f.waitFor(map[string]string{worker.Name: "healthy"})

	writes := func() string {
		return cluster.Kubectl("get", "node/"+worker.Name, "-o", `jsonpath={.status.conditions[?(@.type=="KubeletCredentialProblem")]}`) +
			cluster.Kubectl("get", "events", "--field-selector=source=kubeadm-finalize", "-o", "name")
	}
	before := writes()
	cluster.Kubectl("-n", "kubeadm-finalize", "patch", "daemonset/kubeadm-finalize-agent", "--type=json", "-p",
		`[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--interval=1s"}]`)
	cluster.Kubectl("-n", "kubeadm-finalize", "rollout", "status", "daemonset/kubeadm-finalize-agent", "--timeout=5m")

	limit := resource.MustParse(cluster.Kubectl("-n", "kubeadm-finalize", "get", "daemonset/kubeadm-finalize-agent", "-o",
		"jsonpath={.spec.template.spec.containers[0].resources.limits.memory}"))
	time.Sleep(10 * time.Second) // for the old pod to end, and the new heap to reach its working size
	pid := f.agentPID(worker)
	var anonymous []int
	for range 12 {
		time.Sleep(10 * time.Second)
		memory := f.memory(worker, pid)
		if int64(memory.peak)<<10 >= limit.Value() {
			t.Fatalf("the agent peaked at %d KiB, and its pod's limit is %s", memory.peak, &limit)
		}
		anonymous = append(anonymous, memory.anonymous)
	}
	// The heap rises and falls between collections. Only a leak lifts its low points above its earlier high ones.
	const slackKiB = 2 << 10
	if early, late := slices.Max(anonymous[:4]), slices.Min(anonymous[8:]); late > early+slackKiB {
		t.Errorf("the agent's own memory keeps growing: %v KiB", anonymous)
	}
	if after := writes(); after != before {
		t.Errorf("the agent wrote to the API: before %s, after %s", before, after)
	}
}
