package ledger

import (
	"maps"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
)

const ledgerPath = Dir + "/ledger.json"

// Kubelet is the kubelet's name as a service.
const Kubelet = "kubelet"

// State records what earlier runs did, and what they left pending. It is the content of ledger.json.
type State struct {
	// Installation identifies the installation that all stored state belongs to.
	Installation Installation `json:"installation,omitzero"`
	// FirstBackup is the lowest backup ID of this installation. Those below are never restored.
	FirstBackup int `json:"firstBackup,omitempty"`
	// Pending is the restart or check that the kubelet still needs.
	Pending Pending `json:"owed,omitzero"`
	// PendingForPods holds the pending restarts and checks of the services other than the kubelet, by service name.
	PendingForPods map[string]Pending `json:"owedToOthers,omitempty"`
	// Clocks holds, for each service, the clock at the time when its latest Pending was recorded. An entry is kept
	// after the Pending is cleared. Removing it would be a separate step, and if a run were killed during that step,
	// nothing would tell the next run to finish it.
	Clocks map[string]Clock `json:"clocks,omitempty"`
	// Unpublished holds what the cluster has not been told yet: the subject of each pending publication, by its name.
	Unpublished map[string]string `json:"unpublished,omitempty"`
	// Turn says that this node may be holding the control plane's Lease. It is written before the Lease is acquired.
	Turn bool `json:"turn,omitempty"`
	// Undone holds the files whose latest change we have undone ourselves, by path.
	Undone map[string]Undone `json:"undone,omitempty"`
	// Issued and Replaced are about the kubelet's client certificate.
	Issued   Issued   `json:"issued,omitzero"`
	Replaced Replaced `json:"replaced,omitzero"`
}

// Pending records that a service must still be restarted, or proven to work. It is written before
// the first edit, so that the next run finishes the job of one that was killed.
type Pending struct {
	Since     time.Time `json:"since"` // by the node's clock
	Restarted bool      `json:"restarted,omitempty"`
	// Deadline is when the restart must stop waiting, because the certificate that the running process
	// still holds is about to expire. It uses the API server's clock, and zero if that is not known.
	Deadline time.Time `json:"deadline,omitzero"`
}

// IsZero reports whether nothing is pending.
func (o Pending) IsZero() bool { return o.Since.IsZero() }

// Clock ties the time of a Pending to the boot. That time can then still be compared with the start of a process after
// the clock has been adjusted, as a time service does soon after a boot.
type Clock struct {
	Since  time.Time `json:"since"` // equals Pending.Since, and so identifies that Pending
	BootID string    `json:"bootID"`
	BootAt time.Time `json:"bootAt"` // by the same clock as Since
}

// Issued is the latest certificate that a run obtained, whether or not it was worth installing.
type Issued struct {
	Fingerprint string    `json:"fingerprint"`
	At          time.Time `json:"at"` // by the API server's clock, if it was known
	NotAfter    time.Time `json:"notAfter"`
}

// Span is how much lifetime the certificate had left when it was issued.
func (i Issued) Span() time.Duration { return i.NotAfter.Sub(i.At) }

// Replaced describes our latest edit of the kubeconfig, so that a later run can detect that the edit was reverted.
type Replaced struct {
	Fingerprint string `json:"fingerprint,omitempty"` // of the certificate that it held before, if it now has another
	Pointed     bool   `json:"pointed,omitempty"`     // we pointed it at kubelet-client-current.pem
	// RolledBack says that the edit was undone by the "rollback" command, and not by another tool.
	RolledBack bool `json:"rolledBack,omitempty"`
	// Postponed is set if we edited the kubeconfig without restarting the kubelet.
	Postponed Postponed `json:"postponed,omitzero"`
}

// Postponed is a restart that the kubelet does not need yet. Its times are by the API server's clock.
type Postponed struct {
	// Kubeconfig is the SHA-256 sum of the file that we wrote, so that a later edit by anybody else can be detected.
	Kubeconfig string `json:"kubeconfig"`
	// Due is when the previously embedded certificate is due for renewal. Deadline is when it is about to expire.
	Due      time.Time `json:"due"`
	Deadline time.Time `json:"deadline"`
}

// Undone counts how often in a row a file's change was undone, because a service failed on it.
type Undone struct {
	Times int       `json:"times"`
	At    time.Time `json:"at"` // the last time, by the node's clock
}

// PendingFor returns a service's pending restart or check, which may be zero.
func (s State) PendingFor(service string) Pending {
	if service == Kubelet {
		return s.Pending
	}
	return s.PendingForPods[service]
}

// PendingSince returns when a service's Pending was recorded, corrected for any adjustment of the clock since then.
func (s State) PendingSince(service string, boot proc.Boot) time.Time {
	since, then := s.PendingFor(service).Since, s.Clocks[service]
	if boot.ID == "" || boot.At.IsZero() || then.BootID != boot.ID || !then.Since.Equal(since) {
		return since
	}
	// A smaller difference is only imprecision in calculating the boot time.
	if step := boot.At.Sub(then.BootAt); step.Abs() > 50*time.Millisecond {
		return since.Add(step)
	}
	return since
}

// AddPending records a new pending restart or check for a service, together with the current clock.
func (s *State) AddPending(service string, pending Pending, boot proc.Boot) {
	s.SetPending(service, pending)
	if !boot.At.IsZero() {
		s.Clocks = with(s.Clocks, service, Clock{Since: pending.Since, BootID: boot.ID, BootAt: boot.At.UTC()})
	}
}

// SetPending replaces a service's pending restart or check. The zero value clears it.
func (s *State) SetPending(service string, pending Pending) {
	if service == Kubelet {
		s.Pending = pending
	} else {
		s.PendingForPods = with(s.PendingForPods, service, pending)
	}
}

// SetUnpublished replaces the subject of a pending publication. "" clears it.
func (s *State) SetUnpublished(name, subject string) {
	s.Unpublished = with(s.Unpublished, name, subject)
}

// SetUndone replaces the count of a file. The zero value clears it.
func (s *State) SetUndone(path string, undone Undone) { s.Undone = with(s.Undone, path, undone) }

// with returns a changed copy, so that a copy of a State never changes along with the original.
func with[T comparable](old map[string]T, key string, value T) map[string]T {
	changed := map[string]T{}
	maps.Copy(changed, old)
	changed[key] = value
	var zero T
	if value == zero {
		delete(changed, key)
	}
	if len(changed) == 0 {
		return nil
	}
	return changed
}

// State reads what earlier runs on this installation have stored. The state of any other installation is ignored.
func (f Ledger) State(present Installation) (State, error) {
	state, _, err := f.stored()
	if err != nil || !state.Installation.isForeignTo(present) {
		return state, err
	}
	state = State{}
	state.FirstBackup, err = f.nextBackupID()
	return state, err
}
