//go:build soak

package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// renewalInTurn does not match a turn that only restarts a pod, such as one that holds an admin.conf from before a
// renewal with kubeadm.
var renewalInTurn = regexp.MustCompile(`Wrote (?s:.*?)Released the Lease`)

// TestControlPlanesRenewInTurns runs nothing of ours by hand but "install". Time is short in it: the
// certificates last seven minutes, and a drop-in has the timer fire every half minute.
func TestControlPlanesRenewInTurns(t *testing.T) {
	const period, rounds = 7 * time.Minute, 3
	s := newStacked(t)
	stored := s.Kubectl("-n", "kube-system", "get", "configmap", "kubeadm-config", "-o", "yaml")
	s.cps[0].ExecWithInput(strings.Replace(stored, "certificateValidityPeriod: 8760h0m0s", "certificateValidityPeriod: "+period.String(), 1),
		"kubectl", "--kubeconfig", "/etc/kubernetes/admin.conf", "replace", "-f", "-").WantExit(0)
	// Kubernetes' manual: renew, then move the manifests away for 20 seconds. Each node waits for the one before.
	s.whileWriting("kubeadm certs renew all, with the documented restarts", func() {
		for _, cp := range s.cps {
			cp.Shell(`kubeadm certs renew all; cd /etc/kubernetes; mkdir away; mv manifests/*.yaml away; sleep 20; mv away/* manifests`).WantExit(0)
			lab.Eventually(t, 3*time.Minute, func() error { return s.serving(cp) })
		}
	})
	// From here on they fall due together, which is the hardest case for the turns.
	for _, cp := range s.cps {
		cp.Must("kubeadm", "certs", "renew", "all")
	}
	for _, cp := range s.cps {
		cp.Must("pkill", "-x", "kube-controller|kube-scheduler")
	}
	time.Sleep(45 * time.Second)

	var before []map[string]string
	for _, cp := range s.cps {
		if left := time.Until(servedEnd(cp, "6443")); left > period {
			t.Fatalf("the certificate of %s lasts %s", cp.Name, left)
		}
		before = append(before, staticPods(cp))
	}
	traffic := s.StartTraffic()
	s.whileWriting("the timers", func() {
		for _, cp := range s.cps {
			cp.Write(unitFolder+healingTimer+".d/often.conf", []byte("[Timer]\nOnCalendar=\nOnCalendar=*:*:0/30\nRandomizedDelaySec=0\nAccuracySec=1s\n"), 0o644)
			cp.Finalize("install").WantExit(0)
		}
		// Each is looked at just after its own last round: by the time that the third is through, the first is due again.
		done := map[*lab.Node]bool{}
		lab.Eventually(t, (rounds+1)*period, func() (waiting error) {
			time.Sleep(10 * time.Second)
			for i, cp := range s.cps {
				if log := toolJournal(cp, healingService); len(renewalInTurn.FindAllString(log.Stdout, -1)) < rounds {
					waiting = fmt.Errorf("%s has not renewed %d times: %v", cp.Name, rounds, log)
				} else if !done[cp] {
					done[cp] = true
					wantRestarted(cp, before[i], "kube-controller", "kube-scheduler")
					if left := time.Until(servedEnd(cp, "6443")); left > period || left < period/2 {
						t.Errorf("the certificate of %s lasts %s", cp.Name, left)
					}
				}
			}
			return waiting
		})
	}).wantNoFailure(t)

	traffic.WantNoLoss("renewals by the timers")
	wantOneRenewalAtATime(t, s.cps, rounds)
}

