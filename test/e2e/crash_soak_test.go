//go:build soak

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestStoppedAtEveryStep(t *testing.T) {
	cluster := lab.Shared(t)
	atstep := cluster.Program("atstep")
	var cases lab.Subtests
	for _, job := range []repairJob{renewIntoStore, renewAndRetire, replaceExpired} {
		cases.Add("killed/"+job.name, func(t *testing.T, n *lab.Node) { newCrashBench(t, n, job).everyStep(atstep, 1, killOutright) })
	}
	cases.Add("interrupted", func(t *testing.T, n *lab.Node) { newCrashBench(t, n, renewIntoStore).everyStep(atstep, 1, intOrTerm) })
	cases.Run(cluster.Workers(t, 4)...)
}

func TestKilledAt200RandomMoments(t *testing.T) {
	var cases lab.Subtests
	for seed, job := range []repairJob{renewIntoStore, renewAndRetire, replaceExpired, renewIntoStore} {
		cases.Add(fmt.Sprint(job.name, "/seed-", seed), func(t *testing.T, n *lab.Node) {
			killAtRandom(t, newCrashBench(t, n, job), rand.New(rand.NewPCG(uint64(seed), 0)), 50)
		})
	}
	cases.Run(lab.Shared(t).Workers(t, 4)...)
}

func killAtRandom(t *testing.T, bench *crashBench, random *rand.Rand, moments int) {
	timed := strings.Fields(bench.round("bash", "-c", `TIMEFORMAT=%R; time "$@"`, "-").WantExit(0).Stderr)
	seconds, err := strconv.ParseFloat(timed[len(timed)-1], 64)
	failOn(t, err)

	killed := 0
	for killed < moments {
		// The square favours the start: most of a run is the wait for the kubelet.
		share := random.Float64()
		if bench.round("timeout", "--foreground", "--preserve-status", "-s", "KILL", fmt.Sprintf("%.4f", 0.001+share*share*seconds)).Exit != 0 {
			killed++
		}
	}
	t.Logf("%d runs were killed; the kubelet started from each of the %d states that they left", killed, len(bench.tried))
	bench.finish()
}

// TestRaceWithRotation lets the kubelet install a certificate of its own between two of the tool's writes.
func TestRaceWithRotation(t *testing.T) {
	worker := lab.Shared(t).Worker(t)
	worker.Cluster.StopApprovingRenewals()
	worker.Write("/root/admin.conf", []byte(worker.Cluster.Kubectl("config", "view", "--raw")), 0o600)
	atstep := worker.Cluster.Program("atstep")

	for step, restarted := 1, false; !restarted; step++ {
		restarted = true // also ends the test if this step fails or is filtered out
		worker.Subtest(strconv.Itoa(step), func(t *testing.T, n *lab.Node) {
			n.Store(dyingPair(n))
			n.Embed(goodPair(n))
			n.RestartKubelet()
			request := awaitPendingCSR(n)
			restarts := countRestarts(n)
			rotate := fmt.Sprintf(`[ "$(systemctl show --value -p MainPID kubelet)" = %s ] || { echo too late; exit; }
				sleep 1 # a file's name has whole seconds
				old=$(readlink %[2]s)
				kubectl --kubeconfig /root/admin.conf certificate approve %s
				while [ "$(readlink %[2]s || echo "$old")" = "$old" ]; do ((SECONDS < 60)); sleep 0.1; done`,
				n.KubeletPID(), lab.Current, request.Name)

			result := n.Exec(atstep, strconv.Itoa(step), rotate, lab.Binary, "run")
			t.Log(result)
			result.WantExit(0).WantOutput("atstep: holding")
			restarts.want(1)
			wantToolCSRs(n, 0)
			if left := time.Until(n.Stored().NotAfter); left < 360*lab.Day {
				t.Errorf("the certificate in the store has %v left", left)
			}
			n.WantSound(lab.Pointer)
			restarted = strings.Contains(result.Stderr, "too late")
		})
	}
}
