package diagnosis

import (
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// RecoveryToken returns the token on disk if it belongs to this node, and otherwise the zero value. A machine that was
// cloned from another node must not use that node's token.
func (f *Facts) RecoveryToken() ondisk.RecoveryToken {
	if stored := f.Node.Recovery.Stored; stored.Node == f.Name {
		return stored
	}
	return ondisk.RecoveryToken{}
}

// CanRecover reports whether the node has a recovery token that is not known to be bad.
func (f *Facts) CanRecover() bool { return f.RecoveryToken().Token != "" && f.RecoveryFault() == nil }

// RecoveryFault returns why the recovery token on disk cannot work. It returns nil if there is no token, or no known
// problem.
func (f *Facts) RecoveryFault() error {
	file := &f.Node.Recovery
	switch stored := file.Stored; {
	case file.Err != nil:
		return fmt.Errorf("the recovery token cannot be read: %w", file.Err)
	case stored.Token == "":
	case stored.Node != f.Name:
		return fmt.Errorf("the recovery token in %s belongs to node %q", file.File.Path, stored.Node)
	case f.ServerNow().After(stored.Expires):
		return fmt.Errorf("the recovery token %s %s", stored.ID(), f.describeEnd(stored.Expires))
	case f.Server.RecoveryRefusal != nil:
		return fmt.Errorf("the recovery token %s does not work: %w", stored.ID(), f.Server.RecoveryRefusal)
	}
	return nil
}

// ReturnsUntil returns until when a token would bring the node back after it has been off, provided that the timer and
// the pre-start hook work. The error says why it would not.
func (f *Facts) ReturnsUntil(token ondisk.RecoveryToken) (time.Time, error) {
	if err := f.OtherStartFault(); err != nil {
		return time.Time{}, err
	}
	return pki.Earliest(token.Expires, f.caEnd()), nil
}

func (f *Facts) checkRecovery(list *findings) {
	fault := f.RecoveryFault()
	if fault == nil {
		return
	}
	finding := api.RecoveryTokenUnusable.Finding(fault.Error())
	if f.Best() == nil {
		finding.Remedy = f.NoSource().Remedy
	} else {
		finding.Severity = api.Info
		finding.Remedy = "if recovery is enabled, the timers will replace the token; to replace it now:  kubeadm-finalize cluster recovery sync\nthen on this node:  kubeadm-finalize run"
	}
	list.put(finding)
}
