package workflow

import (
	"context"
	"errors"
	"fmt"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/status"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/recovery"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// syncTimeout fits into the service's ten minutes, together with "run" and "status". The next run continues where this
// one stops.
const syncTimeout = 2 * time.Minute

// syncFromTimer is "cluster recovery sync" as a control-plane node's timer runs it, after the node's own repair.
// It returns the error of the repair, if there is one, and otherwise that of the sync.
func syncFromTimer(ctx context.Context, options repair.Options, outcome repair.Outcome, repairErr error) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	changed, err := syncAsAdmin(ctx, options, outcome.Facts)
	// "status" and the metrics report an API server that is down, and no sync is possible until it is back.
	serverIsDown := slices.ContainsFunc(outcome.Findings, func(f api.Finding) bool { return f.Code == api.ServerUnreachable.Code })
	switch {
	case err == nil || errors.Is(err, recovery.ErrDisabled):
	case errors.Is(err, recovery.ErrBusy):
		options.Say(report.RecoveryPhase, "Another control-plane node is updating the recovery tokens")
	case changed && errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil:
		options.Say(report.RecoveryPhase, "This run is out of time; the next run updates the remaining workers' recovery tokens")
	case repairErr != nil || serverIsDown:
		options.Say(report.RecoveryPhase, "WARNING: "+err.Error())
	default:
		err = remedy.With(fmt.Errorf("cannot update the workers' recovery tokens: %w", err),
			"correct the cause, then:  kubeadm-finalize cluster recovery sync --kubeconfig "+controlplane.AdminKubeconfig)
		return repair.Unfinished(err, changed || outcome.Changed() && !options.Policy.DryRun)
	}
	return repairErr
}

// clientIfRecoveryIsOn returns an administrator's client, or nil.
func clientIfRecoveryIsOn(ctx context.Context, options repair.Options, facts *diagnosis.Facts) (*cluster.Client, error) {
	root, now := options.Surveyor.Root, options.Surveyor.Now
	if !root.Exists(controlplane.AdminKubeconfig) {
		return nil, nil // some administrators keep admin.conf off their nodes; "cluster status" reports workers without a token
	}
	var role *rbacv1.ClusterRole
	admin, err := options.Surveyor.AsAdmin(ctx, facts, func(ctx context.Context, client *kube.Client) (err error) {
		role, err = recovery.SharedRole(ctx, client.API())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot check whether recovery is enabled: %w", err)
	}
	if admin.Close(); role == nil {
		return nil, nil
	}

	config, err := admin.Endpoint.Config(admin.Identity)
	if err != nil {
		return nil, err
	}
	return cluster.NewClient(config, now)
}

func syncAsAdmin(ctx context.Context, options repair.Options, facts *diagnosis.Facts) (changed bool, err error) {
	client, err := clientIfRecoveryIsOn(ctx, options, facts)
	if client == nil {
		return false, err
	}
	result, err := recovery.Sync(ctx, client, recovery.Options{DryRun: options.Policy.DryRun, NoWait: true})
	if len(result.Changes) > 0 {
		report.ClusterRecovery(options.Say, result)
	}
	return result.Changed, err
}

// recoveryOf implements ca.Recovery.
type recoveryOf struct{ options repair.Options }

func (r recoveryOf) Sync(ctx context.Context, facts *diagnosis.Facts) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	_, err := syncAsAdmin(ctx, r.options, facts)
	if errors.Is(err, recovery.ErrDisabled) || errors.Is(err, recovery.ErrBusy) {
		return nil
	}
	return err
}

func (r recoveryOf) ReturnDates(ctx context.Context, facts *diagnosis.Facts) (map[string]time.Time, error) {
	client, err := clientIfRecoveryIsOn(ctx, r.options, facts)
	if client == nil {
		return nil, err
	}
	snapshot, err := status.Observe(ctx, client, func(status.Progress) {})
	if err != nil {
		return nil, fmt.Errorf("cannot check the recovery tokens of the workers that are off: %w", err)
	}
	dates := map[string]time.Time{}
	for _, node := range snapshot.Status(status.Filter{}).Nodes {
		dates[node.Name] = node.TokenWorksUntil
	}
	return dates, nil
}
