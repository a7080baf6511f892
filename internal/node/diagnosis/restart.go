package diagnosis

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// This file decides when a working process may be restarted: see "A restart is the dangerous step" in docs/architecture.md.

// InputsReadAt returns when the process is assumed to have read its files. It has not loaded a file that changed
// later.
func InputsReadAt(process *proc.Process) time.Time { return process.StartedAt.Add(startSlack) }

// ChangedInputs lists the files that have changed since the process named Reader started. A restart would load them
// for the first time.
type ChangedInputs struct {
	Reader string
	Files  []string
}

func (c ChangedInputs) String() string {
	verb := "has"
	if len(c.Files) > 1 {
		verb = "have"
	}
	return fmt.Sprintf("%s %s changed since %s started", strings.Join(c.Files, ", "), verb, c.Reader)
}

// KubeletChanges returns Facts.ChangedInputs in a form that can be printed.
func (f *Facts) KubeletChanges() ChangedInputs { return ChangedInputs{"the kubelet", f.ChangedInputs} }

// RestartDeadline returns when the running kubelet must be restarted, even if the restart also loads somebody else's
// changes. If Urgent is true, that is now. Otherwise it is when one of the kubelet's client certificates, or the
// kubeconfig's embedded CA that expires last, enters the last 10% of its lifetime. The dates come from the files on
// disk. For files that this tool has replaced without a restart, the ledger holds the deadline.
func (f *Facts) RestartDeadline() time.Time {
	if f.Urgent() {
		return f.ServerNow()
	}
	var deadlines []time.Time
	for _, held := range []*ondisk.Credential{f.NextStart().Credential, &f.Node.Kubeconfig.Credential} {
		if held != nil && f.Usability(held.Pair).MayWork() {
			deadlines = append(deadlines, held.Pair.Life().UrgentAt())
		}
	}
	if ca := pki.LastToExpire(f.Node.Kubeconfig.EmbeddedCAs()); ca != nil {
		deadlines = append(deadlines, pki.LifeOf(ca).UrgentAt())
	}
	if f.RestartPostponed() {
		deadlines = append(deadlines, f.Ledger.Replaced.Postponed.Deadline)
	}
	if f.RestartPending() {
		deadlines = append(deadlines, f.Ledger.Pending.Deadline)
	}
	return pki.Earliest(deadlines...)
}

// CanPostponeRestart reports whether the kubeconfig can be pointed at kubelet-client-current.pem without restarting
// the kubelet. The running kubelet already presents that certificate. It uses the embedded certificate only to request
// the next one, which works until the embedded certificate expires.
func (f *Facts) CanPostponeRestart() bool {
	own := &f.Node.Kubeconfig
	reconnects := f.Node.Moved || f.Node.StaleCAs != nil || f.WantedCAs() != nil
	if !f.Kubelet.Rotation || own.Form != ondisk.Embedded || reconnects || !f.Alive() || !f.NoReasonToRestart() {
		return false
	}
	return f.Usability(own.Credential.Pair) == Usable && f.ServerNow().Before(f.Postponement(nil).Due)
}

// Postponement returns the record to store in the ledger when a restart is postponed (see CanPostponeRestart).
// kubeconfig is the content of the new file.
func (f *Facts) Postponement(kubeconfig []byte) ledger.Postponed {
	life := f.life(f.Node.Kubeconfig.Credential.Pair)
	return ledger.Postponed{Kubeconfig: sum(kubeconfig), Due: life.DueAt(pki.Margin{}).UTC(), Deadline: life.UrgentAt().UTC()}
}

// RestartPostponed reports whether this tool wrote the current kubeconfig after the kubelet started, and postponed the
// restart.
func (f *Facts) RestartPostponed() bool {
	file := f.Node.Kubeconfig.File
	return f.sinceStart(file.ModTime) && f.Ledger.Replaced.Postponed.Kubeconfig == sum(file.Data)
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// checkChangedInputs reports the changed files that keep unattended runs from restarting a process.
func (f *Facts) checkChangedInputs(list *findings) {
	const waits = ", so an unattended run restarts that process only if a certificate is about to expire"
	if f.ChangedInputs != nil && f.Up() {
		list.add(api.SettingsChanged, f.KubeletChanges().String()+waits)
	}
	for _, changed := range f.ControlPlane.ChangedInputs {
		list.advise(api.SettingsChanged, changed.String()+waits, "review the change, then restart that pod at a time when you can watch it")
	}
}
