package diagnosis

import (
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// StartUpBy is how long a kubelet must keep running to count as started, if LastStartUp does not show that it has
// finished starting.
const StartUpBy = 15 * time.Second

const (
	// A file that was written up to startSlack after a process started still counts as loaded. A kubelet reads no files
	// that early, and process start times are no more precise than this.
	startSlack = 100 * time.Millisecond
	// slowStartUpBy is how long a kubelet may take to finish starting, for example on a slow or busy disk.
	slowStartUpBy = 3 * time.Minute
	// LastStartUp must be more than clockSlack after a kubelet's start to count for that kubelet. Otherwise it may come
	// from the previous kubelet, because neither timestamp is exact.
	clockSlack = 30 * time.Millisecond
	// If a change is older than proofLapse, a restarted kubelet's failure is no longer blamed on it. See CheckPending.
	proofLapse = 24 * time.Hour
	// A kubelet has at least firstReportBy after its start to renew its Lease, and longer while MayBeStarting is true.
	// After that, it counts as Silent.
	firstReportBy = 20 * time.Second
	// A kubelet that has waited longer than joinBy for its first certificate counts as stuck, and no longer as
	// joining.
	joinBy = 5 * time.Minute
)

// HasKubelet reports whether a kubelet is running here or could be started. It is false for a mounted disk.
func (f *Facts) HasKubelet() bool { return f.Unit != nil || f.Kubelet.Process != nil }

// Stopped reports whether the kubelet is down and systemd will not start it by itself.
func (f *Facts) Stopped() bool {
	return f.Unit != nil && (f.Unit.State == systemd.Stopped || f.Unit.State == systemd.Failed)
}

// StartedUp reports whether a kubelet that was started at startedAt has finished starting.
func StartedUp(startedAt, lastStartUp, now time.Time) bool {
	return seenToStartUp(startedAt, lastStartUp, now) || now.Sub(startedAt) > StartUpBy
}

// MayBeStarting reports whether a kubelet that was started at startedAt may still be starting. A slow start must not
// count as a failure. It is not the opposite of StartedUp: between StartUpBy and slowStartUpBy, both are true unless
// lastStartUp shows that this kubelet has finished starting.
func MayBeStarting(startedAt, lastStartUp, now time.Time) bool {
	return !seenToStartUp(startedAt, lastStartUp, now) && now.Sub(startedAt) < slowStartUpBy
}

func seenToStartUp(startedAt, lastStartUp, now time.Time) bool {
	return lastStartUp.After(startedAt.Add(clockSlack)) && !lastStartUp.After(now)
}

// Up reports whether a kubelet is running and has finished starting. Such a kubelet runs its static pods even if its
// credential does not work.
func (f *Facts) Up() bool {
	process := f.Kubelet.Process
	return process != nil && StartedUp(process.StartedAt, f.LastStartUp, f.Now)
}

// Alive reports whether the running kubelet has finished starting, and has recently renewed its Lease.
func (f *Facts) Alive() bool {
	heartbeat := f.Server.Heartbeat
	return f.Up() && !f.startUpUnfinished() && heartbeat != nil && heartbeat.Fresh(f.Now) && heartbeat.At.After(f.Kubelet.Process.StartedAt)
}

// startUpUnfinished reports whether the running kubelet is still expected to signal the end of its startup (see
// survey.LastStartUp). The signal is expected only if an earlier kubelet on this node gave it, and only within
// slowStartUpBy. The Lease is not enough: a slow kubelet may acquire it long after its start, and still exit afterward.
func (f *Facts) startUpUnfinished() bool {
	signIsExpected := !f.LastStartUp.IsZero() && !f.LastStartUp.After(f.Now)
	return signIsExpected && MayBeStarting(f.Kubelet.Process.StartedAt, f.LastStartUp, f.Now)
}

// NodeMissing reports whether the cluster has no Node for this machine. The kubelet would register the Node at its
// next start with a working credential.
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

// YetToReport reports whether a kubelet with usable files has not been seen to work yet, but started too recently to
// count as Silent.
func (f *Facts) YetToReport() bool {
	return f.Server.Heartbeat != nil && f.Kubelet.Process != nil && !f.Alive() && !f.Silent() && f.Fault() == nil
}

// MayRetry reports whether the kubelet is not reporting although nothing else is wrong. That is normal just after an
// API server outage, until the kubelet retries.
func (f *Facts) MayRetry() bool { return f.Silent() && !f.NodeMissing() && f.NoReasonToRestart() }

// Starting reports whether systemd is starting a kubelet whose files are usable, or has just restarted it after an
// exit. A single observation cannot distinguish this from a crash loop.
func (f *Facts) Starting() bool {
	if f.Unit == nil || f.Up() || f.Fault() != nil {
		return false
	}
	// systemd reports the unit as running for a moment before the kubelet starts, and for a moment after it exits.
	return f.Unit.State == systemd.Restarting || f.Unit.State == systemd.Running && (f.Unit.Restarts > 0 || f.Kubelet.Process == nil)
}

// Exits reports whether the kubelet has exited although its files are usable.
func (f *Facts) Exits() bool {
	return f.Unit != nil && (f.Unit.Exited || f.Unit.State == systemd.Failed) && f.Fault() == nil
}

// Works reports whether the kubelet was seen to be a working member of its cluster. On an etcd host, it reports
// whether etcd was seen serving.
func (f *Facts) Works() bool {
	if f.EtcdHost != nil {
		return f.etcdWorks()
	}
	return f.Node != nil && f.Alive() && !f.NodeMissing() && f.NameTaken() == nil
}

// StoppedOnPurpose reports whether somebody has stopped the kubelet, or never started it.
func (f *Facts) StoppedOnPurpose() bool { return f.Unit != nil && f.Unit.State == systemd.Stopped }

// FirstBootstrap reports whether the kubelet has never had a certificate, and will request its first one by itself, as
// during "kubeadm join".
func (f *Facts) FirstBootstrap() bool {
	kubeconfig := &f.Node.Kubeconfig
	return (!kubeconfig.File.Exists() || kubeconfig.WrittenByKubelet()) && !f.Node.Store.CurrentFile.Exists() &&
		len(f.Node.Credentials()) == 0 && f.NextStart().Bootstraps() && f.CanBootstrap()
}

// NoReasonToRestart reports whether the kubelet is running under systemd with usable files, and no change to its
// credential or API server address needs a restart now. It ignores ChangedInputs, and a postponed restart that is not
// due yet.
func (f *Facts) NoReasonToRestart() bool {
	return f.Unit != nil && f.Kubelet.Process != nil && f.Fault() == nil && f.ChangedSinceStart() == "" && !f.CheckPending() && !f.Node.Moved
}

// ChangedSinceStart returns the path of a credential file that someone other than the kubelet changed after the
// running kubelet read it, or "". If this tool changed the kubeconfig and postponed the restart, the kubeconfig counts
// only once that restart is due.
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

// ServingReplaced reports whether someone has written the serving certificate since the kubelet read or created it.
func (f *Facts) ServingReplaced() bool {
	serving := f.Node.Serving
	return serving.Source != ondisk.Requested && f.Up() && f.sinceStart(serving.WrittenAt) && serving.WrittenAt.After(f.LastStartUp)
}

// sinceStart reports whether a file was written after the running kubelet read it. It ignores times in the future,
// because such a file would still look new after every restart.
func (f *Facts) sinceStart(written time.Time) bool {
	process := f.Kubelet.Process
	return process != nil && written.After(InputsReadAt(process)) && !written.After(f.Now)
}

// RestartPending reports whether an earlier run changed files and ended before it restarted the kubelet.
func (f *Facts) RestartPending() bool {
	pending, process := f.Ledger.Pending, f.Kubelet.Process
	return f.CheckPending() && !pending.Restarted && (process == nil || process.StartedAt.Before(f.pendingSince()))
}

// CheckPending reports whether an earlier run changed files and ended before it saw the kubelet work.
//
// It is false if the change is older than proofLapse, the kubelet has been restarted since the change, and the kubelet
// is not Alive. Such an old change is unlikely to be the reason why the kubelet does not work now.
func (f *Facts) CheckPending() bool {
	pending, process := f.Ledger.Pending, f.Kubelet.Process
	if pending.IsZero() || !f.HasKubelet() {
		return false
	}
	since := f.pendingSince()
	// If the clock is adjusted, process.StartedAt and pendingSince move with it. Unit.StartedAt does not, so it is
	// compared with the unadjusted pending.Since.
	startedSince := pending.Restarted || process != nil && process.StartedAt.After(since) || f.Unit != nil && f.Unit.StartedAt.After(pending.Since)
	return !startedSince || f.Now.Sub(since).Abs() < proofLapse || f.Alive()
}

func (f *Facts) pendingSince() time.Time { return f.Ledger.PendingSince(ledger.Kubelet, f.Boot) }

// InUse returns the credential that the running kubelet presents, or nil if none runs or it cannot be determined.
func (f *Facts) InUse() *ondisk.Credential {
	own, stored := &f.Node.Kubeconfig.Credential, &f.Node.Store.Current
	unloaded := f.ChangedSinceStart()
	switch {
	// No kubelet is running, or it may still be using a certificate that is no longer on disk.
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

// AwaitsFirstRotation reports whether a kubelet has just started with an embedded certificate, as during "kubeadm
// init", and is still waiting for the replacement that it requests immediately.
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

// Reverted reports whether this tool's last edit of the kubeconfig was reverted by a person, another tool or the
// "rollback" command, and the result works. It is false if a run undid its own edit because the kubelet failed.
func (f *Facts) Reverted() bool {
	replaced, own := f.Ledger.Replaced, &f.Node.Kubeconfig
	_, undoneByUs := f.Ledger.Undone[own.File.Path]
	if undoneByUs || own.Form == ondisk.Pointer && f.Kubelet.Rotation || f.Fault() != nil {
		return false
	}
	return replaced.Pointed && f.Kubelet.Rotation || replaced.Fingerprint == own.Credential.Pair.Fingerprint() && !f.Kubelet.Rotation
}
