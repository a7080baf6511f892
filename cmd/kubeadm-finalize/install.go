package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

func newInstallCommand(a *app) *cobra.Command {
	var renewControlPlane bool
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Set up automatic renewal on this node, with a timer and a kubelet pre-start hook",
		Long: `Set up automatic renewal on this node, with a timer and a hook that runs before each start of the kubelet.

The command restarts nothing, and is safe to repeat. It does not change files that a package has
installed or that you have edited. Run it on every node. Control-plane nodes then renew one at a time.`,
		Example: `  kubeadm-finalize install

  # See what it would write
  kubeadm-finalize install --dry-run`,
	}
	cmd.Flags().BoolVar(&renewControlPlane, controlPlaneFlag, true, "Also renew the control plane's certificates, if this node runs a control plane; a later install keeps your choice")
	bindInstallation(a, cmd, func(ctx context.Context, options install.Options, result *api.InstallResult) error {
		program, err := os.ReadFile("/proc/self/exe")
		if err != nil {
			return remedy.With(fmt.Errorf("cannot read this program's own executable: %w", err), "mount /proc, then run this again")
		}
		var choice *bool
		if cmd.Flags().Changed(controlPlaneFlag) {
			choice = &renewControlPlane
		}
		if err := install.Install(ctx, options, program, choice); err != nil || options.DryRun {
			return err
		}
		// The control plane is not checked here, because after an install it is unprotected only if the operator has
		// chosen that.
		protection := a.protection(options.Root).Check(ctx)
		result.Protection = &protection
		if _, running := proc.Open(options.Root); running {
			a.report(ctx, workflow.Reporter{Surveyor: a.timerSurveyor(ctx, options.Root)}, options.Say)
		}
		if !protection.Protected {
			return remedy.With(fmt.Errorf("%w: protected: %s", install.ErrPartial, protection), cmp.Or(protection.Remedy, "correct the problem above, then run this again"))
		}
		options.Say("Protected: " + protection.String())
		return nil
	})
	return cmd
}

func newUninstallCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: `Stop the timer, and remove what "install" has written; certificates and backups are kept`,
		Long: `Stop the timer, and remove what "install" has written. Certificates and backups are kept.

The command also removes the timer's metrics file, ends the node's recovery token, and reports to the
cluster that the node is no longer protected.`,
		Example: `  kubeadm-finalize uninstall --dry-run
  kubeadm-finalize uninstall`,
	}
	bindInstallation(a, cmd, func(ctx context.Context, options install.Options, _ *api.InstallResult) error {
		surveyor := a.timerSurveyor(ctx, options.Root) // while the units still exist
		err := workflow.Uninstall(ctx, options, surveyor, func() { a.report(ctx, workflow.Reporter{Surveyor: surveyor, Last: true}, options.Say) })
		if err == nil && options.Root.Exists(ledger.Dir) {
			options.Say(fmt.Sprintf("The backups in the directory %q are kept. They contain private keys, so delete them when you no longer need them", ledger.Dir+"/backups"))
		}
		return err
	})
	return cmd
}

// bindInstallation gives "install" and "uninstall" their shared flags, timeout and output.
func bindInstallation(a *app, cmd *cobra.Command, work func(context.Context, install.Options, *api.InstallResult) error) {
	var options install.Options
	var output format
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "List what would be done, and change nothing")
	output.addFlag(cmd.Flags())
	cmd.Args = noArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx, cancel := context.WithTimeout(cmd.Context(), repair.DefaultTimeout)
		defer cancel()
		progress := api.Progress{Out: a.stdout}
		if output.name == formatJSON {
			progress.Out = a.stderr
		}
		result := api.InstallResult{Header: api.NewHeader("InstallResult"), DryRun: options.DryRun, Changes: []api.Change{}}
		options.Say = func(text string) { progress.Say(cmd.Name(), text) }
		options.OnChange = func(change api.Change) { result.Changed, result.Changes = true, append(result.Changes, change) }
		if options.Root, err = a.root(); err == nil {
			err = work(ctx, options, &result)
		}
		if output.name == formatJSON {
			result.Error = api.NewFailure(err)
			_ = report.JSON(a.stdout, result) // the exit code reports the state of the node, not a failed write
		}
		return err
	}
}
