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

// InputsReadAt returns the time after which a change of a file has come too late for the process to load it.
func InputsReadAt(process *proc.Process) time.Time { return process.StartedAt.Add(startSlack) }

// ChangedInputs are the files that a restart of Reader would load, and that it has never run with.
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

// KubeletChanges returns the facts' ChangedInputs, for a message.
func (f *Facts) KubeletChanges() ChangedInputs { return ChangedInputs{"the kubelet", f.ChangedInputs} }

// RestartDeadline returns when the running kubelet must be restarted, whatever else that loads: when a
// certificate or the CA that it holds has a tenth of its life left.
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

// CanPostponeRestart reports whether the kubeconfig can be pointed at the store without a restart. The
// running kubelet presents the store's certificate already. It needs the embedded one only to ask for
// the next, and that works for as long as the embedded one is valid.
func (f *Facts) CanPostponeRestart() bool {
	own := &f.Node.Kubeconfig
	reconnects := f.Node.Moved || f.Node.StaleCAs != nil || f.WantedCAs() != nil
	if !f.Kubelet.Rotation || own.Form != ondisk.Embedded || reconnects || !f.Alive() || !f.NoReasonToRestart() {
		return false
	}
	return f.Usability(own.Credential.Pair) == Usable && f.ServerNow().Before(f.Postponement(nil).Due)
}

// Postponement is the record of a restart that CanPostponeRestart has allowed, given the new kubeconfig.
func (f *Facts) Postponement(kubeconfig []byte) ledger.Postponed {
	life := f.life(f.Node.Kubeconfig.Credential.Pair)
	return ledger.Postponed{Kubeconfig: sum(kubeconfig), Due: life.DueAt(pki.Margin{}).UTC(), Deadline: life.UrgentAt().UTC()}
}

// RestartPostponed reports whether the running kubelet is older than a kubeconfig that we wrote without restarting it.
func (f *Facts) RestartPostponed() bool {
	file := f.Node.Kubeconfig.File
	return f.sinceStart(file.ModTime) && f.Ledger.Replaced.Postponed.Kubeconfig == sum(file.Data)
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// checkChangedInputs names what keeps unattended runs from restarting a process.
func (f *Facts) checkChangedInputs(list *findings) {
	const waits = ", so an unattended run restarts it only if a certificate is about to expire"
	if f.ChangedInputs != nil && f.Up() {
		list.add(api.SettingsChanged, f.KubeletChanges().String()+waits)
	}
	for _, changed := range f.ControlPlane.ChangedInputs {
		list.advise(api.SettingsChanged, changed.String()+waits, "check the change, then restart that pod at a time when you can watch it")
	}
}
