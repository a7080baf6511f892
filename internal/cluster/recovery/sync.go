// Package recovery implements the cluster's side of docs/recovery.md. It gives each worker a token with which only that
// node can get a certificate. It also replaces old tokens, and revokes tokens.
package recovery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/rbac"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// maxAge is the age at which a token is replaced at the latest. It limits how long a copy of a running node's disk is
// useful.
const maxAge = 90 * 24 * time.Hour

// ErrDisabled means that the cluster has not enabled recovery.
var ErrDisabled = remedy.With(errors.New("recovery is not enabled in this cluster"), "kubeadm-finalize cluster recovery enable --dry-run")

// Sync makes one pass over the workers. The result says what was done even when there is an error.
func Sync(ctx context.Context, c *cluster.Client, options Options) (api.ClusterRecovery, error) {
	r := newRun(c, options)
	err := r.sync(ctx, r.storedSettings)
	return r.result, err
}

// sync reads the settings each time it reads the cluster, because recovery may have been disabled while it waited for
// the Lease.
func (r *run) sync(ctx context.Context, readSettings func(context.Context) (Settings, error)) error {
	var p pass
	err := r.converge(ctx, func(ctx context.Context) (jobs []job, err error) {
		p = pass{run: r}
		if p.Settings, err = readSettings(ctx); err != nil {
			return nil, err
		}
		if p.hazard, err = rbac.FindRecoveryHazard(ctx, r.Client); err != nil {
			return nil, r.Failed(rbac.CreateReviews, err)
		}
		all, tokens, err := observe(ctx, r.Client)
		if err != nil {
			return nil, err
		}
		p.now, r.result.Workers, r.result.Holding = r.Clock.Now(), 0, 0
		for _, n := range all {
			jobs = append(jobs, p.plan(n, tokens[n.uid]))
			delete(tokens, n.uid)
		}
		return append(jobs, r.deleteOrphans(tokens)...), nil
	})
	if p.hazard != nil {
		return errors.Join(p.hazard, err)
	}
	return err
}

// deleteOrphans deletes the tokens of deleted Nodes, without waiting for the garbage collector.
func (r *run) deleteOrphans(tokens tokensByOwner) (jobs []job) {
	for _, owner := range slices.Sorted(maps.Keys(tokens)) {
		jobs = append(jobs, r.withdraw(node{}, tokens[owner], "its Node no longer exists"))
	}
	return jobs
}

// pass holds what a sync has learned from reading the cluster once.
type pass struct {
	*run
	Settings
	now    time.Time
	hazard error // why the tokens must be turned off, or nil
}

// plan returns the steps for one Node, whose tokens come oldest first.
//
// The node reports in an annotation which token it holds. That report only selects among the node's own tokens, so a
// node gains nothing by lying. The token that it holds is kept. So is any newer token, because the node may already
// have stored it.
func (p pass) plan(n node, tokens []*token) (steps job) {
	if !n.isSelectedBy(p.Selector) {
		return p.withdraw(n, tokens, "the node is not a selected worker")
	}
	p.result.Workers++

	usable := func(t *token) bool { return t.whole() && t.expires.After(p.now) }
	heldAt := slices.IndexFunc(tokens, func(t *token) bool { return t.id == n.enrolment.Held && usable(t) })
	var held, newest *token
	for i, t := range tokens {
		switch {
		case n.enrolment.Held == api.TokenLost:
			steps = append(steps, p.deleteToken(n, t, "the token is no longer saved on the node"))
		case !t.whole():
			steps = append(steps, p.deleteToken(n, t, "some of its objects are missing"))
		case !usable(t):
			steps = append(steps, p.deleteToken(n, t, "it has expired"))
		case i < heldAt:
			steps = append(steps, p.deleteToken(n, t, "the node has taken a newer token"))
		default:
			newest = t
			if i == heldAt {
				held = t
			}
			if safe := p.hazard == nil; t.authenticates != safe {
				steps = append(steps, p.switchToken(n, t, safe))
			}
		}
	}

	says := n.enrolment
	if held == nil {
		says.Held, says.Until = "", ""
	} else {
		p.result.Holding++
		if held.parts.HasAny(readerParts...) {
			steps = append(steps, p.closeOffer(n, held))
		}
	}
	switch {
	case p.hazard == nil && (newest == nil || newest == held && p.old(held)):
		generation := 1
		if len(tokens) > 0 {
			generation += tokens[len(tokens)-1].generation
		}
		return append(steps, p.offerToken(n, says, generation, p.now.Add(p.Lifetime)))
	case newest == nil:
		says.Offered = ""
	default:
		says.Offered = newest.id
		if newest != held && !newest.parts.HasAll(readerParts...) {
			steps = append(steps, p.reopenOffer(n, newest))
		}
	}
	if says != n.enrolment {
		steps = append(steps, p.annotate(n, says))
	}
	return steps
}

// old reports whether a token should be replaced, because of its age or because it was created with a different
// lifetime setting.
func (p pass) old(t *token) bool {
	const clockSlack = time.Hour
	life := t.expires.Sub(t.created)
	return p.now.Sub(t.created) > min(maxAge, life/4) || (life-p.Lifetime).Abs() > clockSlack
}
