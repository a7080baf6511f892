//go:build soak

package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// unsynced is written just before the power is cut, and never synced. Its loss shows that the cut was a real one.
const unsynced = "/var/tmp/unsynced"

// mostWrites is far more than a repair makes. It ends the search for the last one when RUN picks some subtests.
const mostWrites = 200

// TestVMPowerCut kills QEMU in the middle of a repair, so that the node loses all that its kernel has not written out.
// It does so after every eighth write, or every LAB_STRIDE-th, and last when the run has reported success.
func TestVMPowerCut(t *testing.T) {
	stride := 8
	if text := os.Getenv("LAB_STRIDE"); text != "" {
		var err error
		if stride, err = strconv.Atoi(text); err != nil || stride < 1 {
			t.Fatalf("LAB_STRIDE=%s is not a number above 0", text)
		}
	}
	cluster := lab.Shared(t)
	atstep := cluster.Program("atstep")
	vm := cluster.VM(t)
	for step, finished := stride, false; !finished && !t.Failed() && step <= mostWrites; step += stride {
		t.Run(fmt.Sprint("after-write-", step), func(t *testing.T) {
			finished = cutAndRecover(t, vm.LendTo(t), atstep, step)
			if finished && step <= 20 {
				t.Errorf("fewer than %d writes were seen", step)
			}
		})
	}
}

// cutAndRecover reports whether the run had finished when the power was cut.
func cutAndRecover(t *testing.T, n *lab.Node, atstep string, step int) (finished bool) {
	paths := []string{"/etc/kubernetes", lab.CertDir}
	n.StopKubelet()
	n.Shell("rm -rf " + unsynced + " /var/lib/kubelet/kubeadm-finalize " + ownStateDir).WantExit(0)
	replaceExpired.damage(n)
	n.Embed(expiredPair(n))
	n.Must("sync")
	before := n.Snapshot(paths...)

	finished = runUntilCut(t, n, atstep, step)
	n.PowerOn()
	n.Exec("test", "-s", unsynced).WantExit(1)
	left := n.Snapshot(paths...)
	t.Logf("after the boot these differ: %v", before.Changes(left))
	// Whether old or new, these must be whole.
	n.Stored()
	if config := loadKubeletConf(n); len(config.AuthInfos) == 0 {
		t.Error("kubelet.conf has lost its user")
	}
	if finished {
		n.WantSound(lab.Pointer)
	}

	if answer := answerOf(askTool(n, slowRunWithToken...).WantExit(0)); !finished && !answer.Verified {
		t.Error("the run after the boot exits 0 without proof")
	}
	wantToolCSRs(n, 1)
	for _, path := range slices.Sorted(maps.Keys(n.Snapshot(append(paths, ownStateDir)...))) {
		if strings.Contains(path, "/.") && !strings.HasSuffix(path, ".kubelet-keep") {
			t.Errorf("%s was left behind", path)
		}
	}
	n.WantSound(lab.Pointer)
	return finished
}

// runUntilCut holds the repair after a write, or lets it finish if it makes fewer, and then cuts the power.
func runUntilCut(t *testing.T, n *lab.Node, atstep string, step int) (finished bool) {
	// Syncing another file commits the journal. That is the worst moment: every
	// name that the run has made is on the disk, but only the content that it has synced.
	const hold = "touch /var/tmp/other; sync /var/tmp/other; echo data >" + unsynced + "; sleep infinity"
	ended := make(chan lab.Result, 1)
	go func() {
		ended <- n.Exec(slices.Concat([]string{atstep, strconv.Itoa(step), hold, lab.Binary}, slowRunWithToken)...)
	}()
	lab.Eventually(t, 6*time.Minute, func() error {
		if finished = len(ended) > 0; finished {
			return nil
		}
		time.Sleep(time.Second)
		return n.Exec("test", "-s", unsynced).Err()
	})
	if finished {
		t.Log((<-ended).WantExit(0))
		n.Write(unsynced, []byte("data"), 0o644)
	}
	n.PowerOff()
	if !finished {
		t.Log((<-ended).WantOutput("atstep: holding"))
	}
	return finished
}
