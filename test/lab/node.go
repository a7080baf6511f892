package lab

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

// Node is one machine of a cluster, as one test sees it.
type Node struct {
	Name    string
	Cluster *Cluster

	t testing.TB
}

// T is the test that holds the node.
func (n *Node) T() testing.TB { return n.t }

// User is the name that the node's kubelet has in the cluster.
func (n *Node) User() string { return "system:node:" + n.Name }

// Exec runs a command as root on the node. Any goroutine may call it.
// To signal a command, do so on the node: Exec("timeout", "-s", "KILL", "0.1", ...).
func (n *Node) Exec(args ...string) Result { return n.ExecWithInput("", args...) }

// ExecWithInput is Exec with text on stdin.
func (n *Node) ExecWithInput(stdin string, args ...string) Result {
	return scriptWithInput(n.t, nil, stdin, append([]string{"exec", n.Name}, args...)...)
}

// Must is Exec that requires success and returns the trimmed stdout.
func (n *Node) Must(args ...string) string {
	n.t.Helper()
	return n.Exec(args...).text()
}

// Shell runs a bash script, which stops at the first command that fails.
func (n *Node) Shell(commands string) Result {
	return n.Exec("bash", "-e", "-o", "pipefail", "-c", commands)
}

// Finalize runs the tool, and logs what it said. Any goroutine may call it.
func (n *Node) Finalize(args ...string) Result {
	n.t.Helper()
	if _, err := os.Stat(BinaryPath()); err != nil {
		n.t.Errorf("%v: run \"make build\", or set LAB_BINARY", err)
	}
	result := n.Exec(append([]string{"kubeadm-finalize"}, args...)...)
	n.t.Log(result)
	return result
}

// Join runs "kubeadm join" on an empty node, and waits until it is Ready.
func (n *Node) Join() {
	n.t.Helper()
	n.Cluster.Lab("join", n.Name)
	// A certificate's times are whole seconds. A renewal within the second of the join would not expire any later, and the
	// tool would keep the first certificate.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

// Install swaps in kubeadm, kubelet or kubectl of another Kubernetes version. It restarts nothing.
func (n *Node) Install(version string, programs ...string) {
	n.t.Helper()
	script(n.t, Options{Version: version}.environment(), append([]string{"install", n.Name}, programs...)...).WantExit(0)
}

// PowerOff pulls the plug. A container's files can still be read and changed.
func (n *Node) PowerOff() {
	n.t.Helper()
	n.Cluster.Lab("stop", n.Name)
}

// PowerOn boots the node unless it is running. It does not wait for the kubelet.
func (n *Node) PowerOn() {
	n.t.Helper()
	n.Cluster.Lab("start", n.Name)
}

// PowerOn boots the nodes at the same moment.
func PowerOn(nodes []*Node) {
	results := make([]Result, len(nodes))
	var booting sync.WaitGroup
	for i, n := range nodes {
		booting.Go(func() { results[i] = script(n.t, nil, "start", n.Name) })
	}
	booting.Wait()
	for _, result := range results {
		result.WantExit(0)
	}
}

// WaitReady waits until the Node has reported Ready since it booted.
// After a mere restart of the kubelet that proves nothing: use Heartbeat.
func (n *Node) WaitReady() {
	n.t.Helper()
	n.Cluster.Lab("ready", n.Name)
}

// StopKubelet stops the kubelet's unit.
func (n *Node) StopKubelet() {
	n.t.Helper()
	n.Must("systemctl", "stop", "kubelet")
}

// RestartKubelet starts or restarts the kubelet's unit. The kubelet may exit right after.
func (n *Node) RestartKubelet() {
	n.t.Helper()
	n.Must("systemctl", "restart", "kubelet")
}

// KubeletPID is the kubelet's process ID on the node, or "0" when it is not running.
func (n *Node) KubeletPID() string {
	n.t.Helper()
	return n.Must("systemctl", "show", "--value", "-p", "MainPID", "kubelet")
}

// WaitKubeletSettled waits until the kubelet has read its credentials and is serving, or has exited.
func (n *Node) WaitKubeletSettled() {
	n.t.Helper()
	Eventually(n.t, n.patience(2*time.Minute), func() error {
		if n.KubeletPID() != "0" && n.Must("ss", "-Hltn", "sport = :10250") == "" {
			return fmt.Errorf("the kubelet on %s is still starting", n.Name)
		}
		return nil
	})
}
