//go:build soak

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestVerdictsOnWorkers(t *testing.T) {
	runTroubles(workerTroubles, lab.Shared(t).Workers(t, 3)...)
}

func TestVerdictsOnTheControlPlane(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	cp := cluster.ControlPlane(t)
	for _, tr := range controlPlaneTroubles {
		t.Log(tr.name)
		tr.run(t, cp)
		waitForClusterFindings(t, cp)
	}
	t.Log(expiredServer.name)
	expiredServer.run(t, cluster.Worker(t))
}

func TestVerdictsOnTheCluster(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/kube-controller-manager.yaml"
	cluster := lab.Private(t, lab.Options{})
	cp, worker := cluster.ControlPlane(t), cluster.Worker(t)

	t.Log("the approver is switched off")
	stock := cp.Read(manifest)
	cp.Write(manifest, bytes.Replace(stock, []byte("--controllers=*"), []byte("--controllers=-csrapproving,*"), 1), 0o600)
	lab.Eventually(t, time.Minute, func() error { return cp.Exec("pgrep", "-f", "controllers=-csrapproving").Err() })
	inTurn((*lab.Node).StopKubelet, inStore(dyingPair), wantKubeletStarts)(worker)
	waitForClusterFindings(t, cp, "CSRNotApproved")
	followClusterStep("CSRNotApproved", clusterStep{reader: cp, byHand: func(remedy string) {
		if !strings.Contains(remedy, "--controllers includes csrapproving") {
			t.Errorf("the step does not name the cause: %s", remedy)
		}
		cp.Write(manifest, stock, 0o600)
	}})
	waitForClusterFindings(t, cp)
	wantHealthy(worker)
	worker.WantSound(lab.Pointer)

	t.Log("a node was last seen with a certificate that has expired since")
	worker.StopKubelet()
	worker.Store(worker.Mint(20*time.Second-lab.Year, lab.Year))
	worker.Exec("timeout", "3", lab.Binary, "agent")
	cluster.Kubectl("delete", "csr", "--all")
	// The step leads to the node's own status, which has the next one.
	followClusterStep("LastCertificateExpired", clusterStep{reader: cp, about: worker, on: worker, byHand: func(remedy string) {
		if commands := commandsIn(remedy); !slices.Equal(commands, []string{askTheNode}) {
			t.Errorf("the step is %q", commands)
		}
		trouble{code: "CertificateExpired", damage: inTurn()}.run(t, worker)
		worker.Exec("timeout", "3", lab.Binary, "agent") // the cluster knows only what the agent last reported
	}})
}

func TestVerdictOnAControllerManagerThatIsDown(t *testing.T) {
	cp := lab.Private(t, lab.Options{}).ControlPlane(t)
	expireLeaders(cp)
	followClusterStep("ControllerManagerDown", clusterStep{reader: cp})
	wantHealthy(cp)
}

func TestTwoMachinesWithOneName(t *testing.T) {
	workers := lab.Shared(t).Workers(t, 2)
	original, clone := workers[0], workers[1]
	clone.StopKubelet()
	clone.StoreBytes([]byte(original.Must("cat", lab.Current) + "\n"))

	t.Log("under its own host name, the copy is not sent back to the original's")
	if refusal := clone.Finalize("run", "--token", lab.Token).WantExit(1).WantOutput("is running on another machine"); strings.Contains(refusal.Output(), "restore the host name") {
		t.Error("the live node's name is advised")
	}

	t.Log("under the original's name it is not started, and gets no certificate")
	withKubeletFlags("--hostname-override=" + original.Name)(clone)
	awaitFinding(clone, "NodeNameTaken")
	disk := clone.SaveDisk()
	noStore(clone)
	before := clone.Mark()
	clone.Finalize("run", "--token", lab.Token).WantExit(1).WantOutput("another machine runs as Node")
	failOn(t, before.Untouched())

	t.Log("when both run, each notices the other")
	clone.RestoreDisk(disk)
	clone.RestartKubelet()
	awaitFinding(original, "NodeNameTaken")
	awaitFinding(clone, "NodeNameTaken")
	clone.PowerOff()
	wantHealthy(original)

	t.Log("a reboot is no other machine")
	original.PowerOff()
	original.PowerOn()
	for began := time.Now(); time.Since(began) < 20*time.Second; time.Sleep(200 * time.Millisecond) {
		if findings, _ := statusOf(original); slices.ContainsFunc(findings, func(f finding) bool { return f.Code == "NodeNameTaken" }) {
			t.Fatalf("after a reboot: %+v", findings)
		}
	}
}

// TestNoFalseAlarm checks and runs without a pause, while the API server restarts and the kubelets rotate.
func TestNoFalseAlarm(t *testing.T) {
	// Backdated by five minutes, these are rotated between 162 and 294 s after they are issued.
	cluster := lab.Private(t, lab.Options{Signing: 6 * time.Minute})
	cp := cluster.ControlPlane(t)
	workers := cluster.Workers(t, 2)

	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	var restarts []restartCount
	for _, n := range append(workers, cp) {
		n.Finalize("run").WantExit(0)
		restarts = append(restarts, countRestarts(n))
		watching.Go(func() { watchForAlarms(ctx, t, n) })
	}

	restartServer := func(signal string) {
		old := cp.Must("pgrep", "-x", "kube-apiserver")
		cp.Must("kill", signal, old)
		lab.Eventually(t, 3*time.Minute, func() error {
			if cp.Exec("kill", "-0", old).Exit == 0 {
				return errors.New("the old API server still runs")
			}
			return cluster.TryKubectl("get", "--raw", "/readyz").Err()
		})
		time.Sleep(15 * time.Second)
	}
	awaitRotation := func() {
		since := time.Now()
		for _, n := range workers {
			lab.Eventually(t, 6*time.Minute, func() error {
				if time.Sleep(time.Second); n.Stored().NotAfter.Before(since.Add(6 * time.Minute)) {
					return errors.New(n.Name + " has not rotated")
				}
				return nil
			})
		}
	}
	restartServer("-KILL")
	restartServer("-KILL")
	awaitRotation()
	restartServer("-TERM")
	stop()
	watching.Wait()
	for _, count := range restarts {
		count.want(0)
		wantToolCSRs(count.node, 0)
		wantHealthy(count.node)
	}
}

func watchForAlarms(ctx context.Context, t *testing.T, n *lab.Node) {
	seen := map[string]int{}
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		for _, args := range [][]string{{"status"}, {"run", "--unattended", "--renew-control-plane"}} {
			result := n.Exec(slices.Concat([]string{lab.Binary}, args, []string{"-o", "json"})...)
			var answer struct {
				Changed  bool
				Findings []finding
				Error    struct{ Message string }
			}
			err := json.Unmarshal([]byte(result.Stdout), &answer)
			isError := func(f finding) bool { return f.Severity == "error" }
			// While the API server is away the node is not seen working, so a run fails over that warning.
			// The server can also go away between a run's check and its sync of the recovery tokens.
			unexplained := result.Exit != 0 && len(answer.Findings) == 0 && !strings.HasSuffix(answer.Error.Message, "no API server answers")
			if err != nil || answer.Changed || unexplained || slices.ContainsFunc(answer.Findings, isError) {
				t.Errorf("on %s: %s", n.Name, result)
				return
			}
			seen["calls"]++
			for _, f := range answer.Findings {
				seen[f.Code]++
			}
		}
	}
	t.Logf("on %s: %v", n.Name, seen)
}
