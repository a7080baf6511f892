package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Check is one thing that a working cluster does.
type Check string

// The checks of the judge for a whole cluster.
const (
	AddressFailsOver Check = "the virtual address fails over"
	NodeJoins        Check = "a new node joins"
	PodsStart        Check = "a new pod starts on each node"
	LogsAnswer       Check = "logs answer"
	ExecAnswers      Check = "exec answers"
	NamesResolve     Check = "each new pod resolves a Service"
	ServiceAnswers   Check = "each new pod reaches a Service"
	ServiceChanges   Check = "a changed Service takes effect"
	AggregationWorks Check = "the aggregated API answers"
)

// Checks has the order in which the judge works. The failover is first because it breaks the connections through the
// virtual address, so that the later checks need new TLS handshakes.
var Checks = []Check{AddressFailsOver, NodeJoins, PodsStart, LogsAnswer, ExecAnswers, NamesResolve, ServiceAnswers, ServiceChanges, AggregationWorks}

// VirtualAddress is held by one of the control-plane nodes of a cluster with add-ons.
const VirtualAddress = "10.77.0.5"

// WantWorking ends the test unless the cluster passes every check. Nodes that are switched off are left out.
func (c *Cluster) WantWorking() {
	c.t.Helper()
	began := time.Now()
	check(c.t, c.Judge(4*time.Minute, Checks...))
	c.t.Logf("the cluster has passed the judge in %s", time.Since(began).Round(time.Second))
}

// Judge returns the first of the checks that does not pass within the time that each is given.
// It asks kubectl and the nodes. It shares no code with the tool, and reads none of its output.
func (c *Cluster) Judge(patience time.Duration, checks ...Check) error {
	c.t.Helper()
	if !c.options.AddOns {
		c.t.Fatal("the judge for a whole cluster needs Options.AddOns")
	}
	j := &clusterJudge{Cluster: c, patience: patience, name: fmt.Sprint("judge-", time.Now().UnixMilli())}
	defer j.cleanUp()
	methods := map[Check]func() error{
		AddressFailsOver: j.addressFailsOver, NodeJoins: j.nodeJoins, PodsStart: j.podsStart, LogsAnswer: j.logsAnswer,
		ExecAnswers: j.execAnswers, NamesResolve: j.namesResolve, ServiceAnswers: j.serviceAnswers,
		ServiceChanges: j.serviceChanges, AggregationWorks: j.aggregationWorks,
	}
	for _, name := range checks {
		if err := methods[name](); err != nil {
			return fmt.Errorf("it is not true that %s: %w", name, err)
		}
	}
	return nil
}

type clusterJudge struct {
	*Cluster
	patience time.Duration
	name     string   // of the judge's DaemonSet and Service
	pods     []string // one on each running node, after podsStart
	joined   *Node
}

func (j *clusterJudge) cleanUp() {
	j.TryKubectl("delete", "daemonset,service", j.name, "--ignore-not-found", "--cascade=foreground", "--timeout=1m")
	if j.joined != nil {
		j.joined.remove()
		// The garbage collector would take a minute, and a later test of restarts would see these pods end.
		j.Kubectl("delete", "pods", "--all-namespaces", "--field-selector=spec.nodeName="+j.name, "--force")
	}
}

