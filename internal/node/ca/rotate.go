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

// Direction is the way in which a rotation moves.
type Direction int

// The directions.
const (
	Back    Direction = -1
	Forward Direction = 1
)

// String returns the command that moves a node this way.
func (d Direction) String() string {
	if d == Back {
		return "back"
	}
	return "next"
}

// Request is a command to move a node through a rotation.
type Request struct {
	Direction Direction
	// Until is the stage to reach. If it is nil, the node moves by one stage, or finishes a move that was cut short.
	Until *api.Stage
	// Confirmed says that the administrator confirms what no gate can see, as far as an earlier command has shown it.
	Confirmed bool
}

// passed reports whether a stage lies beyond the requested one.
func (q Request) passed(stage api.Stage) bool {
	return q.Until != nil && cmp.Compare(stage, *q.Until) == int(q.Direction)
}

// reached reports whether the node has nothing left to do for a request that names its stage.
func (q Request) reached(r *rotation) bool {
	return q.Until != nil && (q.passed(r.Stage) || r.Stage == *q.Until && r.Done)
}

// advise adds to an error the command that repeats this one and cannot go further, whatever has been done meanwhile.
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

// errWrongWay marks a refusal that no repeat can get past.
var errWrongWay = errors.New("this rotation cannot go on")

// Move takes this node on or back through a rotation.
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
		if total = outcome; err != nil {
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

// step makes one move, and returns the stage to which it leads. If mayRestore is set and the files are no longer
// those of the present stage, restoring them is the move.
func (n *node) step(ctx context.Context, r *rotation, request Request, mayRestore bool) (_ repair.Outcome, to api.Stage, err error) {
	direction := request.Direction
	enterUnasked := func(next *rotation) (repair.Outcome, api.Stage, error) {
		outcome, err := n.enter(ctx, move{from: r, to: next})
		return outcome, next.Stage, err
	}
	switch {
	case direction == Back && r.stage().noWayBack:
		return repair.Outcome{}, r.Stage, errNoWayBack("this node has entered the last stage")
	case direction == Back && r.expired(n.now(), names...):
		return repair.Outcome{}, r.Stage, errNoWayBack("an old CA has expired")
	case r.stage().signs == oldCA && r.expired(n.now(), pki.ClusterCA, pki.EtcdCA):
		// The cluster is down, so no gate can be asked. Workers take the endorsement whatever its dates.
		return enterUnasked(r.entering(api.StageSwitch))
	case direction == Back && r.stage().signs == nextCA && r.newCAExpired(n.now()):
		// The cluster is down here too, and returns once the old CAs sign again.
		return enterUnasked(r.entering(api.StageTrust))
	case !r.Done && (cmp.Compare(r.Stage, r.From) == int(direction) || request.Until != nil && *request.Until == r.Stage):
		n.say("Finishing the stage %q, which an earlier run began", r.Stage)
		return enterUnasked(r)
	case direction == Forward && r.abandoned():
		return repair.Outcome{}, r.Stage, errAbandoned(r.Stage)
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
	return remedy.With(fmt.Errorf("%w this way: %s, so there is no way back", errWrongWay, reason), "to see the next step:  kubeadm-finalize ca status")
}

func errAbandoned(stage api.Stage) error {
	next := "start a new rotation:  kubeadm-finalize ca rotate start --out FILE"
	if stage != api.StageNone {
		next = "on each control-plane node, leave it:  " + moveCommand(stage, api.StageNone) + "\nthen " + next
	}
	return remedy.With(fmt.Errorf("%w: it has gone back, and has abandoned its new key", errWrongWay), next)
}

func errShortLived(cause error, stage api.Stage) error {
	return remedy.With(fmt.Errorf("%w: %w", errWrongWay, cause),
		"on each control-plane node:  "+moveCommand(stage, stage-1)+"\ngo on back until the rotation is left, then start a new one with a longer --lifetime")
}

// republish tells the cluster again of a stage that is done. The Node may have been registered anew, without its
// report, and the node that should have published the stage may have been removed instead. Unless always is set,
// it does so only if the cluster lags.
func (n *node) republish(ctx context.Context, cluster Cluster, r *rotation, always bool) error {
	if !r.Done || n.Policy.DryRun {
		return nil
	}
	if lags, err := n.clusterLags(ctx, cluster, r); err != nil || !lags && !always {
		return err
	}
	return n.publishOnly(ctx, n.stagePublication(r))
}

// publishOnly has the engine publish with no change of the node's files.
func (n *node) publishOnly(ctx context.Context, publication plan.Publication) error {
	_, err := n.carryOut(ctx, &Change{node: n, publication: publication})
	return err
}

// restore brings back a stage that something has undone since, as "kubeadm certs renew" does.
func (n *node) restore(ctx context.Context, r *rotation) (repair.Outcome, error) {
	targets, err := n.targets(r)
	if err != nil {
		return repair.Outcome{}, err
	}
	if intact, err := n.filesAreAt(targets); intact || err != nil {
		return repair.Outcome{}, nil //nolint:nilerr // whatever else is wrong, the next stage reports it
	}
	n.say("This node's files are no longer those of the stage %q, so this run only restores them", r.Stage)
	again := *r
	again.Done, again.From = false, r.Stage-1
	return n.enter(ctx, move{from: r, to: &again})
}

// withoutRotation is a move on a node that has none under way. It may be the repeat of the last one.
func (n *node) withoutRotation(ctx context.Context, cluster Cluster, direction Direction) error {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	own := seen.member(n.facts.Name).position()
	if own.Rotation == "" || (own.Stage == api.StageFinish) != (direction == Forward) {
		return remedy.With(errors.New("no rotation is under way on this node"), "kubeadm-finalize ca status")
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
	n.say("This node has no stage left")
	return err
}
