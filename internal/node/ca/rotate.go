package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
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
	// Confirmed is the --confirm flag. See checkConfirmed for what it applies to.
	Confirmed bool
	// LeaveBehind names the workers that this node no longer waits for.
	LeaveBehind []string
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
// happened in the meantime. An error that a retry cannot fix keeps its own advice.
func (q Request) advise(err error, to api.Stage) error {
	if err == nil || errors.Is(err, errUnconfirmed) || errors.Is(err, errWrongWay) || errors.Is(err, errNoRotation) {
		return err
	}
	if q.Until != nil {
		to = *q.Until
	}
	repeat := fmt.Sprintf("kubeadm-finalize ca rotate %s --until %s", q.Direction, to)
	for _, name := range q.LeaveBehind {
		repeat += " --leave-behind " + remedy.Quote(name)
	}
	return remedy.Final(err, strings.TrimPrefix(remedy.Of(err)+"\nto try again, use this command:  "+withConfirm(repeat, q.Confirmed), "\n"))
}

// errWrongWay marks a refusal that a retry cannot fix.
var errWrongWay = errors.New("this rotation cannot continue")

var errNoRotation = remedy.With(errors.New("no rotation is in progress on this node"), "to see the next step:  kubeadm-finalize ca status")

// Move takes this node forward or back through a rotation, by one stage or until the requested stage.
func Move(ctx context.Context, options Options, request Request) (repair.Outcome, error) {
	bounded, cancel := options.bound(ctx)
	defer cancel()
	n, err := open(bounded, options)
	if err != nil {
		return repair.Outcome{}, err
	}
	return n.move(ctx, request, repair.Outcome{NodeName: n.facts.Name})
}

// move is Move. total is what the command has done so far.
func (n *node) move(ctx context.Context, request Request, total repair.Outcome) (repair.Outcome, error) {
	n.goesBack = request.Direction == Back
	for first, more := true, true; more; first = false {
		var began *rotation
		var to api.Stage
		outcome, err := n.patiently(ctx, func(ctx context.Context) (outcome repair.Outcome, err error) {
			r, err := n.findRotation(ctx)
			switch {
			case err != nil:
				return outcome, err
			// Somebody has given another command while this one was waiting, perhaps to go the other way.
			case began != nil && !r.isAtOrAfter(began, to):
				return outcome, remedy.With(fmt.Errorf("%w, because another run changed this node's stage while this command was waiting", errWrongWay), "to see the next step:  kubeadm-finalize ca status")
			case r == nil:
				more = false
				return n.withoutRotation(ctx, request.Direction)
			}
			began, r.LeftBehind = cmp.Or(began, r), sets.List(sets.New(r.LeftBehind...).Insert(request.LeaveBehind...))
			outcome, to, err = n.step(ctx, r, request, first)
			return outcome, err
		})
		if total.Changed() {
			err = repair.Unproven(err)
		}
		if total = total.Then(outcome); err != nil {
			return total, request.advise(err, to)
		}
		r, err := n.rotation()
		if err != nil {
			return total, repair.Unproven(err)
		}
		more = more && r != nil && request.Until != nil && !request.reached(r) && !n.Policy.DryRun
	}
	bounded, cancel := n.bound(ctx)
	defer cancel()
	n.sayWhatFollows(bounded)
	return total, nil
}

// isAtOrAfter reports whether r, which may be nil, is still as began was, or has only entered the stage to.
func (r *rotation) isAtOrAfter(began *rotation, to api.Stage) bool {
	return began.sameMove(r) || r != nil && (r.Stage == to || r.Rebuilt && r.Stage == began.Stage) || r == nil && stages[to].ends
}

// findRotation is currentRotation. It asks the cluster only if the rotation's file is missing.
func (n *node) findRotation(ctx context.Context) (*rotation, error) {
	if r, err := n.rotation(); r != nil || err != nil {
		return r, err
	}
	seen, silence := n.observeOnce(ctx)
	r, err := n.rebuild(seen)
	if r != nil {
		r.silence = silence
	}
	return r, err
}

func (n *node) observeOnce(ctx context.Context) (seen view, err error) {
	err = n.withCluster(ctx, func(cluster Cluster) (err error) {
		seen, err = observe(ctx, cluster)
		return err
	})
	return seen, err
}

