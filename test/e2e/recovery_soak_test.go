//go:build soak

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestTwentyWorkersComeBack lets the workers' certificates really expire while they are off. The
// signer of 1.17 counts its five minutes of backdating in the duration.
func TestTwentyWorkersComeBack(t *testing.T) {
	for _, options := range []lab.Options{{Version: "1.34.3", Signing: 4 * time.Minute}, {Version: "1.17.5", Signing: 9 * time.Minute}} {
		t.Run(options.Version, func(t *testing.T) {
			c := lab.Private(t, options)
			cp, workers := c.ControlPlane(t), c.Workers(t, 20)
			cp.Finalize("install").WantExit(0)
			manageRecovery(c, "enable").WantExit(0)
			for _, n := range workers {
				protectAndEnrol(n)
			}
			runUnattended(cp, "0").WantOutput("Workers that hold a token: 20 of 20")
			c.Kubectl("-n", "kube-system", "delete", "secret", "bootstrap-token-"+lab.Token[:6])

			for _, off := range [][]*lab.Node{workers, append(slices.Clone(workers), cp)} {
				var lastExpiry time.Time
				for _, n := range workers {
					n.PowerOff()
					lastExpiry = slices.MaxFunc([]time.Time{lastExpiry, n.Stored().NotAfter}, time.Time.Compare)
				}
				c.Kubectl("delete", "csr", "--all")
				if slices.Contains(off, cp) {
					// kubeadm has made these for a year, whatever the signing duration.
					cp.PowerOff()
					endControlPlane(cp, time.Now().Add(-lab.Day))
					cp.Store(cp.Mint(-lab.Year-lab.Day, lab.Year))
				}
				if left := time.Until(lastExpiry); left > options.Signing {
					t.Fatalf("a worker's certificate lasts another %s", left)
				}
				time.Sleep(time.Until(lastExpiry) + 2*time.Second)

				on := time.Now()
				lab.PowerOn(off)
				wantHeardSince(c, off, on)
				t.Logf("%d nodes were back after %s", len(off), time.Since(on).Round(time.Second))
				wantOneRecoveryEach(c, workers)
			}
		})
	}
}

func wantHeardSince(c *lab.Cluster, nodes []*lab.Node, since time.Time) {
	lab.Eventually(nodes[0].T(), 10*time.Minute, func() error {
		time.Sleep(2 * time.Second)
		leases := c.TryKubectl("-n", "kube-node-lease", "get", "leases", "--request-timeout=20s", "-o", `jsonpath={range .items[*]}{.metadata.name}={.spec.renewTime} {end}`)
		var heard int
		for lease := range strings.FieldsSeq(leases.Stdout) {
			name, text, _ := strings.Cut(lease, "=")
			renewed, _ := time.Parse(time.RFC3339, text)
			if renewed.After(since) && slices.ContainsFunc(nodes, func(n *lab.Node) bool { return n.Name == name }) {
				heard++
			}
		}
		if heard < len(nodes) {
			return fmt.Errorf("%d of %d nodes are back: %v", heard, len(nodes), leases)
		}
		return nil
	})
}

// wantOneRecoveryEach allows for the kubelets' own rotations, which begin a minute after each is back.
func wantOneRecoveryEach(c *lab.Cluster, workers []*lab.Node) {
	all := c.CSRs()
	for _, n := range workers {
		own := slices.DeleteFunc(slices.Clone(all), func(csr lab.CSR) bool { return csr.Subject != n.User() })
		byUs := func(csr lab.CSR) bool { return strings.HasPrefix(csr.Name, "kubeadm-finalize-") }
		if len(own) == 0 || !byUs(own[0]) || !own[0].Issued || own[0].Requester != n.User() || slices.ContainsFunc(own[1:], byUs) {
			n.T().Errorf("the CSRs of %s are %+v", n.Name, own)
		}
	}
}

