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

// parallelJobs enrols thousands of Nodes within a timeout, and leaves the API server room for others.
const parallelJobs = 8

// Options are those of every command here.
type Options struct {
	DryRun bool
	// NoWait makes it return ErrBusy at once if another holds the Lease.
	NoWait bool
}

// run is one command.
type run struct {
	*cluster.Client
	Options
	result api.ClusterRecovery
}

func newRun(c *cluster.Client, options Options) *run {
	result := api.ClusterRecovery{Header: api.NewHeader("ClusterRecovery"), DryRun: options.DryRun, Changes: []api.RecoveryChange{}, Notes: []string{}}
	return &run{c, options, result}
}

// converge does what look finds to do. The first look takes no Lease, so that a cluster that needs nothing is not written to.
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

// apply goes on with the other jobs after one has failed, or a single node could keep all from being served.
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

	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) < 2 {
		return cmp.Or(failures...)
	}
	return fmt.Errorf("%w; the same for %s", failures[0], api.Plural(len(failures)-1, "more Node"))
}
