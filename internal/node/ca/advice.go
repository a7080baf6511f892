package ca

// This file chooses the next step that "ca status" prints.

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// ownStep returns what this node must do before the state of the other nodes matters, or "". It compares this node's
// files with the cluster, because either may have been restored from a backup.
func (n *node) ownStep(ctx context.Context, status *api.CAStatus, cluster Cluster, seen view, r *rotation) (string, error) {
	if r == nil {
		return n.ownStepAtRest(ctx, status, cluster, seen)
	}
	unannounced := r.concernsWorkers() && seen.allAt(r) && (seen.announced == nil || seen.announced.Stage != r.Stage)
	switch stage, overtaken := seen.hasOvertaken(r, n.now()); {
	case overtaken:
		status.Waiting = append(status.Waiting, overtakenText)
		return "on this node:  " + moveCommand(r.Stage, stage), nil
	case !n.root.Exists(n.rotationPath()):
		status.Waiting = append(status.Waiting, n.rotationPath()+" is missing, but this node's other files are in the middle of a rotation")
		return n.adviceWithoutFile(r, seen), nil
	case !r.Done || n.mustRestore(r):
		return status.Next, nil // localStatus has set it
	case unannounced || seen.member(n.facts.Name).position() != r.Position:
		return "to tell the cluster about this node's stage, on this node:  " + finishCommand(r.Stage), nil
	}
	return "", nil
}

func (n *node) ownStepAtRest(ctx context.Context, status *api.CAStatus, cluster Cluster, seen view) (string, error) {
	if err := n.checkNotRestored(seen); err != nil && len(seen.othersRotating(n.facts.Name)) == 0 {
		status.Waiting = append(status.Waiting, err.Error())
		return remedy.Of(err), nil
	}
	if lags, err := n.clusterLags(ctx, cluster, nil); !lags {
		return "", err
	}
	status.Waiting = append(status.Waiting, "what the cluster publishes about its CAs does not match this node's files, as after a restore of etcd")
	return "wait for this node's timer, or run this on this node:  kubeadm-finalize run\nif that changes nothing:  " + finishCommand(api.StageFinish), nil
}

func followNow(workers []string) string {
	return "wait for the workers' timers, or run this on " + api.SomeOf(workers, "worker") + ":  kubeadm-finalize run"
}

// lead returns the stage that all control-plane nodes should reach. The latest move on any node decides the direction.
func (n *node) lead(seen view, r *rotation) (_ api.Stage, goingBack bool) {
	var reached []api.Stage
	for _, peer := range seen.controlPlanes() {
		if position := peer.in(r); position.Rotation != "" {
			reached = append(reached, position.Stage)
		}
	}
	reached = append(reached, r.Stage)
	lowest, highest := slices.Min(reached), slices.Max(reached)
	last := seen.lastMove()
	goingBack = last.Back || last.Number == 0 && r.From > r.Stage // an earlier release reports no moves
	switch {
	case stages[highest].noWayBack:
		return highest, false
	// If a node has left the rotation from its first stage, the others must leave it too.
	case goingBack, highest == api.StagePrepare && lowest == api.StageNone:
		return max(lowest, highest-1), true
	}
	return highest, false
}

