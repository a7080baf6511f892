package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
)

// parallelJobs is high enough to enroll thousands of Nodes within the timeout, and low enough not to overload the API
// server.
const parallelJobs = 8

// Options apply to every command in this package.
type Options struct {
	DryRun bool
	// NoWait makes a command return ErrBusy immediately if another command holds the Lease.
	NoWait bool
}

// run is the state of one command.
type run struct {
	*cluster.Client
	Options
	result api.ClusterRecovery
	// plannedPolicy keeps a dry run of "enable" from listing the admission policy twice.
	plannedPolicy bool
}

func newRun(c *cluster.Client, options Options) *run {
	result := api.ClusterRecovery{Header: api.NewHeader("ClusterRecovery"), DryRun: options.DryRun, Changes: []api.RecoveryChange{}, Notes: []string{}}
	return &run{Client: c, Options: options, result: result}
}

// converge applies the jobs that look returns. It first calls look without the Lease, so that nothing is written to a
// cluster that needs no change. If there is work, it acquires the Lease and calls look again.
func (r *run) converge(ctx context.Context, look func(context.Context) ([]job, error)) error {
	jobs, err := look(ctx)
	if err != nil || !slices.ContainsFunc(jobs, func(j job) bool { return len(j) > 0 }) {
		return err
	}
	if r.DryRun {
		return r.apply(ctx, jobs...)
	}
	return r.applyInTurn(ctx, look)
}

func (r *run) applyInTurn(ctx context.Context, look func(context.Context) ([]job, error)) error {
	return r.withLease(ctx, func(ctx context.Context) error {
		jobs, err := look(ctx)
		if err != nil {
			return err
		}
		return r.apply(ctx, jobs...)
	})
}

// apply runs the jobs in parallel. It continues after a job has failed, so that one node cannot block all the others.
func (r *run) apply(ctx context.Context, jobs ...job) error {
	done, failures := make([][]api.RecoveryChange, len(jobs)), make([]error, len(jobs))
	var group errgroup.Group
	group.SetLimit(parallelJobs)
	for i, steps := range jobs {
		group.Go(func() error {
			for _, s := range steps {
				if !r.DryRun {
					if err := s.write(ctx, &s.RecoveryChange); err != nil {
						failures[i] = r.Failed(s.String(), cmp.Or(context.Cause(ctx), err))
						break
					}
				}
				done[i] = append(done[i], s.RecoveryChange)
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in failures
	r.result.Changes = append(r.result.Changes, slices.Concat(done...)...)
	r.result.Changed = !r.DryRun && len(r.result.Changes) > 0

	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if len(failures) < 2 {
		return cmp.Or(failures...)
	}
	return fmt.Errorf("%w; the changes for %s also failed", failures[0], api.Plural(len(failures)-1, "more Node"))
}
