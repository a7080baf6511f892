//go:build bench

// Package bench times the tool beside kubeadm on a real node. See docs/performance.md.
package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

type sample struct{ milliseconds, megabytes float64 }

// measure times a command on the node itself, so that entering the node is no part of it.
func measure(n *lab.Node, command ...string) sample {
	var microseconds, kilobytes float64
	if _, err := fmt.Sscan(n.Must(append([]string{"/share/measure.sh"}, command...)...), &microseconds, &kilobytes); err != nil {
		n.T().Fatal(err)
	}
	return sample{microseconds / 1000, kilobytes / 1024}
}

// compare alternates the two sides, so that both meet the same load, and reports their medians.
func compare(b *testing.B, ours, theirs func() sample) {
	var times, memory [2][]float64
	for b.Loop() {
		for side, work := range []func() sample{ours, theirs} {
			result := work()
			times[side], memory[side] = append(times[side], result.milliseconds), append(memory[side], result.megabytes)
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(0, "ns/op") // it would count the set-up
	b.ReportMetric(median(times[0]), "our-ms")
	b.ReportMetric(median(times[1]), "their-ms")
	b.ReportMetric(median(times[0])/median(times[1]), "ratio")
	for side, unit := range []string{"our-MB", "their-MB"} {
		if megabytes := median(memory[side]); megabytes > 0 {
			b.ReportMetric(megabytes, unit)
		}
	}
}

// settle lets a restarted kubelet finish starting, which would otherwise take CPU from the next sample.
func settle(n *lab.Node) {
	if err := n.Heartbeat(); err != nil {
		n.T().Fatal(err)
	}
	time.Sleep(time.Second)
}

func cluster(b *testing.B) *lab.Cluster {
	shared := lab.Shared(b)
	shared.Share(lab.Repository("test/bench/measure.sh"), "measure.sh")
	return shared
}

func BenchmarkHealthyRunBesideKubeadmsPhase(b *testing.B) {
	cp := cluster(b).ControlPlane(b)
	compare(b, func() sample {
		settle(cp)
		mark := cp.Mark()
		result := measure(cp, "kubeadm-finalize", "run")
		if err := mark.Untouched(); err != nil {
			b.Fatal(err)
		}
		return result
	}, func() sample {
		return measure(cp, "kubeadm", "init", "phase", "kubelet-finalize", "all", "--config", "/root/kubeadm.yaml")
	})
}

// BenchmarkHealthyRunBesideAnotherRelease shows whether a change has made the usual run slower. BASELINE names the other binary.
func BenchmarkHealthyRunBesideAnotherRelease(b *testing.B) {
	baseline := os.Getenv("BASELINE")
	if baseline == "" {
		b.Skip("BASELINE does not name the binary of another release")
	}
	shared := cluster(b)
	other, cp := shared.Share(baseline, "baseline"), shared.ControlPlane(b)
	settle(cp)
	compare(b, func() sample { return measure(cp, lab.Binary, "run") }, func() sample { return measure(cp, other, "run") })
}

// BenchmarkStatusBesideCheckExpiration includes every live check of a control plane.
func BenchmarkStatusBesideCheckExpiration(b *testing.B) {
	cp := cluster(b).ControlPlane(b)
	lab.Eventually(b, 2*time.Minute, func() error { return cp.Finalize("status").Err() })
	compare(b, func() sample {
		result := measure(cp, lab.Binary, "status")
		cp.Finalize("status").WantExit(0) // a check that was skipped would make the time meaningless
		return result
	}, func() sample { return measure(cp, "kubeadm", "certs", "check-expiration") })
}

func BenchmarkOfflineStatusBesideKubeadmVersion(b *testing.B) {
	worker := cluster(b).Worker(b)
	settle(worker)
	compare(b,
		func() sample { return measure(worker, "kubeadm-finalize", "status", "--offline") },
		func() sample { return measure(worker, "kubeadm", "version") })
}

// BenchmarkStartUpBesideKubeadmVersion shows how much of any command is the initialisation of its libraries.
func BenchmarkStartUpBesideKubeadmVersion(b *testing.B) {
	cp := cluster(b).ControlPlane(b)
	compare(b,
		func() sample { return measure(cp, "kubeadm-finalize", "version") },
		func() sample { return measure(cp, "kubeadm", "version") })
}

func BenchmarkExpiredWorkerBesideABareRestart(b *testing.B) {
	worker := watchedWorker(b)
	compare(b, func() sample { return repair(worker) }, func() sample {
		settle(worker)
		return measure(worker, "restart_until_up")
	})
}

// BenchmarkBackInServiceBesideAnotherRelease times the kubelet's return, not the proof. BASELINE names the other binary.
func BenchmarkBackInServiceBesideAnotherRelease(b *testing.B) {
	if os.Getenv("BASELINE") == "" {
		b.Skip("BASELINE does not name the binary of another release")
	}
	worker := watchedWorker(b)
	with := func(binary string) func() sample {
		return func() sample {
			expire(worker)
			return measure(worker, "until_lease", binary, "run", "--token", lab.Token)
		}
	}
	compare(b, with(lab.Binary), with(worker.Cluster.Share(os.Getenv("BASELINE"), "baseline")))
}

func BenchmarkExpiredWorkerBesideManualRecovery(b *testing.B) {
	worker := watchedWorker(b)
	cp := worker.Cluster.ControlPlane(b)
	compare(b, func() sample { return repair(worker) }, func() sample {
		expire(worker)
		issue := measure(cp, "sh", "-c", "exec kubeadm kubeconfig user --config /root/kubeadm.yaml --org system:nodes --client-name "+worker.User()+" >/root/fresh.conf")
		worker.Write("/root/fresh.conf", cp.Read("/root/fresh.conf"), 0o600)
		return sample{milliseconds: issue.milliseconds + measure(worker, "recover_by_hand").milliseconds}
	})
}

func watchedWorker(b *testing.B) *lab.Node {
	worker := cluster(b).Worker(b)
	// A node may get its Lease, but not watch it.
	watcher := worker.Cluster.CA().Issue(testpki.Spec{CommonName: "watcher", Organization: []string{"system:masters"}})
	worker.Write("/root/watcher.pem", watcher.PEM(), 0o600)
	return worker
}

// expire leaves the node as it is after a boot past expiry: its kubelet exits at each start.
func expire(n *lab.Node) {
	settle(n)
	n.StopKubelet()
	n.Store(n.Mint(-2*lab.Day, lab.Day))
	n.RestartKubelet()
	n.WaitKubeletSettled()
}

func repair(n *lab.Node) sample {
	expire(n)
	return measure(n, "kubeadm-finalize", "run", "--token", lab.Token)
}
