package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Direction says whether a rotation moves forward or back.
type Direction int

// The directions.
const (
	Back    Direction = -1
	Forward Direction = 1
)

// String returns the subcommand that moves a node in this direction.
func (d Direction) String() string {
	if d == Back {
		return "back"
	}
	return "next"
}

// Request is a command to move a node through a rotation.
type Request struct {
	Direction Direction
	// Until is the stage to reach. If it is nil, the node moves by one stage, or finishes a move that was interrupted.
	Until *api.Stage
	// Confirmed is the --confirm flag. It applies only to conditions that an earlier command has shown.
	Confirmed bool
}

// passed reports whether a stage lies beyond the requested one.
func (q Request) passed(stage api.Stage) bool {
	return q.Until != nil && cmp.Compare(stage, *q.Until) == int(q.Direction)
}

// reached reports whether the request names a stage, and the node has completed or passed that stage.
func (q Request) reached(r *rotation) bool {
	return q.Until != nil && (q.passed(r.Stage) || r.Stage == *q.Until && r.Done)
}

// advise adds the command for a retry to an error. That command names its stage, so it cannot go too far, whatever has
// happened in the meantime. errUnconfirmed and errWrongWay are returned unchanged, because they have their own advice.
func (q Request) advise(err error, to api.Stage) error {
	if err == nil || errors.Is(err, errUnconfirmed) || errors.Is(err, errWrongWay) {
		return err
	}
	if q.Until != nil {
		to = *q.Until
	}
	repeat := fmt.Sprintf("kubeadm-finalize ca rotate %s --until %s", q.Direction, to)
	return remedy.Final(err, strings.TrimPrefix(remedy.Of(err)+"\nto try again, use this command:  "+withConfirm(repeat, q.Confirmed), "\n"))
}

// errWrongWay marks a refusal that a retry cannot fix.
var errWrongWay = errors.New("this rotation cannot continue")

// Move takes this node forward or back through a rotation, by one stage or until the requested stage.
func Move(ctx context.Context, options Options, request Request) (repair.Outcome, error) {
	n, err := open(ctx, options)
	if err != nil {
		return repair.Outcome{}, err
	}
	total := repair.Outcome{NodeName: n.facts.Name}
	r, err := n.rotation()
	switch {
	case err != nil:
		return total, err
	case r == nil:
		return total, n.withCluster(ctx, func(cluster Cluster) error { return n.withoutRotation(ctx, cluster, request.Direction) })
	case request.passed(r.Stage):
		n.say("This node is at the stage %q, so there is nothing to do for the stage %q", r.Stage, *request.Until)
		return total, nil
	case request.reached(r):
		n.say("This node has done the stage %q already", r.Stage)
		if err := n.withCluster(ctx, func(cluster Cluster) error { return n.republish(ctx, cluster, r, n.leftUnfinished()) }); err != nil {
			return total, request.advise(err, r.Stage)
		}
	}

	for first := true; r != nil && !request.reached(r); first = false {
		outcome, to, err := n.step(ctx, r, request, first)
		if total.Changed() {
			err = repair.Unproven(err)
		}
		outcome.NodeName = total.NodeName
		outcome.Edits, outcome.Restarted = append(total.Edits, outcome.Edits...), append(total.Restarted, outcome.Restarted...)
		total = outcome
		if err != nil {
			return total, request.advise(err, to)
		}
		if request.Until == nil || n.Policy.DryRun {
			break
		}
		if r, err = n.rotation(); err != nil {
			return total, repair.Unproven(err)
		}
	}
	n.sayWhatFollows(ctx)
	return total, nil
}

// step performs one move, and returns the stage to which the move leads.
//
// It first handles the special cases, which either refuse the move or enter a stage without checking the cluster.
// Otherwise step makes a normal move: it brings the cluster's objects up to date with the current stage, runs the
// checks for the adjacent stage, and enters that stage. If mayRestore is set, a forward move from a completed stage
// first compares the node's files with that stage. If they no longer match, step only restores them.
func (n *node) step(ctx context.Context, r *rotation, request Request, mayRestore bool) (_ repair.Outcome, to api.Stage, err error) {
	direction := request.Direction
	enterUnasked := func(next *rotation) (repair.Outcome, api.Stage, error) {
		outcome, err := n.enter(ctx, move{from: r, to: next})
		return outcome, next.Stage, err
	}
	switch {
	case direction == Back && r.stage().noWayBack:
		return repair.Outcome{}, r.Stage, errNoWayBack("this node has entered the last stage")
	// A node cannot go back once an old CA has expired. There is one exception: if only the front-proxy CA has expired,
	// the node may still cancel from the stage "prepare". Canceling only deletes the new keys, and it is the only way
	// to leave an abandoned rotation.
	case direction == Back && r.expired(n.now(), pki.ClusterCA, pki.EtcdCA),
		direction == Back && r.Stage > api.StagePrepare && r.expired(n.now(), names...):
		return repair.Outcome{}, r.Stage, errNoWayBack("an old CA has expired")
	case r.stage().signs == oldCA && r.expired(n.now(), pki.ClusterCA, pki.EtcdCA):
		// An old CA has expired while it was the signer. The cluster is down, so no check can run, and only a switch to
		// the new CAs brings it back. Workers accept the endorsement even though it has expired.
		return enterUnasked(r.entering(api.StageSwitch))
	case direction == Back && r.stage().signs == nextCA && r.newCAExpired(n.now()):
		// A new CA has expired while it was the signer. The cluster is down until the old CAs sign again.
		return enterUnasked(r.entering(api.StageTrust))
	// An interrupted move is finished if it went in the requested direction, or to the requested stage.
	case !r.Done && (cmp.Compare(r.Stage, r.From) == int(direction) || request.Until != nil && *request.Until == r.Stage):
		n.say("Finishing the stage %q, which an earlier run started", r.Stage)
		return enterUnasked(r)
	case direction == Forward && r.abandoned():
		return repair.Outcome{}, r.Stage, errAbandoned(r.Stage)
	// Refuse before connecting, because the expired CA may have taken the cluster down.
	case direction == Forward && r.newCAExpired(n.now()) && r.checkRemaining(n.now()) != nil:
		return repair.Outcome{}, r.Stage, errShortLived(r.checkRemaining(n.now()), r.Stage)
	}

	if r.Done && direction == Forward && mayRestore {
		if outcome, err := n.restore(ctx, r); err != nil || outcome.Changed() {
			return outcome, r.Stage, err
		}
	}
	to = r.Stage + api.Stage(direction)
	cluster, err := n.connect(ctx)
	if err != nil {
		return repair.Outcome{}, to, err
	}
	defer cluster.Close()
	if err := n.republish(ctx, cluster, r, false); err != nil {
		return repair.Outcome{}, to, err
	}
	m := move{from: r, to: r.entering(to), cluster: cluster}
	if err := n.pass(ctx, m, request); err != nil {
		return repair.Outcome{}, to, err
	}
	outcome, err := n.enter(ctx, m)
	return outcome, to, err
}

