//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const (
	// release is the last release that needed a command for each stage.
	release  = "e97c7d6"
	keysFile = "/root/ca-rotation.pem"
)

// sixNodes has three control-plane nodes behind a load balancer, three workers and the add-ons.
type sixNodes struct {
	*lab.Cluster
	b            *testing.B
	cps, workers []*lab.Node
	program      string
}

// timeRotation times one rotation on a new cluster, while requests go to its workload.
func timeRotation(b *testing.B, options lab.Options, rotate func(*sixNodes) time.Time) (seconds float64) {
	b.Setenv("LAB_BALANCER_CHECKS", "1")
	b.Setenv("LAB_SHUTDOWN_DELAY", "10s") // haproxy takes up to six seconds to notice
	options.Balancer, options.AddOns = true, true
	c := &sixNodes{Cluster: lab.Private(b, options), b: b, program: lab.Binary}
	c.cps = []*lab.Node{c.ControlPlane(b), c.EmptyNode(b, "cp2"), c.EmptyNode(b, "cp3")}
	c.cps[1].Join()
	c.cps[2].Join()
	c.workers = c.Workers(b, 3)
	traffic := c.StartTraffic()
	seconds = time.Since(rotate(c)).Seconds()
	traffic.WantNoLoss("the rotation")
	b.ReportMetric(0, "ns/op") // it would count the set-up
	b.ReportMetric(seconds, "seconds")
	return seconds
}

// run prints the command's lines with their times, which show where the time goes.
func (c *sixNodes) run(n *lab.Node, args string) {
	result := n.Exec("bash", "-o", "pipefail", "-c", fmt.Sprintf(`%s %s 2>&1 | while IFS= read -r line; do printf '%%(%%T)T %s %%s\n' -1 "$line"; done`, c.program, args, n.Name))
	if result.Exit != 0 {
		c.b.Error(result)
	}
	for line := range strings.Lines(result.Stdout) {
		if testing.Verbose() && !strings.Contains(line, "] Wrote ") {
			fmt.Print(line)
		}
	}
}

func (c *sixNodes) runAtOnce(nodes []*lab.Node, args string) {
	var running sync.WaitGroup
	for _, n := range nodes {
		running.Go(func() { c.run(n, args) })
	}
	running.Wait()
}

// BenchmarkRotation times a rotation with one command on each control-plane node, beside the release's commands in a
// script. Both end when the workers have dropped the old CA. RELEASED names the release's binary, if it is at hand.
func BenchmarkRotation(b *testing.B) {
	var ours, theirs float64
	b.Run("ours", func(b *testing.B) { ours = timeRotation(b, lab.Options{}, withOneCommand) })
	b.Run("release", func(b *testing.B) {
		binary := cmp.Or(os.Getenv("RELEASED"), filepath.Join(b.TempDir(), "bin/kubeadm-finalize"))
		if os.Getenv("RELEASED") == "" {
			build := exec.CommandContext(b.Context(), "sh", "-ec", `git -C "$1" archive "$2" | tar -x; make build`, "sh", lab.Repository("."), release)
			build.Dir = filepath.Dir(filepath.Dir(binary))
			if output, err := build.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, output)
			}
		}
		// That release does not restart kube-vip, so the virtual address no longer fails over after its rotation.
		theirs = timeRotation(b, lab.Options{SkipJudge: true}, func(c *sixNodes) time.Time {
			c.program = c.Share(binary, "released")
			return withAScript(c)
		})
		if ours > 0 {
			b.ReportMetric(ours/theirs, "ratio")
		}
	})
}

// withOneCommand leaves the workers to their timers, from the first stage until the last.
func withOneCommand(c *sixNodes) (began time.Time) {
	for _, worker := range c.workers {
		worker.Must(lab.Binary, "install")
	}
	began = time.Now()
	var running sync.WaitGroup
	running.Go(func() { c.run(c.cps[0], "ca rotate start --out "+keysFile+" --until finish --confirm") })
	lab.Eventually(c.b, time.Minute, func() error { return c.cps[0].Exec("grep", "-q", "END", keysFile).Err() })
	for _, cp := range c.cps[1:] {
		cp.Write(keysFile, c.cps[0].Read(keysFile), 0o600)
	}
	running.Go(func() { c.runAtOnce(c.cps[1:], "ca rotate start --from "+keysFile+" --until finish --confirm") })
	c.Kubectl("-n", "kube-public", "wait", "--for=jsonpath={.data.kubeadm-finalize-ca}", "configmap/cluster-info", "--timeout=5m")
	c.runAtOnce(c.workers, "run")
	running.Wait()
	c.runAtOnce(c.workers, "run")
	return began
}

// withAScript runs the workers' commands at once, so it never waits for a timer.
func withAScript(c *sixNodes) (began time.Time) {
	began = time.Now()
	c.run(c.cps[0], "ca rotate start --out "+keysFile)
	for _, cp := range c.cps[1:] {
		cp.Write(keysFile, c.cps[0].Read(keysFile), 0o600)
		c.run(cp, "ca rotate start --from "+keysFile)
	}
	for stage := 2; stage <= 6; stage++ {
		for _, cp := range c.cps {
			c.run(cp, "ca rotate next --confirm")
		}
		if stage%2 == 0 {
			c.runAtOnce(c.workers, "run")
		}
	}
	return began
}