// step performs one move, and returns the stage to which the move leads.
//
// It first handles the special cases, which either refuse the move or enter a stage without checking the cluster.
// Otherwise step makes a normal move. If mayRestore is set, a forward move from a completed stage first compares the
// node's files with that stage. If they no longer match, step only restores them.
func (n *node) step(ctx context.Context, r *rotation, request Request, mayRestore bool) (_ repair.Outcome, to api.Stage, err error) {
	direction := request.Direction
	enterUnasked := func(next *rotation) (repair.Outcome, api.Stage, error) {
		outcome, err := n.enter(ctx, move{from: r, to: next, rescues: true})
		return outcome, next.Stage, err
	}
	switch {
	case request.passed(r.Stage):
		n.say("This node is at the stage %q, so there is nothing to do for the stage %q", r.Stage, *request.Until)
		return repair.Outcome{}, r.Stage, nil
	case request.reached(r) && n.mustRestore(r):
		return n.restore(ctx, r)
	case request.reached(r):
		n.say("This node has done the stage %q already", r.Stage)
		var outcome repair.Outcome
		return outcome, r.Stage, n.withCluster(ctx, func(cluster Cluster) error { return n.republish(ctx, cluster, r) })
	case direction == Back && r.stage().noWayBack:
		return repair.Outcome{}, r.Stage, errNoWayBack("this node has entered the last stage")
	case direction == Forward && r.silence != nil:
		return repair.Outcome{}, r.Stage, r.silence
	case r.lacksKeyFor(direction) && (r.Done || request.Until == nil || *request.Until != r.Stage):
		seen, _ := n.observeOnce(ctx) // without the cluster, the advice names no other node
		return repair.Outcome{}, r.Stage, remedy.With(fmt.Errorf("%w in that direction, because %s was lost with a key that it needs", errWrongWay, n.rotationPath()), n.adviceWithoutFile(r, seen))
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
	}
	if direction == Back && (request.Until == nil || *request.Until < r.Stage) && !n.Surveyor.Offline {
		if silence := n.awaitCluster(ctx, r); silence != nil {
			next, err := n.retreat(ctx, r, request, silence)
			if err != nil {
				return repair.Outcome{}, r.Stage - 1, err
			}
			return enterUnasked(next)
		}
	}
	switch {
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

	if r.Done && direction == Forward && mayRestore && n.mustRestore(r) {
		return n.restore(ctx, r)
	}
	return n.stepWithChecks(ctx, r, request)
}

// stepWithChecks is the normal move. It brings the cluster's objects up to date with the current stage, runs the checks
// for the adjacent stage, and enters that stage.
func (n *node) stepWithChecks(ctx context.Context, r *rotation, request Request) (outcome repair.Outcome, to api.Stage, err error) {
	to = r.Stage + api.Stage(request.Direction)
	cluster, err := n.connect(ctx)
	if err != nil {
		return outcome, to, err
	}
	defer cluster.Close()
	m := move{from: r, to: r.entering(to), cluster: cluster}
	seen, err := observe(ctx, cluster)
	if err != nil {
		return outcome, to, refusal(m, []string{err.Error()})
	}
	if err := seen.checkLeftBehind(request.LeaveBehind); err != nil {
		return outcome, to, err
	}
	if stage, overtaken := seen.hasOvertaken(r, n.now()); overtaken {
		if cmp.Compare(stage, r.Stage) != int(request.Direction) || request.passed(stage) {
			return outcome, to, remedy.With(fmt.Errorf("%w: %s", errWrongWay, overtakenText), "on this node:  "+moveCommand(r.Stage, stage))
		}
		n.say("Going directly to the stage %q, because %s", stage, overtakenText)
		outcome, err = n.enter(ctx, move{from: r, to: r.entering(stage), rescues: true})
		return outcome, stage, err
	}
	// A node whose files do not match its stage must not say that they do. It can still go back.
	if request.Direction == Forward || !n.mustRestore(r) {
		if err := n.republish(ctx, cluster, r); err != nil {
			return outcome, to, err
		}
	}
	if err := n.pass(ctx, m, request); err != nil {
		return outcome, to, err
	}
	if err := n.queue(ctx, m); err != nil {
		return outcome, to, err
	}
	outcome, err = n.enter(ctx, m)
	return outcome, to, err
}

// checkLeftBehind refuses a name that is not a worker's, because a misspelled name would have no effect.
func (v view) checkLeftBehind(names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(v.workers(), func(m member) bool { return m.name == name }) {
			return remedy.With(fmt.Errorf("%w with --leave-behind, because the cluster has no worker named %q", errWrongWay, name), "to list the nodes:  kubectl get nodes")
		}
	}
	return nil
}

// awaitCluster returns nil if the cluster can be asked, and otherwise why not. A completed stage has been seen to work,
// so the cluster may then only be waiting for another node's restart, and gets some time.
func (n *node) awaitCluster(ctx context.Context, r *rotation) (silence error) {
	waiting, cancel := poll.Within(ctx, settleTime, 0.25)
	defer cancel()
	progress := poll.Progress(func(text string) { n.say("%s", text) })
	_ = wait.PollUntilContextCancel(waiting, time.Second, true, func(context.Context) (bool, error) { // the last error is the result
		_, silence = n.observeOnce(ctx)
		progress("the cluster", silence)
		return silence == nil || r.undoes(r.Stage-1), nil
	})
	return silence
}

