// Package recovery implements the cluster's side of docs/recovery.md. It gives each worker a token with which only that
// node can get a certificate. It also replaces old tokens, and revokes tokens.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/rbac"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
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
	var policyErr error
	err := r.converge(ctx, func(ctx context.Context) (jobs []job, err error) {
		p = pass{run: r}
		if p.Settings, err = readSettings(ctx); err != nil {
			return nil, err
		}
		if p.hazard, err = rbac.FindRecoveryHazard(ctx, r.Client); err != nil {
			return nil, r.Failed(rbac.CreateReviews, err)
		}
		if p.paused, err = r.isPaused(ctx); err != nil {
			return nil, err
		}
		all, tokens, err := observe(ctx, r.Client)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all, func(n node) bool { return n.asksToDelete(tokens[n.uid]) }) {
			if p.running, err = runningNodes(ctx, r.Client); err != nil {
				return nil, err
			}
		}
		// A failure here must not keep tokens from being revoked or turned off.
		var policy job
		if policy, _, policyErr = r.planPolicy(ctx); !r.DryRun || !r.plannedPolicy {
			jobs = append(jobs, policy)
		}
		p.now, r.result.Workers, r.result.Holding = r.Clock.Now(), 0, 0
		for _, n := range all {
			jobs = append(jobs, p.plan(n, tokens[n.uid]))
			delete(tokens, n.uid)
		}
		return append(jobs, r.deleteOrphans(tokens)...), nil
	})
	if p.paused {
		r.result.Notes = append(r.result.Notes, `No token is created now, because the keys are being replaced after a leak. Workers get new tokens from the stage "retire" on`)
	}
	if p.hazard != nil {
		return errors.Join(p.hazard, err)
	}
	return cmp.Or(err, policyErr)
}

// isPaused reports whether a rotation after a leak forbids new tokens. Anybody who may edit cluster-info can claim that,
// so a pause deletes nothing. The rotation deletes the tokens itself.
func (r *run) isPaused(ctx context.Context) (bool, error) {
	data, err := kube.ReadConfigMap(ctx, r.API, metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo)
	if unlessItIsGone(err) != nil {
		return false, r.Failed("get configmap cluster-info in kube-public", err)
	}
	announced, _ := api.AnnouncementIn(data) // a damaged list stops every rotation, and must not also stop recovery
	return announced.PausesRecovery(), nil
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
	now time.Time
	// running has the nodes whose kubelet is running. It is read only if some Node asks for a token to be deleted.
	running sets.Set[string]
	paused  bool  // see isPaused
	hazard  error // why the tokens must be turned off, or nil
}

// plan returns the steps for one Node, whose tokens come oldest first.
//
// The node reports in an annotation which token it holds. That report only selects among the node's own tokens, so a
// node gains nothing by lying. The token that it holds is kept. So is any newer token, because the node may already
// have stored it.
func (p pass) plan(n node, tokens []*token) (steps job) {
	switch {
	case p.KeptOut.Has(n.name):
		return p.withdraw(n, tokens, "the node's name is kept out")
	case !p.Selector.Matches(n.labels):
		return p.withdraw(n, tokens, "the node is not a selected worker")
	case n.asksToDelete(tokens) && !p.running.Has(n.name):
		// Anybody who may patch nodes/status can write a Node's annotations and labels, and a node that is off could not
		// get another token.
		p.result.Workers++
		return p.switchTokens(n, tokens)
	case !n.isWorker():
		return p.withdraw(n, tokens, "the node is not a selected worker")
	case n.enrolment.Held == api.TokenDeclined:
		for _, t := range tokens {
			steps = append(steps, p.deleteToken(n, t, "the node wants no token"))
		}
		if declined := (api.Enrolment{Held: api.TokenDeclined}); n.enrolment != declined {
			steps = append(steps, p.annotate(n, declined))
		}
		return steps
	}
	p.result.Workers++

	usable := func(t *token) bool { return t.whole() && t.expires.After(p.now) }
	heldAt := slices.IndexFunc(tokens, func(t *token) bool { return t.id == n.enrolment.Held && usable(t) })
	var held, newest *token
	var kept []*token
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
			newest, kept = t, append(kept, t)
			if i == heldAt {
				held = t
			}
		}
	}
	steps = append(steps, p.switchTokens(n, kept)...)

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
	case p.hazard == nil && !p.paused && (newest == nil || newest == held && p.old(held)):
		generation := 1
		if len(tokens) > 0 {
			generation += tokens[len(tokens)-1].generation
		}
		return append(steps, p.offerToken(n, says, generation, p.now.Add(p.Lifetime), len(kept) == 0))
	case newest == nil:
		says.Offered = ""
	default:
		says.Offered = newest.id
		if newest != held && !newest.parts.HasAll(readerParts...) {
			steps = append(steps, p.reopenOffer(n, newest, len(kept) == 1))
		}
	}
	if says != n.enrolment {
		steps = append(steps, p.annotate(n, says))
	}
	return steps
}

// switchTokens turns the tokens off while they are a hazard, and on again afterwards.
func (p pass) switchTokens(n node, tokens []*token) (steps job) {
	for _, t := range tokens {
		if safe := p.hazard == nil; t.parts.Has(secret) && t.authenticates != safe {
			steps = append(steps, p.switchToken(n, t, safe))
		}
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
