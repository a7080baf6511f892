package ledger

import (
	"maps"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
)

const ledgerPath = Dir + "/ledger.json"

// Kubelet is the kubelet's name as a service.
const Kubelet = "kubelet"

// State is what earlier runs did and left undone. It is the content of ledger.json.
type State struct {
	// Installation is whom all stored state belongs to.
	Installation Installation `json:"installation,omitzero"`
	// FirstBackup is the lowest backup ID of this installation. Those below are never restored.
	FirstBackup int `json:"firstBackup,omitempty"`
	// Pending is the restart or proof that the kubelet still needs.
	Pending Pending `json:"owed,omitzero"`
	// PendingForPods holds the debts to services other than the kubelet, by their names.
	PendingForPods map[string]Pending `json:"owedToOthers,omitempty"`
	// Clocks holds, by service, how the clock stood when its latest debt was noted. An entry outlasts
	// the debt: a run that is killed while it removes one would leave nothing for the next run to finish.
	Clocks map[string]Clock `json:"clocks,omitempty"`
	// Unpublished holds what the cluster has not been told yet: the subject of each pending publication, by its name.
	Unpublished map[string]string `json:"unpublished,omitempty"`
	// Turn says that this node may hold the control plane's turn. It is written before that is taken.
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
	// still holds is about to expire. It is by the API server's clock, and zero if that is not known.
	Deadline time.Time `json:"deadline,omitzero"`
}

// IsZero reports whether nothing is owed.
func (o Pending) IsZero() bool { return o.Since.IsZero() }

// Clock ties a debt's time to the boot, so that it can still be compared with the start
// of a process after the clock has been set, as a time service does soon after a boot.
type Clock struct {
	Since  time.Time `json:"since"` // the debt's, which tells it from any other
	BootID string    `json:"bootID"`
	BootAt time.Time `json:"bootAt"` // by the same clock as Since
}

// Issued is the latest certificate that a run obtained, whether or not it was worth installing.
type Issued struct {
	Fingerprint string    `json:"fingerprint"`
	At          time.Time `json:"at"` // by the API server's clock, if it was known
	NotAfter    time.Time `json:"notAfter"`
}

// Span is how long the certificate had to run when it was issued.
func (i Issued) Span() time.Duration { return i.NotAfter.Sub(i.At) }

// Replaced describes our latest edit of the kubeconfig, by which a reversal is recognised.
type Replaced struct {
	Fingerprint string `json:"fingerprint,omitempty"` // of the certificate that it held before, if it now has another
	Pointed     bool   `json:"pointed,omitempty"`     // we pointed it at the store
	// RolledBack says that it was the "rollback" command that has undone the edit, and no other tool.
	RolledBack bool `json:"rolledBack,omitempty"`
	// Postponed is set if we did that without restarting the kubelet.
	Postponed Postponed `json:"postponed,omitzero"`
}

// Postponed is a restart that the kubelet does not need yet. Its times are by the API server's clock.
type Postponed struct {
	// Kubeconfig is the SHA-256 sum of the file that we wrote, which tells it from anybody's later edit.
	Kubeconfig string `json:"kubeconfig"`
	// Due is when the certificate that the file used to embed is due, and Deadline when it is about to expire.
	Due      time.Time `json:"due"`
	Deadline time.Time `json:"deadline"`
}

// Undone counts how often in a row a file's change was undone, because a service failed on it.
type Undone struct {
	Times int       `json:"times"`
	At    time.Time `json:"at"` // the last time, by the node's clock
}

// PendingFor returns the debt to a service, which may be zero.
func (s State) PendingFor(service string) Pending {
	if service == Kubelet {
		return s.Pending
	}
	return s.PendingForPods[service]
}

// PendingSince returns when the debt to a service was noted, by the clock as it stands now.
func (s State) PendingSince(service string, boot proc.Boot) time.Time {
	since, then := s.PendingFor(service).Since, s.Clocks[service]
	if boot.ID == "" || boot.At.IsZero() || then.BootID != boot.ID || !then.Since.Equal(since) {
		return since
	}
	// Less than this is the error in working out the time of the boot.
	if step := boot.At.Sub(then.BootAt); step.Abs() > 50*time.Millisecond {
		return since.Add(step)
	}
	return since
}

// AddPending notes a new debt to a service.
func (s *State) AddPending(service string, pending Pending, boot proc.Boot) {
	s.SetPending(service, pending)
	if !boot.At.IsZero() {
		s.Clocks = with(s.Clocks, service, Clock{Since: pending.Since, BootID: boot.ID, BootAt: boot.At.UTC()})
	}
}

// SetPending replaces the debt to a service. The zero value clears it.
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

// State reads what earlier runs on this installation have stored. That of any other is ignored.
func (f Ledger) State(present Installation) (State, error) {
	state, _, err := f.stored()
	if err != nil || !state.Installation.isForeignTo(present) {
		return state, err
	}
	state = State{}
	state.FirstBackup, err = f.nextBackupID()
	return state, err
}