// running returns the nodes that are switched on, have a kubelet.conf, and have a name that starts with the prefix.
func (c *Cluster) running(prefix string) (nodes []*Node) {
	entries, err := os.ReadDir(filepath.Join(session.dir, "nodes"))
	check(c.t, err)
	for _, entry := range entries {
		n := c.Node(entry.Name())
		if entry.IsDir() && strings.HasPrefix(n.Name, prefix) && n.Exec("test", "-e", KubeletConf).Exit == 0 {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Address is the node's own IP address.
func (n *Node) Address() string { return strings.Fields(string(n.Read("/etc/hosts")))[2] }

// addressFailsOver freezes one holder after the other, until every control-plane node has held the address.
func (j *clusterJudge) addressFailsOver() error {
	waiting := j.running("cp")
	for len(waiting) > 0 {
		var holder *Node
		if err := poll(j.patience, func() error {
			index := slices.IndexFunc(waiting, func(n *Node) bool { return n.Must("ip", "addr", "show", "to", VirtualAddress) != "" })
			if index < 0 {
				return fmt.Errorf("%s has not taken the address", waiting[0].Name)
			}
			holder = waiting[index]
			return j.TryKubectl("--server=https://"+VirtualAddress+":6443", "--request-timeout=5s", "get", "--raw", "/readyz").Err()
		}); err != nil {
			return err
		}
		waiting = slices.DeleteFunc(waiting, func(n *Node) bool { return n == holder })
		if len(waiting) > 0 {
			holder.Must("pkill", "-STOP", "-x", "vip")
			defer holder.Must("pkill", "-CONT", "-x", "vip")
			holder.Exec("ip", "addr", "del", VirtualAddress+"/32", "dev", "eth0")
		}
	}
	return nil
}

func (j *clusterJudge) nodeJoins() error {
	j.joined = j.boot(j.t, j.name)
	return script(j.t, j.options.environment(), "join", j.name).Err()
}

const judgeDaemonSet = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations: [{key: node-role.kubernetes.io/control-plane}]
      containers: [{name: judge, image: "lab.invalid/busybox:1", args: ["echo judge >index.html; echo started; exec busybox httpd -f"]}]
`

func (j *clusterJudge) podsStart() error {
	j.Apply(fmt.Sprintf(judgeDaemonSet, j.name))
	nodes := j.running("")
	err := poll(j.patience, func() error {
		var list corev1.PodList
		result := j.TryKubectl("get", "pods", "-l", "app="+j.name, "--field-selector=status.phase=Running", "-o", "json")
		if err := result.Err(); err != nil {
			return err
		}
		result.Decode(&list)
		j.pods = nil
		for _, n := range nodes {
			index := slices.IndexFunc(list.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == n.Name })
			if index < 0 {
				return fmt.Errorf("no pod runs on %s", n.Name)
			}
			j.pods = append(j.pods, list.Items[index].Name)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, j.TryKubectl("get", "events", "--field-selector=type=Warning").Output())
	}
	return nil
}

// inEachPod waits until a kubectl command prints the wanted text for each of the judge's pods.
func (j *clusterJudge) inEachPod(want, verb string, args ...string) error {
	if j.pods == nil {
		j.t.Fatal("this check needs PodsStart before it")
	}
	for _, pod := range j.pods {
		if err := j.prints(want, append([]string{verb, pod}, args...)...); err != nil {
			return err
		}
	}
	return nil
}

func (j *clusterJudge) prints(want string, args ...string) error {
	return poll(j.patience, func() error {
		result := j.TryKubectl(append([]string{"--request-timeout=15s"}, args...)...)
		if result.Exit != 0 || !strings.Contains(result.Stdout, want) {
			return fmt.Errorf("want %q from %v", want, result)
		}
		return nil
	})
}

// throughEachServer is needed because each API server has client certificates of its own.
func (j *clusterJudge) throughEachServer(ask func(serverFlag string) error) (err error) {
	for _, cp := range j.running("cp") {
		err = errors.Join(err, ask("--server=https://"+cp.Address()+":6443"))
	}
	return err
}

func (j *clusterJudge) logsAnswer() error {
	return j.throughEachServer(func(server string) error { return j.inEachPod("started", "logs", server) })
}

func (j *clusterJudge) execAnswers() error {
	return j.throughEachServer(func(server string) error {
		return j.inEachPod("judge", "exec", server, "--", "busybox", "cat", "index.html")
	})
}

func (j *clusterJudge) aggregationWorks() error {
	return j.throughEachServer(func(server string) error {
		return j.prints("NodeMetricsList", "get", server, "--raw", "/apis/metrics.k8s.io/v1beta1/nodes")
	})
}

// newService leads to the workload. It is new, so only a CoreDNS and a kube-proxy that follow the API server know it.
func (j *clusterJudge) newService() (address string) {
	j.Apply(fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: web}, ports: [{port: 80}]}}", j.name))
	ip, err := netip.ParseAddr(j.Kubectl("get", "service", j.name, "-o", "jsonpath={.spec.clusterIP}"))
	check(j.t, err)
	return ip.String()
}

func (j *clusterJudge) namesResolve() error {
	return j.inEachPod(j.newService(), "exec", "--", "busybox", "nslookup", "-type=a", j.name+".default.svc.cluster.local")
}

func (j *clusterJudge) serves(want, address string) error {
	return j.inEachPod(want, "exec", "--", "busybox", "timeout", "5", "busybox", "wget", "-qO-", "http://"+address)
}

func (j *clusterJudge) serviceAnswers() error { return j.serves("web", j.newService()) }

func (j *clusterJudge) serviceChanges() error {
	address := j.newService()
	j.Kubectl("set", "selector", "service", j.name, "app="+j.name)
	return j.serves("judge", address)
}
