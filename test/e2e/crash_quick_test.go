//go:build e2e

package e2e

import (
	"sync"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestKilledAtSomeSteps(t *testing.T) {
	cluster := lab.Shared(t)
	newCrashBench(t, cluster.Worker(t), renewIntoStore).everyStep(cluster.Program("atstep"), 11, killOutright)
}

func TestTenCopiesAtOnce(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.StopKubelet()
	n.Store(expiredPair(n))
	restarts := countRestarts(n)

	var copies sync.WaitGroup
	results := make([]lab.Result, 10)
	for i := range results {
		copies.Go(func() { results[i] = n.Finalize(runWithToken...) })
	}
	copies.Wait()

	for _, result := range results {
		result.WantExit(0)
	}
	restarts.want(1)
	wantToolCSRs(n, 1)
	n.WantSound(lab.Pointer)
}
