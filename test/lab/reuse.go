package lab

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Disk is a node's files at one moment, to go back to.
type Disk struct{ files Files }

// SaveDisk records the node's files, but for logs and what containers own.
func (n *Node) SaveDisk() Disk {
	n.t.Helper()
	return Disk{n.state()}
}

// RestoreDisk puts the files back, under whatever is running.
func (n *Node) RestoreDisk(disk Disk) {
	n.t.Helper()
	n.restore(disk.files)
}

// OnDisk is a quicker Snapshot for loops, which does not see what is mounted on the node.
func (n *Node) OnDisk(paths ...string) Files {
	n.t.Helper()
	if n.virtual() {
		return n.Snapshot(paths...)
	}
	files := Files{}
	for _, path := range paths {
		source, err := hostPath(n.root(), path)
		check(n.t, err)
		check(n.t, files.record(source, path, nil))
	}
	return files
}

// Subtest lends the node to a subtest with its kubelet stopped, and takes it back stopped, with its files
// restored and no CSRs. That is much quicker than a new Worker, but anything else, such as a mount, is
// for the subtest to undo.
func (n *Node) Subtest(name string, test func(t *testing.T, n *Node)) {
	n.t.Helper()
	n.t.(*testing.T).Run(name, func(t *testing.T) {
		lent := n.Cluster.node(t, n.Name)
		lent.StopKubelet()
		disk := lent.SaveDisk()
		t.Cleanup(func() {
			lent.logIfFailed()
			lent.StopKubelet()
			lent.RestoreDisk(disk)
			lent.deleteCSRs()
		})
		test(t, lent)
	})
}

// Subtests share a few workers.
type Subtests []struct {
	name string
	test func(*testing.T, *Node)
}

// Add appends a subtest. It must change nothing cluster-wide.
func (s *Subtests) Add(name string, test func(t *testing.T, n *Node)) {
	*s = append(*s, Subtests{{name, test}}...)
}

// Run gives each subtest to the next free node, as Subtest does.
func (s Subtests) Run(nodes ...*Node) {
	var running sync.WaitGroup
	var taken atomic.Int64
	for _, n := range nodes {
		running.Go(func() {
			for next := taken.Add(1); next <= int64(len(s)); next = taken.Add(1) {
				n.Subtest(s[next-1].name, s[next-1].test)
			}
		})
	}
	running.Wait()
}

// Workers returns several healthy workers.
func (c *Cluster) Workers(t testing.TB, count int) (nodes []*Node) {
	t.Helper()
	for range count {
		nodes = append(nodes, c.Worker(t))
	}
	return nodes
}

// Restarts counts how often someone has had the kubelet started. What systemd starts by itself, after the
// kubelet has exited, does not count.
func (n *Node) Restarts() int {
	n.t.Helper()
	const started, startedAgain = "39f53479d3a045ac8e11786248231fbf", "5eb03494b6584870a536b337290809b3" // sd-messages.h
	ids := n.Shell("journalctl --sync; journalctl -b -o cat --output-fields=MESSAGE_ID UNIT=kubelet.service").text()
	return strings.Count(ids, started) - strings.Count(ids, startedAgain)
}

// LendTo returns the node as a subtest sees it. Unlike Subtest, it puts nothing back, and only deletes the node's CSRs.
func (n *Node) LendTo(t testing.TB) *Node {
	lent := n.Cluster.node(t, n.Name)
	t.Cleanup(func() {
		lent.logIfFailed()
		lent.deleteCSRs()
	})
	return lent
}