func errNoWayBack(reason string) error {
	return remedy.With(fmt.Errorf("%w backward, because %s; there is no way back", errWrongWay, reason), "to see the next step:  kubeadm-finalize ca status")
}

func errAbandoned(stage api.Stage) error {
	next := "start a new rotation:  kubeadm-finalize ca rotate start --out FILE"
	if stage != api.StageNone {
		next = "on each control-plane node, cancel the rotation:  " + moveCommand(stage, api.StageNone) + "\nthen " + next
	}
	return remedy.With(fmt.Errorf("%w: it was reversed, so its new CA key can never be used again", errWrongWay), next)
}

func errShortLived(cause error, stage api.Stage) error {
	return remedy.With(fmt.Errorf("%w: %w", errWrongWay, cause),
		"on each control-plane node:  "+moveCommand(stage, stage-1)+"\nwhen all nodes have done that, go back one more stage; repeat this until the rotation has ended\nthen start a new rotation with a longer --lifetime")
}

// republish publishes a completed stage again. This is needed if the Node was registered again and lost its report, or
// if the only node that had not completed the stage was removed from the cluster. Unless always is set, republish does
// nothing if the cluster is up to date.
func (n *node) republish(ctx context.Context, cluster Cluster, r *rotation, always bool) error {
	if !r.Done || n.Policy.DryRun {
		return nil
	}
	if lags, err := n.clusterLags(ctx, cluster, r); err != nil || !lags && !always {
		return err
	}
	return n.publishOnly(ctx, n.stagePublication(r))
}

// publishOnly runs a publication through the engine without changing the node's certificates.
func (n *node) publishOnly(ctx context.Context, publication plan.Publication) error {
	_, err := n.carryOut(ctx, &Change{node: n, publication: publication})
	return err
}

// restore rewrites the files of the current stage if another tool, such as "kubeadm certs renew", has changed them.
func (n *node) restore(ctx context.Context, r *rotation) (repair.Outcome, error) {
	targets, err := n.targets(r)
	if err != nil {
		return repair.Outcome{}, err
	}
	if intact, err := n.filesAreAt(targets); intact || err != nil {
		return repair.Outcome{}, nil //nolint:nilerr // entering the next stage reports the same error
	}
	n.say("This node's files no longer match the stage %q, so this run only restores them", r.Stage)
	again := *r
	again.Done, again.From = false, r.Stage-1
	return n.enter(ctx, move{from: r, to: &again})
}

// withoutRotation handles a move on a node that has no rotation in progress. That is an error, unless the command
// repeats the move that ended the rotation. If all control-plane nodes have finished, but the announcement is still at
// the stage "retire", withoutRotation announces the stage "finish" to the workers.
func (n *node) withoutRotation(ctx context.Context, cluster Cluster, direction Direction) error {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	own := seen.member(n.facts.Name).position()
	if own.Rotation == "" || (own.Stage == api.StageFinish) != (direction == Forward) {
		return remedy.With(errors.New("no rotation is in progress on this node"), "to see the next step:  kubeadm-finalize ca status")
	}
	if seen.awaitsFinish() && !n.Policy.DryRun {
		err = n.publishOnly(ctx, n.publication(stageSubject, func(ctx context.Context, cluster Cluster) ([]change.Edit, error) {
			return nil, n.announce(ctx, cluster, func(a *api.Announcement) {
				for _, old := range a.CAs[1:] {
					a.Retired = append(a.Retired, pki.KeyHash(old))
				}
				a.Stage, a.CAs = api.StageFinish, a.CAs[:1]
			})
		}))
	}
	if err == nil {
		n.say("This node has no more stages to do")
	}
	return err
}
