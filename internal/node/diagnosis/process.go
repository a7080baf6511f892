package diagnosis

import (
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// StartUpBy is how long a kubelet must last if it gives no sign of the end of its start-up.
const StartUpBy = 15 * time.Second

const (
	// A kubelet reads no file this soon after it starts, and start times are no more exact.
	startSlack = 100 * time.Millisecond
	// A kubelet that is known not to have got through its start-up is given this long, as on a cold or busy disk.
	slowStartUpBy = 3 * time.Minute
	// A file time this soon after a start may be the previous process's, since neither is exact.
	clockSlack = 30 * time.Millisecond
	// A proof that nobody has come back for within this time says nothing about our change any more.
	proofLapse = 24 * time.Hour
	// A kubelet that has not reported this long after its start is not about to.
	firstReportBy = 20 * time.Second
	// A kubelet that has waited this long for its first certificate is stuck, not joining.
	joinBy = 5 * time.Minute
)

// HasKubelet reports whether a kubelet runs here or could be started, unlike on a mounted disk.
func (f *Facts) HasKubelet() bool { return f.Unit != nil || f.Kubelet.Process != nil }

// Stopped reports whether the kubelet is down and systemd will not start it by itself.
func (f *Facts) Stopped() bool {
	return f.Unit != nil && (f.Unit.State == systemd.Stopped || f.Unit.State == systemd.Failed)
}

// StartedUp reports whether a kubelet that has run since startedAt has got through its start-up.
func StartedUp(startedAt, lastStartUp, now time.Time) bool {
	return seenToStartUp(startedAt, lastStartUp, now) || now.Sub(startedAt) > StartUpBy
}

// MayBeStarting reports whether a kubelet that has run since startedAt may just be slow. Slow is not failed.
func MayBeStarting(startedAt, lastStartUp, now time.Time) bool {
	return !seenToStartUp(startedAt, lastStartUp, now) && now.Sub(startedAt) < slowStartUpBy
}

func seenToStartUp(startedAt, lastStartUp, now time.Time) bool {
	return lastStartUp.After(startedAt.Add(clockSlack)) && !lastStartUp.After(now)
}

// Up reports whether a kubelet runs and has got through its start-up. It then runs its static pods,
// whatever its credential.
func (f *Facts) Up() bool {
	process := f.Kubelet.Process
	return process != nil && StartedUp(process.StartedAt, f.LastStartUp, f.Now)
}

// Alive reports whether the running process is up, and is known to have reported to the API server.
func (f *Facts) Alive() bool {
	heartbeat := f.Server.Heartbeat
	return f.Up() && !f.startUpUnfinished() && heartbeat != nil && heartbeat.Fresh(f.Now) && heartbeat.At.After(f.Kubelet.Process.StartedAt)
}

// startUpUnfinished reports whether the running kubelet has yet to give the sign that ended an earlier start-up.
// A slow kubelet takes its Lease long after its start, and may still exit after that.
func (f *Facts) startUpUnfinished() bool {
	signIsExpected := !f.LastStartUp.IsZero() && !f.LastStartUp.After(f.Now)
	return signIsExpected && MayBeStarting(f.Kubelet.Process.StartedAt, f.LastStartUp, f.Now)
}

// NodeMissing reports whether the cluster has no Node for this machine's kubelet, which would
// register one when it next starts with a credential that works.
func (f *Facts) NodeMissing() bool { return f.HasKubelet() && f.Server.Node.Exists == kube.No }

// Silent reports whether the kubelet should be reporting to the API server, and is not.
func (f *Facts) Silent() bool {
	if f.Server.Heartbeat == nil || f.Alive() {
		return false
	}
	if process := f.Kubelet.Process; process != nil {
		return f.Now.Sub(process.StartedAt) > firstReportBy && !MayBeStarting(process.StartedAt, f.LastStartUp, f.Now)
	}
	return f.Unit != nil && f.Unit.State == systemd.Restarting
}

// YetToReport reports whether a kubelet with sound files has started too recently to be called silent, and has not been seen to work.
func (f *Facts) YetToReport() bool {
	return f.Server.Heartbeat != nil && f.Kubelet.Process != nil && !f.Alive() && !f.Silent() && f.Fault() == nil
}

// MayRetry reports whether a silent kubelet has nothing else wrong with it, as just after an outage of the API server.
func (f *Facts) MayRetry() bool { return f.Silent() && !f.NodeMissing() && f.NoReasonToRestart() }

// Starting reports whether systemd is starting a kubelet whose files are sound, or has just done so after an exit.
// One look cannot tell that from a kubelet that keeps exiting.
func (f *Facts) Starting() bool {
	if f.Unit == nil || f.Up() || f.Fault() != nil {
		return false
	}
	// For a moment before the kubelet runs and after it has exited, systemd calls the unit running.
	return f.Unit.State == systemd.Restarting || f.Unit.State == systemd.Running && (f.Unit.Restarts > 0 || f.Kubelet.Process == nil)
}

// Exits reports whether the kubelet has exited although its files are sound.
func (f *Facts) Exits() bool {
	return f.Unit != nil && (f.Unit.Exited || f.Unit.State == systemd.Failed) && f.Fault() == nil
}

// Works reports whether this machine's kubelet was seen to be a working member of its cluster, or an etcd host's etcd to serve.
func (f *Facts) Works() bool {
	if f.EtcdHost != nil {
		return f.etcdWorks()
	}
	return f.Node != nil && f.Alive() && !f.NodeMissing() && f.NameTaken() == nil
}

// StoppedOnPurpose reports whether somebody has stopped the kubelet, or never started it.
func (f *Facts) StoppedOnPurpose() bool { return f.Unit != nil && f.Unit.State == systemd.Stopped }

// FirstBootstrap reports whether the kubelet has never had a certificate, and gets its first by itself, as under "kubeadm join".
func (f *Facts) FirstBootstrap() bool {
	kubeconfig := &f.Node.Kubeconfig
	return (!kubeconfig.File.Exists() || kubeconfig.WrittenByKubelet()) && !f.Node.Store.CurrentFile.Exists() &&
		len(f.Node.Credentials()) == 0 && f.NextStart().Bootstraps() && f.CanBootstrap()
}

// NoReasonToRestart reports whether the kubelet runs under systemd, with sound files that it has loaded and that are to stay.
func (f *Facts) NoReasonToRestart() bool {
	return f.Unit != nil && f.Kubelet.Process != nil && f.Fault() == nil && f.ChangedSinceStart() == "" && !f.CheckPending() && !f.Node.Moved
}

// ChangedSinceStart returns a file that someone else changed after the running kubelet read it, or "". It also
// returns a kubeconfig that we changed without a restart, once that restart is due.
func (f *Facts) ChangedSinceStart() string {
	if f.Node == nil {
		return ""
	}
	kubeconfig, store := &f.Node.Kubeconfig, &f.Node.Store
	switch {
	case f.Kubelet.Rotation && f.sinceStart(store.ChangedAt) && !store.WrittenByRotation():
		return store.Current.Path
	case f.RestartPostponed():
		if f.ServerNow().After(f.Ledger.Replaced.Postponed.Due) {
			return kubeconfig.Path
		}
	case f.sinceStart(kubeconfig.File.ModTime) && !kubeconfig.WrittenByKubelet():
		return kubeconfig.Path
	}
	return ""
}

// ServingReplaced reports whether someone has written the serving certificate since the kubelet read or made it.
func (f *Facts) ServingReplaced() bool {
	serving := f.Node.Serving
	return serving.Source != ondisk.Requested && f.Up() && f.sinceStart(serving.WrittenAt) && serving.WrittenAt.After(f.LastStartUp)
}

// sinceStart ignores times in the future, which no restart could ever catch up with.
func (f *Facts) sinceStart(written time.Time) bool {
	process := f.Kubelet.Process
	return process != nil && written.After(InputsReadAt(process)) && !written.After(f.Now)
}

// RestartPending reports whether an earlier run changed files and did not get to restart the kubelet.
func (f *Facts) RestartPending() bool {
	pending, process := f.Ledger.Pending, f.Kubelet.Process
	return f.CheckPending() && !pending.Restarted && (process == nil || process.StartedAt.Before(f.pendingSince()))
}

// ProofOwed reports whether an earlier run changed files and did not get to see the kubelet work.
// An old debt to a kubelet that has been started since is ignored unless it can be paid at once:
// whatever keeps that kubelet from working now is not likely to be our change.
func (f *Facts) CheckPending() bool {
	pending, process := f.Ledger.Pending, f.Kubelet.Process
	if pending.IsZero() || !f.HasKubelet() {
		return false
	}
	since := f.pendingSince()
	// The unit's time is as systemd wrote it down, so it goes with the debt's as that was written down.
	startedSince := pending.Restarted || process != nil && process.StartedAt.After(since) || f.Unit != nil && f.Unit.StartedAt.After(pending.Since)
	return !startedSince || f.Now.Sub(since).Abs() < proofLapse || f.Alive()
}

func (f *Facts) pendingSince() time.Time { return f.Ledger.PendingSince(ledger.Kubelet, f.Boot) }

// InUse returns the credential that the running kubelet presents, or nil if none runs or it cannot be determined.
func (f *Facts) InUse() *ondisk.Credential {
	own, stored := &f.Node.Kubeconfig.Credential, &f.Node.Store.Current
	unloaded := f.ChangedSinceStart()
	switch {
	case f.Kubelet.Process == nil || f.RestartPending() || unloaded == stored.Path:
	case f.Kubelet.Rotation && stored.Pair != nil:
		return stored
	case unloaded == "" && own.Pair != nil:
		return own
	}
	return nil
}

// Joining reports whether a kubelet that has just started is asking for its first certificate.
func (f *Facts) Joining() bool {
	return f.justStarted() && !f.Node.Store.CurrentFile.Exists() && len(f.Node.Credentials()) == 0 &&
		f.NextStart().Bootstraps() && f.CanBootstrap()
}

// AwaitsFirstRotation reports whether a kubelet that has just started from an embedded certificate,
// as under "kubeadm init", has yet to receive the one it asks for at once.
func (f *Facts) AwaitsFirstRotation() bool {
	own, store := &f.Node.Kubeconfig, &f.Node.Store
	if !f.Kubelet.Rotation || f.ControlPlane.SignsNothing || !f.justStarted() || own.Form != ondisk.Embedded || !f.Usability(own.Credential.Pair).MayWork() {
		return false
	}
	seeded := store.Current.Pair.Same(own.Credential.Pair) && store.ChangedAt.After(f.Kubelet.Process.StartedAt)
	return seeded || !store.CurrentFile.Exists()
}

func (f *Facts) justStarted() bool {
	return f.Kubelet.Process != nil && f.Now.Sub(f.Kubelet.Process.StartedAt) < joinBy
}

// Reverted reports whether someone else has undone our last edit of the kubeconfig, to something that works.
func (f *Facts) Reverted() bool {
	replaced, own := f.Ledger.Replaced, &f.Node.Kubeconfig
	_, undoneByUs := f.Ledger.Undone[own.File.Path]
	if undoneByUs || own.Form == ondisk.Pointer && f.Kubelet.Rotation || f.Fault() != nil {
		return false
	}
	return replaced.Pointed && f.Kubelet.Rotation || replaced.Fingerprint == own.Credential.Pair.Fingerprint() && !f.Kubelet.Rotation
}
