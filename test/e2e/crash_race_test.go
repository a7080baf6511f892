//go:build soak

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestRaceWithRotation lets the kubelet install a certificate of its own after each write of the tool's, up to the restart.
func TestRaceWithRotation(t *testing.T) {
	cluster := lab.Shared(t)
	workers, atstep := cluster.Workers(t, 4), cluster.Program("atstep")
	cluster.StopApprovingRenewals()

	var raced atomic.Int64
	for step := 0; int(raced.Load()) == step; {
		var cases lab.Subtests
		for range workers {
			step++
			at := strconv.Itoa(step)
			cases.Add(at, func(t *testing.T, n *lab.Node) {
				if raceAtStep(t, n, atstep, at) {
					raced.Add(1)
				}
			})
		}
		cases.Run(workers...)
	}
	if raced.Load() < 10 {
		t.Errorf("the kubelet rotated at only %d steps", raced.Load())
	}
}

// raceAtStep returns false if the kubelet had been restarted by that step.
func raceAtStep(t *testing.T, n *lab.Node, atstep, step string) bool {
	n.Write("/root/admin.conf", []byte(n.Cluster.Kubectl("config", "view", "--raw")), 0o600)
	inTurn(inStore(dyingPair), inKubeconfig(goodPair))(n)
	n.RestartKubelet()
	request, restarts := awaitPendingCSR(n), countRestarts(n)
	rotate := fmt.Sprintf(`[ "$(systemctl show --value -p MainPID kubelet)" = %[1]s ] || { echo too late; exit; }
		sleep 1 # a file's name has whole seconds
		old=$(readlink %[2]s)
		kubectl --kubeconfig /root/admin.conf certificate approve %[3]s
		while [ "$(readlink %[2]s || echo "$old")" = "$old" ]; do ((SECONDS < 60)); sleep 0.1; done`,
		n.KubeletPID(), lab.Current, request.Name)

	result := n.Exec(atstep, step, rotate, lab.Binary, "run")
	t.Log(result)
	result.WantExit(0).WantOutput("atstep: holding")
	restarts.want(1)
	wantToolCSRs(n, 0)
	failOn(t, n.Sound(lab.Soundness{Lasts: 360 * lab.Day}))
	return !strings.Contains(result.Stderr, "too late")
}
