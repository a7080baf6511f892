//go:build e2e || soak

package e2e

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// repairJob is a repair that takes one CSR and several writes.
type repairJob struct {
	name     string
	rotation bool
	damage   damage
	starts   bool // the kubelet can start before the repair
}

var (
	renewIntoStore = repairJob{"renew-into-store", true, inTurn(noStore, inKubeconfig(dyingPair)), true}
	renewAndRetire = repairJob{"renew-and-retire", false, inTurn(inStore(expiredPair), deadUpdatedLink, inKubeconfig(dyingPair)), true}
	replaceExpired = repairJob{"replace-expired", true, inTurn(inStore(expiredPair), deadUpdatedLink, inFiles(legacyPair, expiredPair)), false}
)

// crashBench breaks off the same repair again and again. The damage is done under a running kubelet,
// which does not notice it, and so cannot mend it first.
type crashBench struct {
	repairJob
	t      *testing.T
	node   *lab.Node
	broken lab.Disk
	rounds int
	tried  map[string]bool // the half-done states that a kubelet has started from
}

func newCrashBench(t *testing.T, n *lab.Node, job repairJob) *crashBench {
	n.SetRotation(job.rotation)
	wantKubeletStarts(n)
	job.damage(n)
	return &crashBench{repairJob: job, t: t, node: n, broken: n.SaveDisk(), tried: map[string]bool{}}
}

// round runs the tool under a command that interrupts it, and has the next run finish the job.
func (b *crashBench) round(interrupter ...string) lab.Result {
	n := b.node
	b.rounds++
	n.RestoreDisk(b.broken)
	before, pid := n.OnDisk("/etc/kubernetes", lab.CertDir), n.KubeletPID()
	result := n.Exec(slices.Concat(interrupter, []string{lab.Binary}, runWithToken)...)
	left, after := n.SaveDisk(), n.OnDisk("/etc/kubernetes", lab.CertDir)
	changes := before.Changes(after)
	b.t.Logf("%v: exit %d, changed %v", interrupter, result.Exit, changes)
	switch result.Exit {
	case 0, 3:
		if len(changes) == 0 {
			b.t.Errorf("nothing has changed after %v", result)
		}
		b.wantNoLitter(after)
	case 1:
		if len(changes) > 0 {
			b.t.Errorf("%v changed, in spite of %v", changes, result)
		}
	default:
		result.WantExit(128 + 9)
	}

	next := n.Exec(slices.Concat([]string{lab.Binary}, runWithToken, []string{"-o", "json"})...)
	if !answerOf(next.WantExit(0)).Verified || n.KubeletPID() == pid {
		b.t.Fatalf("the kubelet is not restarted and proven after %v\nand %v", result, next)
	}
	b.wantFinished()

	if shape := digits.ReplaceAllString(fmt.Sprint(changes), ""); b.starts && !b.tried[shape] {
		b.tried[shape] = true
		n.RestoreDisk(left)
		wantKubeletStarts(n)
		if b.rotation {
			b.awaitOwnRotation()
		}
	}
	return result
}

var digits = regexp.MustCompile(`\d`)

// awaitOwnRotation keeps a kubelet that started from a dying certificate from writing during the next round.
func (b *crashBench) awaitOwnRotation() {
	lab.Eventually(b.t, 2*time.Minute, func() error {
		return b.node.Exec("openssl", "x509", "-checkend", "2592000", "-in", lab.Current).Err()
	})
}

func (b *crashBench) wantFinished() {
	n := b.node
	var cert *x509.Certificate
	if b.rotation {
		cert = n.Stored()
	} else {
		cert = n.Embedded()
	}
	if points := bytes.Contains(n.Read(lab.KubeletConf), []byte(lab.Current)); points != b.rotation || time.Until(cert.NotAfter) < 30*lab.Day {
		b.t.Fatalf("kubelet.conf points at the store: %t; its certificate ends at %v", points, cert.NotAfter)
	}
	b.wantNoLitter(n.OnDisk("/etc/kubernetes", lab.CertDir, ownStateDir, nodeKeyDir))
}

func (b *crashBench) wantNoLitter(files lab.Files) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if strings.Contains(path, "/.") && !strings.HasSuffix(path, ".kubelet-keep") {
			b.t.Errorf("%s was left behind", path)
		}
	}
}

// everyStep runs a command after one change to the file system in each round, until the run has no more.
func (b *crashBench) everyStep(atstep string, stride int, command func(step int) string) {
	for step := stride; ; step += stride {
		if result := b.round(atstep, strconv.Itoa(step), command(step)); !strings.Contains(result.Stderr, "atstep: holding") {
			if result.WantExit(0); step <= 20 {
				b.t.Errorf("fewer than %d steps were seen", step)
			}
			break
		}
	}
	b.finish()
}

// finish requires one CSR for each round, however it was broken off.
func (b *crashBench) finish() {
	wantToolCSRs(b.node, b.rounds)
	b.node.Finalize(runWithToken...).WantExit(0)
	b.node.WantSound(formFor(b.rotation))
}

func killOutright(int) string { return "kill -KILL $PID" }

func intOrTerm(step int) string { return []string{"kill -INT $PID", "kill -TERM $PID"}[step%2] }