// retreat returns the stage to which a node goes back if the cluster cannot be asked, because a stage may be the cause.
// Such a node cannot complete the stages on the way, so it skips those that change nothing. It makes only moves that the
// other nodes and the workers can bear without being asked, and only one in each command.
func (n *node) retreat(ctx context.Context, r *rotation, request Request, silence error) (*rotation, error) {
	to := r.Stage - 1
	// Workers and pods may have credentials from the new keys, which the stage "prepare" would drop.
	dropsUsedKeys := r.Stage == api.StageTrust && stages[r.Furthest].signs == nextCA
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !r.Done && r.From > r.Stage && (r.Stage <= api.StageTrust || n.retreated):
		return r, nil
	case n.retreated || dropsUsedKeys:
		return nil, silence
	case r.distrustsOld() && (r.Done || r.Stage > api.StageSwitch):
		return nil, errNoWayBack(workersDistrust)
	case r.undoes(to):
	case !request.Confirmed:
		return nil, remedy.Final(fmt.Errorf(`going back without the cluster %w: confirm that no other control-plane node is at a later stage than %q, or is running a "ca" command; %s`, errUnconfirmed, r.Stage, silence.Error()),
			"to see why the cluster does not answer:  kubeadm-finalize status\nto go back:  "+withConfirm(moveCommand(r.Stage, *cmp.Or(request.Until, &to)), true))
	case r.Stage == api.StageReissue && request.Until != nil && *request.Until < api.StageSwitch:
		to = api.StageTrust
	}
	n.retreated = true
	n.say("Going back without checking the other nodes: %s", api.Clip(silence.Error()))
	return r.entering(to), nil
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
// if the only node that had not completed the stage was removed from the cluster. It also restarts the kubelet if
// sa.key has been replaced since it started. And it releases a Lease that an earlier run has kept. It does nothing if none of that is needed.
func (n *node) republish(ctx context.Context, cluster Cluster, r *rotation) error {
	if !r.Done || n.Policy.DryRun {
		return nil
	}
	if lags, err := n.clusterLags(ctx, cluster, r); err != nil || !lags && !n.leftUnfinished() && !n.facts.StartedBefore(n.facts.TokenChange()) {
		return err
	}
	if r.Rebuilt { // it may not be stored
		return n.publishOnly(ctx, n.upkeep())
	}
	return n.publishOnly(ctx, n.stagePublication(r))
}

// publishOnly runs a publication through the engine without changing the node's certificates.
func (n *node) publishOnly(ctx context.Context, publication plan.Publication) error {
	_, err := n.carryOut(ctx, &Change{node: n, publication: publication})
	return err
}

// mustRestore reports whether the node's files differ from its stage. Another tool, such as "kubeadm certs renew", may
// have changed them, or the rotation's file may have been copied from another node.
func (n *node) mustRestore(r *rotation) bool {
	targets, err := n.targets(r)
	if err != nil {
		return false // entering a stage reports the same error
	}
	intact, err := n.filesAreAt(targets)
	return !intact && err == nil
}

// restore rewrites the files of the current stage.
func (n *node) restore(ctx context.Context, r *rotation) (repair.Outcome, api.Stage, error) {
	n.say("This node's files do not match the stage %q, so this step only restores them", r.Stage)
	again := *r
	again.Done, again.From = false, r.Stage-1
	outcome, err := n.enter(ctx, move{from: r, to: &again, rescues: true})
	return outcome, r.Stage, err
}

// withoutRotation handles a move on a node that has no rotation in progress. That is an error, unless the command
// repeats the move that ended the rotation. Either way it first updates the cluster's objects, because they may be why
// somebody was told to run the command.
func (n *node) withoutRotation(ctx context.Context, direction Direction) (outcome repair.Outcome, _ error) {
	return outcome, n.withCluster(ctx, func(cluster Cluster) error {
		seen, err := observe(ctx, cluster)
		if err != nil {
			return err
		}
		lags, err := n.clusterLags(ctx, cluster, nil)
		if err == nil && (lags || n.leftUnfinished()) && !n.Policy.DryRun {
			err = n.publishOnly(ctx, n.upkeep())
		}
		switch own := n.restingPosition(seen); {
		case err != nil:
			return err
		case own.Rotation == "" || (own.Stage == api.StageFinish) != (direction == Forward):
			return errNoRotation
		}
		n.say("This node has no more stages to do")
		return nil
	})
}
