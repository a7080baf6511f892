//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestPreStartAfterExpiry(t *testing.T) {
	for name, form := range map[string]lab.Form{"rotation-on": lab.Pointer, "rotation-off": lab.Embedded} {
		t.Run(name, func(t *testing.T) {
			n := lab.Shared(t).Worker(t)
			installPreStartHook(n)
			n.PowerOff()
			n.WriteBootstrap(lab.Token)
			n.SetRotation(form == lab.Pointer)
			expired := n.Mint(-400*lab.Day, lab.Year)
			n.Store(expired)
			n.Embed(expired)

			n.PowerOn()
			n.WaitReady()
			// The kubelet can bootstrap unaided, so the log has to show who did.
			toolJournal(n, "kubelet").WantOutput("Getting a certificate from " + lab.BootstrapConf)
			n.WantSound(form)
		})
	}
}

func TestPreStartNeverBlocksTheKubelet(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	installPreStartHook(n)
	for _, hook := range []struct{ name, script, logged string }{
		{"missing", "", "No such file"},
		{"failing", "echo hook fails; exit 1", "hook fails"},
		{"crashing", "echo hook crashes; kill -SEGV $$", "hook crashes"},
		{"hanging", "echo hook hangs; trap '' TERM; sleep 600", "hook hangs"},
	} {
		t.Log("with a hook that is", hook.name)
		n.Remove(lab.Binary)
		if hook.script != "" {
			n.Write(lab.Binary, []byte("#!/bin/sh\n"+hook.script+"\n"), 0o755)
		}
		restartAndHear(n)
		toolJournal(n, "kubelet").WantOutput(hook.logged)
	}
}

func TestPreStartAndManualRun(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	makeOldEmbedded(n)
	installPreStartHook(n)

	// The run holds the lock while its restart waits for the hook.
	n.Finalize("run").WantExit(0).WantOutput("Restarting the kubelet", "Proven")
	toolJournal(n, "kubelet").WantOutput("[kubelet-finalize] Nothing to do")
	n.WantSound(lab.Pointer)

	// The same with a hook that has work of its own, and so wants the lock.
	n.Embed(n.Mint(-lab.Day, lab.Year))
	n.Remove("/var/lib/kubeadm-finalize/ledger.json")
	before := n.Mark()
	n.Must("flock", "/var/lib/kubeadm-finalize/lock", "systemctl", "restart", "kubelet")
	toolJournal(n, "kubelet").WantOutput("Doing nothing, because")
	insist(t, before.Unchanged())
	lab.Eventually(t, time.Minute, n.Heartbeat)
}
