package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// spareWorker is a joined node that is switched off, with its files as they were after the join.
type spareWorker struct {
	name     string
	pristine Files
}

// Worker returns a healthy worker for the length of the test. Each call gives another node.
func (c *Cluster) Worker(t testing.TB) *Node {
	t.Helper()
	var n *Node
	var pristine Files
	if last := len(c.spare) - 1; last >= 0 {
		n, pristine = c.node(t, c.spare[last].name), c.spare[last].pristine
		c.spare = c.spare[:last]
		n.PowerOn()
		n.WaitReady()
	} else {
		n = c.boot(t, c.freeName())
		n.Join()
		n.deleteCSRs()
		pristine = n.state()
	}
	t.Cleanup(func() {
		n.logIfFailed()
		if c.ownedBy(t) {
			return
		}
		if c.options.Signing != 0 { // the saved certificate may not last
			n.remove()
			return
		}
		n.PowerOff()
		n.forget()
		n.restore(pristine)
		for _, dir := range []string{"var/log/journal", "var/lib/kubelet/pods"} {
			check(t, os.RemoveAll(filepath.Join(n.root(), dir)))
			check(t, os.Mkdir(filepath.Join(n.root(), dir), 0o755))
		}
		c.spare = append(c.spare, spareWorker{n.Name, pristine})
	})
	return n
}

// ControlPlane returns the node "cp". When the test ends its files are put back and its kubelet is restarted.
// That does not undo mounts, running units or what static pods have loaded: use Private for those.
func (c *Cluster) ControlPlane(t testing.TB) *Node {
	t.Helper()
	n := c.node(t, "cp")
	pristine := n.state()
	t.Cleanup(func() {
		n.logIfFailed()
		if c.ownedBy(t) {
			return
		}
		// Should the restore fail, the next test gets a new cluster.
		if c.owner == nil {
			session.running = nil
		}
		n.PowerOn()
		n.StopKubelet()
		n.restore(pristine)
		// Their pods have not been restarted, and would look as if they had yet to load these.
		for _, path := range []string{"/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/scheduler.conf"} {
			check(t, os.Chtimes(n.Path(path), time.Time{}, pristine[path].ModTime))
		}
		n.Must("systemctl", "daemon-reload")
		n.RestartKubelet()
		Eventually(t, 3*time.Minute, n.Heartbeat)
		session.running = c.deployment
	})
	return n
}

// Node returns a node that exists already, for commands that leave nothing to put back.
func (c *Cluster) Node(name string) *Node { return c.node(c.t, name) }

// EmptyNode boots a node that has not joined, and destroys it when the test ends.
// It joins as a control-plane node if its name starts with "cp", which only a private cluster should allow.
func (c *Cluster) EmptyNode(t testing.TB, name string) *Node {
	t.Helper()
	n := c.boot(t, name)
	t.Cleanup(func() {
		n.logIfFailed()
		if !c.ownedBy(t) {
			n.remove()
		}
	})
	return n
}

// ownedBy reports whether the cluster ends with this test, so that nothing needs putting back.
func (c *Cluster) ownedBy(t testing.TB) bool { return c.owner == t }

func (c *Cluster) node(t testing.TB, name string) *Node {
	return &Node{Name: name, Cluster: &Cluster{t, c.deployment}, t: t}
}

func (c *Cluster) boot(t testing.TB, name string) *Node {
	t.Helper()
	n := c.node(t, name)
	n.Cluster.Lab("node", name)
	n.linkBinary()
	return n
}

func (c *Cluster) freeName() string {
	for i := 1; ; i++ {
		name := fmt.Sprint("w", i)
		if _, err := os.Stat(c.node(c.t, name).root()); err != nil {
			return name
		}
	}
}

func (n *Node) linkBinary() {
	n.t.Helper()
	if n.virtual() { // it would read the program from /share anew at every start, which takes seconds
		n.Must("cp", "/share/"+filepath.Base(Binary), Binary)
		return
	}
	n.Symlink("/share/"+filepath.Base(Binary), Binary)
}

func (n *Node) remove() {
	n.t.Helper()
	n.Cluster.Lab("remove", n.Name)
	n.forget()
}

// forget deletes what the cluster knows of the node, so that the next holder of its name starts clean.
func (n *Node) forget() {
	n.t.Helper()
	n.Cluster.Kubectl("delete", "--ignore-not-found", "--wait=false", "-n", "kube-node-lease", "node/"+n.Name, "lease/"+n.Name)
	n.Cluster.Kubectl("delete", "--raw", "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name="+n.Name)
	n.deleteCSRs()
}

func (n *Node) logIfFailed() {
	if n.t.Failed() {
		n.t.Logf("the kubelet's log on %s ends:\n%s", n.Name, n.Exec("journalctl", "-u", "kubelet", "-n", "15", "-o", "cat").Output())
	}
}
