package workflow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/recoverytoken"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
)

// Uninstall removes the timer and the pre-start hook, and ends the node's recovery token. It calls report if the
// cluster may still believe that the node is protected.
func Uninstall(ctx context.Context, options install.Options, surveyor survey.Surveyor, report func()) error {
	if err := install.Uninstall(ctx, options); err != nil {
		return err
	}
	_, running := proc.Open(options.Root)
	surveyor.Offline = !running // a mounted disk must not speak for its node
	facts, err := surveyor.Take(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && facts.Node == nil:
		return nil
	case err != nil:
		options.Say("WARNING: cannot read this node, so any recovery token that it has stays valid until you revoke it: " + err.Error())
		return nil
	}
	err = recoverytoken.Ending{Surveyor: surveyor, Facts: facts, DryRun: options.DryRun, Report: options.Report}.End(ctx)
	if _, reported := facts.Server.Node.Annotations[api.TimerReportAnnotation]; running && !options.DryRun && (reported || !facts.Server.Reachable()) {
		report()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", install.ErrPartial, err)
	}
	return nil
}
