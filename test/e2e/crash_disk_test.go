//go:build soak

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestUnwritableFolder makes each directory that a repair writes to fail in turn.
func TestUnwritableFolder(t *testing.T) {
	var cases lab.Subtests
	for _, dir := range []string{ownStateDir, nodeKeyDir, lab.CertDir, "/etc/kubernetes"} {
		for _, fault := range []struct{ name, cause, cure, says string }{
			{"full", "cat /dev/zero >%s/filler || true", "rm %s/filler", "no space left"},
			{"read-only", "mount -o remount,bind,ro %s", "mount -o remount,bind,rw %s", "read-only"},
		} {
			cases.Add(filepath.Base(filepath.Dir(dir))+"-"+filepath.Base(dir)+"/"+fault.name, func(t *testing.T, n *lab.Node) {
				renewIntoStore.damage(n)
				moveToSmallDisk(n, dir)
				n.Shell(fmt.Sprintf(fault.cause, dir)).WantExit(0)
				before, restarts := n.Mark(), countRestarts(n)
				for range 3 {
					n.Finalize("run").WantExit(1).WantOutput(dir, fault.says)
				}
				failOn(t, before.Unchanged())

				n.Shell(fmt.Sprintf(fault.cure, dir)).WantExit(0)
				n.Finalize("run").WantExit(0)
				restarts.want(1)
				wantToolCSRs(n, 1)
				n.WantSound(lab.Pointer)
			})
		}
	}
	cases.Run(lab.Shared(t).Workers(t, 3)...)
}

// TestDiskFillsDuringRun gives the tool's own directory one more page each time, so that each write is once the first to fail.
func TestDiskFillsDuringRun(t *testing.T) {
	lab.Shared(t).Worker(t).Subtest("state", func(t *testing.T, n *lab.Node) {
		renewIntoStore.damage(n)
		moveToSmallDisk(n, ownStateDir)
		n.Exec("cp", "/dev/zero", ownStateDir+"/filler").WantExit(1)
		before, restarts := n.Mark(), countRestarts(n)
		for pages := 0; n.Finalize("run").Exit != 0; pages++ {
			failOn(t, before.Unchanged())
			if pages == 20 {
				t.Fatal("the run still fails")
			}
			n.Must("truncate", "-s", "-4096", ownStateDir+"/filler")
		}
		// There was just enough room for the repair, and perhaps none for the records after it.
		wantAtRest(n)
		restarts.want(1)
		wantToolCSRs(n, 1)
		n.WantSound(lab.Pointer)
	})
}

func moveToSmallDisk(n *lab.Node, dir string) {
	n.T().Helper()
	n.Shell(fmt.Sprintf("mkdir -p %[1]s; cd %[1]s; mount -t tmpfs -o size=256k,mode=700 small %[1]s; cp -a . %[1]s", dir)).WantExit(0)
	n.T().Cleanup(func() { n.Must("umount", "--lazy", dir) })
}