func TestAKillAtEachStepOfAReplacementLeavesAToken(t *testing.T) {
	c := lab.Private(t, lab.Options{})
	n, cp := c.Worker(t), c.ControlPlane(t)
	atstep, cutoff := c.Program("atstep"), c.Program("cutoff")
	manageRecovery(c, "enable").WantExit(0)
	protectAndEnrol(n)
	manageRecovery(c, "sync").WantExit(0)

	lifetime := 100 * lab.Day
	makeOld := func() {
		lifetime += lab.Day
		c.Kubectl("annotate", "--overwrite", "clusterrole", recoveringGroup, recoveryNotes+"lifetime="+lifetime.String())
	}
	works := func() { t.Helper(); insist(t, tokenOn(n).works()) }
	sync := func() { manageRecovery(c, "sync").WantExit(0); works() }
	take := func() { n.Finalize("run").WantExit(0); works() }
	// finish has both sides go on after a kill, and wants one new token in the end.
	finish := func(old heldToken) {
		t.Helper()
		works()
		sync()
		take()
		sync()
		if tokenOn(n).id() == old.id() || old.works() == nil {
			t.Fatalf("token %s is not replaced", old.id())
		}
		if left := recoveryObjects(c); len(left) != 10 { // two shared, two of the policy, three of the token, and three annotations
			t.Fatalf("the cluster holds %q", left)
		}
	}
	cutSync := func(write int) (killed bool) {
		result := cp.Exec(cutoff, strconv.Itoa(write), "/etc/kubernetes/admin.conf", lab.Binary, "cluster", "recovery", "sync")
		if t.Log(result); result.Exit != 137 {
			result.WantExit(0)
		}
		if write > 1 { // after the first kill, the next sync waits for the Lease to run out
			c.Kubectl("-n", "kube-system", "delete", "lease", "kubeadm-finalize-recovery", "--ignore-not-found")
		}
		return result.Exit == 137
	}

	for _, side := range []struct {
		name  string
		least int
		kill  func(step int) (killed bool)
	}{
		{"the offer", 7, cutSync},
		{"the worker", 2, func(step int) bool {
			sync()
			return strings.Contains(n.Exec(atstep, strconv.Itoa(step), "kill -KILL $PID", lab.Binary, "run").Stderr, "atstep: holding")
		}},
		{"the retirement", 6, func(step int) bool {
			sync()
			take()
			return cutSync(step)
		}},
	} {
		kills := 0
		for killed := true; killed; {
			old := tokenOn(n)
			makeOld()
			if killed = side.kill(kills + 1); killed {
				kills++
			}
			finish(old)
		}
		if t.Logf("%s: %d kills", side.name, kills); kills < side.least {
			t.Errorf("want at least %d", side.least)
		}
	}
	tokenOn(n).wantSecret()
	bootExpired(n)
	n.WaitReady()
}

// TestRecoveryBehindAProxyPod also has rotation off, and has the hook, the timer and a run by hand each use the token.
func TestRecoveryBehindAProxyPod(t *testing.T) {
	c := lab.Private(t, lab.Options{})
	n := c.Worker(t)
	addProxyPod(n)
	naming("127.0.0.1:6443")(n)
	n.SetRotation(false)
	n.Embed(n.Mint(-lab.Day, lab.Year))
	restartAndHear(n)
	manageRecovery(c, "enable").WantExit(0)
	protectAndEnrol(n)

	for _, comeBack := range []func(){
		func() { toolJournal(n, "kubelet").WantOutput("from the recovery token") },
		func() { runUnattended(n, "0").WantOutput("from the recovery token", "Proven") },
		func() { n.Finalize("run").WantExit(0).WantOutput("from the recovery token", "Proven") },
	} {
		n.PowerOff()
		n.Remove(lab.CertDir + "/kubelet-client*")
		n.Embed(n.Mint(-lab.Day-lab.Year, lab.Year))
		n.PowerOn()
		n.WaitKubeletSettled()
		if n.Exec("test", "-e", unitFolder+"kubelet.service.d/20-kubeadm-finalize.conf").Exit == 0 {
			n.WaitReady()
		}
		comeBack()
		n.WantSound(lab.Embedded)
		if !strings.Contains(string(n.Read(lab.KubeletConf)), "https://127.0.0.1:6443") {
			t.Fatal("kubelet.conf has lost the proxy's address")
		}
		n.Remove(unitFolder + "kubelet.service.d/20-kubeadm-finalize.conf")
	}
}

// TestTheAnsiblePlayRecoversManyWorkers runs Ansible on this machine. Its connection is a stand-in for ssh that enters a lab node.
func TestTheAnsiblePlayRecoversManyWorkers(t *testing.T) {
	c := lab.Private(t, lab.Options{})
	workers := c.Workers(t, 4)
	expired, healthy, broken := workers[:2], workers[2], workers[3]
	for _, n := range append(slices.Clone(expired), broken) {
		bootExpired(n)
	}
	broken.Write(lab.KubeletConfig, []byte("{"), 0o644)
	untouched := healthy.Mark()
	tokens := func() string { return c.Kubectl("-n", "kube-system", "get", "secrets", "-o", "name") }
	before := tokens()

	play := c.Ansible("scripts/hooks/examples/ansible-recover.yaml", "[control_plane]\ncp\n[workers]\nw[1:4]\n", "-vvv").WantExit(2)
	for _, n := range expired {
		n.WantSound(lab.Pointer)
	}
	insist(t, untouched.Untouched())
	play.WantOutput("fatal: ["+broken.Name+"]", lab.KubeletConfig)
	if strings.Count(play.Stdout, "failed=1") != 1 || tokens() != before {
		t.Errorf("want one failure, and no token left in %s: %v", tokens(), play)
	}
	requester := expired[0].CSRs()[0].Requester
	if id := strings.TrimPrefix(requester, "system:bootstrap:"); id == lab.Token[:6] || requester != expired[1].CSRs()[0].Requester || strings.Contains(play.Output(), id+".") {
		t.Errorf("want one new token for both, which is not shown, and not %s: %v", requester, play)
	}
}
