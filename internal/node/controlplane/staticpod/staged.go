package staticpod

import (
	"slices"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// commitTime is far longer than a run needs from recording a pending restart to writing its last file.
const commitTime = time.Minute

// changedInputs returns the changed files, other than the pod's certificates, that a restart would load.
func (s *Service) changedInputs(seen podState) diagnosis.ChangedInputs {
	changed := diagnosis.ChangedInputs{Reader: s.String()}
	if seen.process == nil {
		return changed
	}
	facts, from := s.plan.Facts, diagnosis.InputsReadAt(seen.process)
	// A run that was killed may itself have written a manifest or a CA, and it had already accepted all earlier
	// changes. So ignore changes up to that run.
	if pending := facts.Ledger.PendingFor(s.Name()); !pending.IsZero() && !pending.Restarted {
		if written := facts.Ledger.PendingSince(s.Name(), facts.Boot).Add(commitTime); written.After(from) {
			from = written
		}
	}
	// This run's own edits are ignored too, because they are made after facts.Now.
	changed.Files = seen.ChangedInputs(s.plan.Surveyor.Root, facts.ControlPlane.Inventory, from, facts.Now)
	return changed
}

// staged returns plan.ErrStaged if an unattended run must not restart a working pod, because the restart would also
// load someone else's change.
func (s *Service) staged(seen podState) error {
	facts := s.plan.Facts
	lockedOut := slices.ContainsFunc(facts.ControlPlane.Outdated, func(pod diagnosis.OutdatedComponent) bool { return pod.Name == s.Name() && pod.Leaderless })
	deadline := s.Deadline()
	if !s.plan.Policy.Unattended() || lockedOut || !deadline.IsZero() && !facts.ServerNow().Before(deadline) {
		return nil
	}
	if changed := s.changedInputs(seen); changed.Files != nil {
		return plan.Staged(changed, deadline)
	}
	return nil
}

// Deadline implements plan.Service. It returns when a restart can no longer be postponed, because one of the pod's
// certificates is about to expire.
func (s *Service) Deadline() time.Time {
	facts := s.plan.Facts
	deadlines := []time.Time{facts.Ledger.PendingFor(s.Name()).Deadline}
	for _, leaf := range facts.ControlPlane.Leaves {
		switch {
		case leaf.Cert() == nil || !s.Reads(leaf.File):
			continue
		case facts.Broken(leaf) || leaf.Distrusts:
			return facts.ServerNow()
		}
		deadlines = append(deadlines, controlplane.StartOfLastDays(leaf.Life()))
		if ca := pki.LastToExpire(leaf.CACopy); ca != nil {
			deadlines = append(deadlines, controlplane.StartOfLastDays(pki.LifeOf(ca)))
		}
	}
	if cert := facts.ControlPlane.Loopback; cert != nil && s.Name() == constants.KubeAPIServer {
		deadlines = append(deadlines, controlplane.StartOfLastDays(pki.LifeOf(cert)))
	}
	if s.component.IsAddOn() { // an add-on may read the kubelet's files
		deadlines = append(deadlines, s.kubelet.Deadline())
	}
	return pki.Earliest(deadlines...)
}