// wantOneRenewalAtATime takes a renewal to last from its first write to its last proof, as journald has timed them.
func wantOneRenewalAtATime(t *testing.T, cps []*lab.Node, rounds int) {
	type renewal struct {
		node       string
		start, end float64
	}
	var all []renewal
	pattern := regexp.MustCompile(`(?m)^([0-9.]+) .*Wrote (?s:.*?)^([0-9.]+) .*Proven: kube-scheduler`)
	// Other lines may have the word too, because a finding can quote a pod's log.
	ownError := regexp.MustCompile(`kubeadm-finalize\[[0-9]+\]: error\b`)
	for _, cp := range cps {
		log := cp.Must("journalctl", "-b", "-o", "short-unix", "-u", healingService)
		found := pattern.FindAllStringSubmatch(log, -1)
		if len(found) < rounds || strings.Contains(log, "without the Lease") || ownError.MatchString(log) {
			t.Errorf("want %d renewals in turn on %s, and no error:\n%s", rounds, cp.Name, log)
		}
		for _, match := range found {
			start, _ := strconv.ParseFloat(match[1], 64)
			end, _ := strconv.ParseFloat(match[2], 64)
			all = append(all, renewal{cp.Name, start, end})
		}
	}
	slices.SortFunc(all, func(a, b renewal) int { return cmp.Compare(a.start, b.start) })
	for i, r := range all {
		t.Logf("%s renewed from %.1f s to %.1f s", r.node, r.start-all[0].start, r.end-all[0].start)
		if i > 0 && r.start < all[i-1].end {
			t.Errorf("that overlaps with %s", all[i-1].node)
		}
	}
}

func TestAKillAfterEachWriteLeavesTheOthersServing(t *testing.T) {
	s := newStacked(t)
	victim, atstep := s.cps[2], s.Program("atstep")
	onDisk := func() lab.Files { return victim.Snapshot("/etc/kubernetes") }
	certificates := func(paths []string) []string {
		return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasSuffix(path, ".crt") && !strings.HasSuffix(path, ".conf") })
	}
	makeDue(victim)
	victim.Must("cp", "-a", "/etc/kubernetes", "/root/due")
	var kills, finished int
	s.whileWriting("the kills", func() {
		for step := 1; ; step++ {
			due := onDisk()
			result := victim.Exec(atstep, strconv.Itoa(step), "kill -KILL $PID", lab.Binary, "run", "--renew-control-plane")
			if !strings.Contains(result.Stderr, "atstep: holding") {
				result.WantExit(0)
				return
			}
			kills++
			if changed := certificates(due.Changes(onDisk())); len(changed) > 0 {
				if holder := turnHolder(s.Cluster); holder != victim.Name && !strings.Contains(result.Stdout, "Proven: kube-scheduler") {
					t.Fatalf("after step %d %v have changed, and the turn is %q's", step, changed, holder)
				}
				victim.Exec(lab.Binary, "run", "--renew-control-plane").WantExit(0)
				wantRenewed(victim)
				if holder := turnHolder(s.Cluster); holder != "" {
					t.Fatalf("after step %d and another run the turn is %q's", step, holder)
				}
				finished++
				// A new kubelet forgets how often the two pods have ended, and so starts them without a pause.
				restartAndHear(victim)
			}
			// Every round starts from the same files, so that its steps are the same.
			victim.Shell(`rm -rf /var/lib/kubeadm-finalize /var/lib/kubelet/kubeadm-finalize* /etc/kubernetes/manifests/.kubeadm-finalize
				find /etc/kubernetes -name '.*' -type f -delete; cd /root/due
				for file in $(find . -name '*.crt' -o -name '*.conf' ! -name kubelet.conf); do
					cmp -s $file /etc/kubernetes/$file || { cp -a $file /etc/kubernetes/$file.new; mv /etc/kubernetes/$file{.new,}; }
				done`).WantExit(0)
		}
	}).wantNoFailure(t)
	t.Logf("%d kills, %d of them after a certificate had changed", kills, finished)
	if finished < len(leafCAs)+len(kubeconfigsOf(victim)) {
		t.Error("that is fewer than there are certificates")
	}
}