// nextInRotation sets the next step of a rotation in status. r is nil if this node is not in the rotation.
//
// If any nodes have not completed the leading stage, the next step is for them to do so. Otherwise it runs the checks for
// the following stage, and reports what is missing and what must be confirmed.
func (n *node) nextInRotation(ctx context.Context, status *api.CAStatus, cluster Cluster, seen view, r *rotation) {
	if r == nil { // this node has not started the rotation yet, or has finished it
		r = &rotation{Position: seen.rotating()[0].position()}
	}
	lead, goingBack := n.lead(seen, r)
	if n.nextForOthers(ctx, status, cluster, seen, r, lead) {
		return
	}
	to, other := r.Stage+1, r.Stage-1
	if goingBack && !r.lacksKeyFor(Back) || r.lacksKeyFor(Forward) {
		to, other = other, to
	}
	if err := n.checkWay(seen, r, to); err != nil {
		status.Waiting, to, other = append(status.Waiting, err.Error()), other, to
	}
	g := n.check(ctx, cluster, r, to)
	status.Waiting, status.ToConfirm = slices.Concat(status.Waiting, g.behind, g.settling), append(status.ToConfirm, texts(g.toConfirm)...)
	status.Next = "on each control-plane node:  " + withConfirm(moveCommand(r.Stage, to), g.toConfirm != nil)
	if to < other && n.checkWay(seen, r, other) == nil && !r.lacksKeyFor(Forward) {
		status.Next += "\nto go forward again instead:  " + moveCommand(r.Stage, other)
	}
	if g.unsafe != nil {
		status.Waiting = append(status.Waiting, g.unsafe.Error())
	}
	g.adviseNodesBehind(status)
}

// adviseNodesBehind puts the nodes that hold up the move in front of the next step.
func (g *stageChecks) adviseNodesBehind(status *api.CAStatus) {
	// Each reason begins with the name of a node.
	var holding []string
	for _, m := range g.seen.members {
		if slices.ContainsFunc(g.behind, func(reason string) bool { return strings.HasPrefix(reason, m.name+" ") }) {
			holding = append(holding, m.name)
		}
	}
	if holding != nil {
		status.Next = followNow(holding) + "\nthen " + status.Next + "\nto go on without a worker that cannot follow, add --leave-behind NODE"
	}
}

// nextForOthers sets the next step if a control-plane node has not completed the stage lead, and reports whether it did.
func (n *node) nextForOthers(ctx context.Context, status *api.CAStatus, cluster Cluster, seen view, r *rotation, lead api.Stage) bool {
	var names []string
	var from api.Stage // the stage of those nodes
	peers := seen.controlPlanes()
	for _, peer := range peers {
		position := peer.in(r)
		if lead == api.StageFinish && position.Rotation == "" && peer.name == n.facts.Name && n.signsWith(r.Rotation) {
			continue
		}
		if (position.Stage != lead || !position.Done) && (names == nil || position.Stage == from) {
			names, from = append(names, peer.name), position.Stage
		}
	}
	switch source := slices.IndexFunc(peers, func(m member) bool { return m.in(r).Stage == lead && m.position().UnderWay() }); {
	case names == nil:
		return r.CAs == nil
	// No single move leads there. The node was replaced or restored, or the cluster has lost its report.
	case lead-from > 1 && source >= 0:
		status.Next = "on each control-plane node:  kubeadm-finalize run\nif that changes nothing, " + n.copyAdvice(peers[source].name, api.SomeOf(names, "node"))
		return true
	case lead-from > 1 && from == api.StageNone:
		status.Next = "on " + api.SomeOf(names, "node") + ":  kubeadm-finalize run\nif that changes nothing, see its next step there:  kubeadm-finalize ca status"
		return true
	case from == lead:
		status.Next = "on " + api.SomeOf(names, "node") + ":  " + finishCommand(lead)
		return true
	}
	status.Next = "on " + api.SomeOf(names, "node") + ":  " + moveCommand(from, lead)
	status.ToConfirm = append(status.ToConfirm, texts(n.confirmationsFor(ctx, cluster, seen, *r, from, from+api.Stage(cmp.Compare(lead, from))))...)
	// A node that has finished no longer has the rotation's CAs, so it cannot run the checks. But the last stage
	// needs confirmation only for old pods, and status.OldPods already lists those.
	if len(status.ToConfirm) > 0 || r.CAs == nil && from == api.StageRetire && len(status.OldPods) > 0 {
		status.Next += " --confirm"
	}
	// The nodes ahead have passed these checks, but a restore of etcd can make them fail again.
	if r.CAs != nil && from == r.Stage && lead > from {
		g := n.check(ctx, cluster, r, from+1)
		status.Waiting = append(status.Waiting, g.behind...)
		g.adviseNodesBehind(status)
	}
	return true
}
