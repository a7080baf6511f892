//go:build soak

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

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