func TestANodeThatIsSwitchedOffInItsTurn(t *testing.T) {
	s := newStacked(t)
	first, others, victim := s.cps[0], s.cps[:2], s.cps[2]
	for _, cp := range s.cps {
		makeDue(cp)
	}
	renew := func(cp *lab.Node, flags ...string) lab.Result {
		return cp.Finalize(append([]string{"run", "--renew-control-plane"}, flags...)...)
	}
	unchanged := first.Snapshot("/etc/kubernetes")

	t.Log("a sick etcd member keeps the others from renewing")
	victim.Must("pkill", "-STOP", "-x", "etcd")
	renew(first, "--timeout=60s").WantExit(1).WantOutput(`"cp3" is not`)
	victim.Must("pkill", "-CONT", "-x", "etcd")
	lab.Eventually(t, 2*time.Minute, func() error { return s.serving(s.cps...) })

	t.Log("the others wait for the node, and then halt")
	signalAt(victim, "backups/", "KILL", "run", "--renew-control-plane", "--timeout=40s").WantExit(128 + 9)
	victim.PowerOff()
	lab.Eventually(t, time.Minute, func() error { return s.serving(others...) })
	renew(first).WantExit(1).WantOutput(`node "cp3" is taking its turn`, `node "cp3" has not finished`)
	if touched := unchanged.Touched(first.Snapshot("/etc/kubernetes")); len(touched) > 0 {
		t.Errorf("a halted node has written %v", touched)
	}
	failOn(t, s.serving(others...))
	direct := []string{"--server=https://" + labServer}
	if findings := readFleetStatus(first, direct...).Findings; !slices.Contains(findings.codes(), "ControlPlaneHalted") {
		t.Fatalf("the cluster's findings are %+v", findings)
	}

	t.Log("in its last seven days a node goes on")
	endControlPlane(s.cps[1], time.Now().Add(6*lab.Day))
	renew(s.cps[1]).WantExit(0).WantOutput("without the Lease", "about to expire")
	failOn(t, s.serving(others...))

	t.Log("the printed step ends the halt")
	victim.PowerOn()
	lab.Eventually(t, 3*time.Minute, func() error { return s.serving(victim) })
	followClusterStep("ControlPlaneHalted", clusterStep{reader: first, flags: direct, on: victim})
	renew(first).WantExit(0).WantOutput("acquired the Lease", "Released the Lease")
	for _, cp := range s.cps {
		wantRenewed(cp)
	}
}

func TestAClusterThatWasOffPastExpiryBootsBack(t *testing.T) {
	s := newStacked(t)
	for _, cp := range s.cps {
		cp.Finalize("install").WantExit(0)
	}
	expire := func() {
		for _, n := range append(s.cps, s.worker) {
			n.PowerOff()
		}
		for _, cp := range s.cps {
			endControlPlane(cp, time.Now().Add(-lab.Day))
			cp.Store(cp.Mint(-lab.Day-lab.Year, lab.Year))
		}
	}
	wantBack := func(name string) {
		lab.Eventually(t, 8*time.Minute, func() error {
			time.Sleep(time.Second)
			return s.serving(s.cps...)
		})
		for _, n := range append(s.cps, s.worker) {
			n.WaitReady()
		}
		s.wantScheduling(name)
		for _, cp := range s.cps {
			wantRenewed(cp)
		}
	}

	for i, order := range [][]*lab.Node{{s.worker, s.cps[2], s.cps[0], s.cps[1]}, {s.cps[0], s.cps[1], s.worker, s.cps[2]}} {
		expire()
		for _, n := range order {
			n.PowerOn()
			time.Sleep(15 * time.Second)
		}
		wantBack(fmt.Sprint("boot-", i))
	}

	t.Log("by hand, the first node says what it is waiting for")
	alone := s.cps[1]
	alone.Finalize("uninstall").WantExit(0)
	expire()
	alone.PowerOn()
	alone.Finalize("run", "--renew-control-plane", "--timeout=30s").WantExit(3).WantOutput("Waiting, because etcd has no quorum", "on each of them:")
	for _, n := range []*lab.Node{s.cps[0], s.cps[2], s.worker} {
		n.PowerOn()
	}
	alone.Finalize("run", "--renew-control-plane").WantExit(0)
	wantBack("by-hand")
}
