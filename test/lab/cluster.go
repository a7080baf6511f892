package lab

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Options shape a private cluster. The zero value is a stock cluster.
type Options struct {
	// Version is the Kubernetes version, such as "1.24.3".
	Version string
	// Signing is how long the certificates that the cluster signs last.
	Signing time.Duration
	// SkipPhases are phases of "kubeadm init" to leave out, such as "kubelet-finalize".
	SkipPhases []string
	// Balancer puts haproxy in front of the control-plane nodes.
	Balancer bool
	// AddOns starts kube-proxy, CoreDNS, metrics-server, a workload, and stand-ins for kube-vip and a network plugin.
	// The test then ends with [Cluster.WantWorking].
	AddOns bool
	// SkipJudge leaves out the judge at the end of a test with AddOns, for a program that is known to fail it.
	SkipJudge bool
	// Layout says where the nodes have their files.
	Layout Layout
}

// Layout is an installer's way of arranging a node's files. The zero value is kubeadm's.
type Layout string

// Kubespray links pki to ssl, gives the kubelet a unit and a configuration of its own, and runs a proxy on each worker.
const Kubespray Layout = "kubespray"

func (o Options) environment() []string {
	// Kubelets renew a 4-second Lease every second, so the judge soon sees a heartbeat.
	env := []string{"LAB_LEASE=4", "LAB_SKIP=" + strings.Join(o.SkipPhases, ","), "LAB_SIGNING=", "LAB_BALANCER=",
		"LAB_ADDONS=", "LAB_LAYOUT=" + string(o.Layout)}
	if o.AddOns {
		env = append(env, "LAB_ADDONS=1")
	}
	if o.Balancer {
		env = append(env, "LAB_BALANCER=1")
	}
	if o.Signing != 0 {
		env = append(env, "LAB_SIGNING="+o.Signing.String())
	}
	if o.Version != "" {
		env = append(env, "LAB_K8S="+o.Version, "LAB_BIN=")
	}
	return env
}

// deployment is the state of a cluster that outlives one test.
type deployment struct {
	options Options
	owner   testing.TB // the test whose private cluster this is
	spare   []spareWorker
}

// Cluster is a running cluster, as one test sees it. It starts with the node "cp" alone.
type Cluster struct {
	t testing.TB
	*deployment
}

// Shared returns the cluster that tests have in common, and starts it if need be.
// A test that changes something cluster-wide must put it back, or use Private.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	acquireIdle(t)
	if session.running != nil {
		return &Cluster{t, session.running}
	}
	c := &Cluster{t, &deployment{}}
	if _, err := os.Stat(sharedMarker()); err == nil && keep() && c.TryKubectl("get", "--raw", "/readyz").Exit == 0 {
		c.adopt()
	} else {
		c.start()
		// The controller manager creates this account in its first seconds. Until then, status cannot check a pod's token.
		Eventually(t, 2*time.Minute, func() error { return c.TryKubectl("get", "serviceaccount", "default").Err() })
		check(t, os.WriteFile(sharedMarker(), nil, 0o644))
	}
	session.running = c.deployment
	return c
}

// Private returns a new cluster for this test alone. It takes the place of the shared one.
func Private(t testing.TB, options Options) *Cluster {
	t.Helper()
	acquireIdle(t)
	c := &Cluster{t, &deployment{options: options, owner: t}}
	session.running = c.deployment
	t.Cleanup(func() {
		session.running = nil
		if !keep() {
			c.Lab("down")
		}
	})
	c.start()
	if options.AddOns && !options.SkipJudge {
		t.Cleanup(func() {
			if !t.Failed() {
				c.WantWorking()
			}
		})
	}
	return c
}

func acquireIdle(t testing.TB) {
	t.Helper()
	acquire(t)
	if session.running != nil && session.running.owner != nil {
		t.Fatal("a private cluster is in use, and one cluster runs at a time")
	}
}

// sharedMarker tells a later run that the kept cluster is a stock one. "lab down" removes it.
func sharedMarker() string { return filepath.Join(session.dir, "nodes", "shared.marker") }

func (c *Cluster) start() {
	c.t.Helper()
	c.Lab("down")
	c.Lab("init")
	c.shareBinary()
	c.node(c.t, "cp").linkBinary()
}

// adopt takes over the cluster that an earlier run kept, without that run's other nodes.
func (c *Cluster) adopt() {
	c.t.Helper()
	entries, err := os.ReadDir(filepath.Join(session.dir, "nodes"))
	check(c.t, err)
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "cp" {
			c.node(c.t, entry.Name()).remove()
		}
	}
	c.shareBinary()
}

// shareBinary tolerates a missing binary, which the judge's baselines do not need.
func (c *Cluster) shareBinary() {
	c.t.Helper()
	if _, err := os.Stat(BinaryPath()); !errors.Is(err, fs.ErrNotExist) {
		c.Share(BinaryPath(), filepath.Base(Binary))
	}
}

// Share copies a file of this machine to /share, which every node sees, and returns its path there.
func (c *Cluster) Share(source, name string) string {
	c.t.Helper()
	content, err := os.ReadFile(source)
	check(c.t, err)
	target := filepath.Join(session.dir, "share", name)
	check(c.t, os.RemoveAll(target)) // the old file may be running
	check(c.t, os.WriteFile(target, content, 0o755))
	return "/share/" + name
}

// UpgradedTo makes later nodes boot with this Kubernetes version and its images.
func (c *Cluster) UpgradedTo(version string) { c.options.Version = version }

// Lab runs a command of scripts/lab/lab, such as "image", and requires success.
func (c *Cluster) Lab(args ...string) string {
	c.t.Helper()
	return script(c.t, c.options.environment(), args...).text()
}
