package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/journal"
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

// Start begins a rotation on this node, with the stage "prepare".
func Start(ctx context.Context, options Options, source Source) (repair.Outcome, error) {
	n, err := open(ctx, options)
	if err != nil {
		return repair.Outcome{}, err
	}
	stored, err := n.rotation()
	switch {
	case err != nil:
		return repair.Outcome{}, err
	case stored != nil && stored.Stage != api.StagePrepare:
		return repair.Outcome{}, errRotating(n.facts.Name)
	case stored != nil:
		return n.startAgain(ctx, stored, source)
	}
	made, err := n.obtain(source, rotating, func(ca authority) (newCA, error) { return n.succeed(ca, source.Lifetime) })
	if err != nil {
		return repair.Outcome{}, err
	}
	r := &rotation{Position: api.Position{Rotation: pki.KeyHash(made.CAs[0].cert()), Done: true}, Handover: cmp.Or(source.Out, source.From)}
	for i, ca := range made.present {
		if err := n.mayRotate(ca); err != nil {
			return repair.Outcome{}, err
		}
		r.CAs = append(r.CAs, succession{Old: newCA{Name: ca.name, Certificate: ca.Chain, Key: string(ca.KeyPEM())}, New: made.CAs[i]})
	}
	cluster, err := n.connect(ctx)
	if err != nil {
		return repair.Outcome{}, err
	}
	defer cluster.Close()
	seen, err := observe(ctx, cluster)
	if err != nil {
		return repair.Outcome{}, err
	}
	if r.Since = made.present[0].NotBefore(); seen.announced != nil {
		r.Since = seen.announced.Since
	}
	return n.enter(ctx, move{from: r, to: r.entering(api.StagePrepare), cluster: cluster, handover: made.edits})
}

// startAgain finishes a start that was cut short. It writes the --out file again if that is lost.
func (n *node) startAgain(ctx context.Context, stored *rotation, source Source) (repair.Outcome, error) {
	source.Names = nil
	for _, ca := range stored.CAs {
		source.Names = append(source.Names, ca.New.Name)
	}
	made, err := n.obtain(source, rotating, func(ca authority) (newCA, error) { return stored.of(ca.name).New, nil })
	if err != nil {
		return repair.Outcome{}, err
	}
	if pki.KeyHash(made.CAs[0].cert()) != stored.Rotation {
		return repair.Outcome{}, remedy.With(errors.New("this node has begun another rotation than the one in that file"), "to leave that one:  kubeadm-finalize ca rotate back")
	}
	again := *stored
	again.Handover = cmp.Or(source.Out, source.From, stored.Handover)
	return n.enter(ctx, move{from: stored, to: &again, handover: made.edits})
}

func (n *node) succeed(ca authority, lifetime time.Duration) (newCA, error) {
	if err := n.mayRotate(ca); err != nil {
		return newCA{}, err
	}
	successor, endorsement, err := pki.Successor(ca.Pair, n.now(), n.expiry(lifetime))
	if err != nil {
		return newCA{}, err
	}
	return newCA{Name: ca.name, Certificate: successor.Chain, Key: string(successor.KeyPEM()), Endorsement: pki.Bundle{endorsement}}, nil
}

func (n *node) mayRotate(ca authority) error {
	switch file := n.file(ca.name); {
	case ca.ExpiredAt(n.now()):
		return remedy.With(fmt.Errorf("%s has expired, and only a cluster that works can go through a rotation", ca.name), api.ExtendCA)
	case len(file.Chain) > 1:
		return remedy.With(fmt.Errorf("%s holds more than one certificate, as in the middle of another change", file.Path), "take out those that are no longer needed, then run this again")
	case ca.name == pki.ClusterCA && ca.Leaf().MaxPathLenZero:
		return remedy.With(fmt.Errorf("%s has a path length of zero, so it cannot endorse a successor", file.Path), "extend it instead:  kubeadm-finalize ca extend --out FILE")
	}
	return nil
}

// Move takes this node one stage on or back, or finishes such a move that was cut short.
// confirmed says that the administrator vouches for what no gate can see.
func Move(ctx context.Context, options Options, direction Direction, confirmed bool) (repair.Outcome, error) {
	n, err := open(ctx, options)
	if err != nil {
		return repair.Outcome{}, err
	}
	r, err := n.rotation()
	switch {
	case err != nil:
		return repair.Outcome{}, err
	case r == nil:
		return repair.Outcome{NodeName: n.facts.Name}, n.withoutRotation(ctx, direction)
	}
	switch {
	case direction == Back && r.expired(n.now(), names...):
		return repair.Outcome{}, remedy.With(errors.New("an old CA has expired, so there is no way back"), "kubeadm-finalize ca rotate next")
	case r.Stage < api.StageSwitch && r.expired(n.now(), pki.ClusterCA, pki.EtcdCA):
		// The cluster is down, so no gate can be asked. Workers take the endorsement whatever its dates.
		return n.enter(ctx, move{from: r, to: r.entering(api.StageSwitch)})
	case !r.Done && cmp.Compare(r.Stage, r.From) == int(direction):
		n.say("Finishing the stage %q, which an earlier run began", r.Stage)
		return n.enter(ctx, move{from: r, to: r})
	case r.Stage == api.StageFinish:
		return repair.Outcome{}, remedy.With(errors.New("there is no way back from the last stage"), "kubeadm-finalize ca rotate next")
	}

	if r.Done && direction == Forward {
		if outcome, err := n.restore(ctx, r); err != nil || outcome.Changed() {
			return outcome, err
		}
	}
	cluster, err := n.connect(ctx)
	if err != nil {
		return repair.Outcome{}, err
	}
	defer cluster.Close()
	m := move{from: r, to: r.entering(r.Stage + api.Stage(direction)), cluster: cluster}
	if r.Done && !n.Policy.DryRun {
		// A Node that was deleted and registered again has lost its report.
		if err := n.report(ctx, cluster, r.Position); err != nil {
			return repair.Outcome{}, err
		}
		// The node that should have done this may have been removed instead.
		if err := n.publish(ctx, cluster, r); err != nil {
			return repair.Outcome{}, err
		}
	}
	if err := n.pass(ctx, m, confirmed); err != nil {
		return repair.Outcome{}, err
	}
	return n.enter(ctx, m)
}

// restore brings back a stage that something has undone since, as "kubeadm certs renew" does.
func (n *node) restore(ctx context.Context, r *rotation) (repair.Outcome, error) {
	targets, err := n.targets(r)
	if err != nil {
		return repair.Outcome{}, err
	}
	c := &trustChange{node: n, targets: targets, first: func() ([]change.Edit, error) { return nil, nil }}
	options := n.Options.Options
	options.Phases = []kubeadm.Phase{c.phase()}
	if repair.Assess(ctx, options); len(c.edits) == 0 {
		return repair.Outcome{}, nil // whatever else is wrong, the next stage reports it
	}
	n.say("This node's files are no longer those of the stage %q, so this run only restores them", r.Stage)
	again := *r
	again.Done, again.From = false, r.Stage-1
	return n.enter(ctx, move{from: r, to: &again})
}

// withoutRotation is a move on a node that has none under way. It may be the repeat of the last one.
func (n *node) withoutRotation(ctx context.Context, direction Direction) error {
	cluster, err := n.connect(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	own := seen.member(n.facts.Name).position()
	if own.Rotation == "" || (own.Stage == api.StageFinish) != (direction == Forward) {
		return remedy.With(errors.New("no rotation is under way on this node"), "kubeadm-finalize ca status")
	}
	if seen.awaitsFinish() && !n.Policy.DryRun {
		err = n.announce(ctx, cluster, func(a *api.Announcement) {
			for _, old := range a.CAs[1:] {
				a.Retired = append(a.Retired, pki.KeyHash(old))
			}
			a.Stage, a.CAs = api.StageFinish, a.CAs[:1]
		})
	}
	n.say("This node has no stage left")
	return err
}

// move is one node's way from one stage to another, or through the rest of one that it has begun.
type move struct {
	from, to *rotation
	// cluster is nil if the other nodes need not, or cannot, be asked.
	cluster  Cluster
	handover []change.Edit
}

// enter makes the move, whose gate has been passed.
func (n *node) enter(ctx context.Context, m move) (outcome repair.Outcome, err error) {
	c := &trustChange{node: n, first: func() ([]change.Edit, error) { return n.begin(ctx, m) }}
	if c.targets, err = n.targets(m.to); err != nil {
		return outcome, err
	}
	if m.cluster != nil {
		// From now on the others must not go the other way, even if this run is killed.
		c.recorded = func(ctx context.Context) error { return n.report(ctx, m.cluster, m.to.Position) }
	}
	n.say("Stage %q: %s", m.to.Stage, purpose[m.to.Stage])
	n.Policy.Staged = true
	if outcome, err = n.carryOut(ctx, c); err != nil || n.Policy.DryRun {
		return outcome, err
	}
	edits, err := n.conclude(ctx, *m.to)
	outcome.Edits = append(outcome.Edits, edits...)
	return outcome, unfinished(err)
}

var purpose = map[api.Stage]string{
	api.StageNone:    "leave the rotation, and delete the new key",
	api.StagePrepare: "trust only the old CA, and let the controller manager sign under a bundle",
	api.StageTrust:   "trust both CAs, and sign with the old one",
	api.StageSwitch:  "trust both CAs, and sign with the new one",
	api.StageReissue: "have the workers get certificates from the new CA",
	api.StageRetire:  "trust only the new CA on the control plane",
	api.StageFinish:  "have the workers drop the old CA, and delete its key",
}

// begin returns the edits that record the move. It looks at the other nodes once more, since this one may have waited for its turn.
func (n *node) begin(ctx context.Context, m move) ([]change.Edit, error) {
	stored, err := n.rotation()
	switch {
	case err != nil:
		return nil, err
	case stored == nil && m.from.Moves > 0, stored != nil && stored.Moves != m.from.Moves && stored.Moves != m.to.Moves:
		return nil, remedy.With(errors.New("another run has moved this node meanwhile"), "kubeadm-finalize ca status")
	case m.cluster != nil:
		seen, err := observe(ctx, m.cluster)
		if err != nil {
			return nil, err
		}
		if behind := seen.outOfStep(n.facts.Name, m.from, m.to.Stage); behind != nil {
			return nil, refusal(m, behind)
		}
	}
	edit, err := n.store(m.to)
	return n.unwritten(append(slices.Clone(m.handover), edit)), err
}

// conclude follows the engine's proof. It tells the cluster before it marks the stage as done, so a
// kill leaves a stage that the same command finishes.
func (n *node) conclude(ctx context.Context, r rotation) ([]change.Edit, error) {
	if err := n.look(ctx); err != nil {
		return nil, err
	}
	cluster, err := n.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	if err := n.proveTrust(ctx, cluster, &r); err != nil {
		return nil, err
	}
	r.Done = true
	if err := n.report(ctx, cluster, r.Position); err != nil {
		return nil, err
	}
	if err := n.publish(ctx, cluster, &r); err != nil {
		return nil, err
	}
	edits, err := n.markDone(ctx, &r)
	if err != nil {
		return nil, err
	}
	n.say("This node has done the stage %q", r.Stage)
	if r.over() {
		return edits, n.sayWhatRemains(ctx, cluster, nil)
	}
	return edits, n.sayWhatRemains(ctx, cluster, &r)
}

func (n *node) markDone(ctx context.Context, r *rotation) ([]change.Edit, error) {
	unlock, err := journal.Folder{Root: n.root}.Lock(ctx, true)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if stored, err := n.rotation(); err != nil || stored == nil || stored.Moves != r.Moves {
		return nil, err // another run of the same command has got here first
	}
	edit, err := n.store(r)
	edits := []change.Edit{edit}
	if err == nil && r.over() {
		edits, err = n.clearAway(r, edit)
	}
	if err != nil {
		return nil, err
	}
	edits = n.unwritten(edits)
	for _, name := range names {
		change.Sweep(n.root, filepath.Dir(n.keyFile(name))) // a killed run may have left a key there
	}
	if err := change.Apply(n.root, edits); err != nil {
		return nil, journal.WriteFailed(err)
	}
	if r.over() {
		for _, edit := range edits {
			n.say("%s %q", edit.Done(), edit.Path)
		}
	}
	return edits, nil
}

// clearAway returns the edits that leave the files as kubeadm has them. The controller manager is
// proven with its old flag by now, and no longer reads a certificate from ca.key.
func (n *node) clearAway(r *rotation, stored change.Edit) (edits []change.Edit, err error) {
	if ca := r.of(pki.ClusterCA); ca != nil {
		signer, _ := ca.roles(r.Stage)
		edit, err := replace(n.root, n.keyFile(pki.ClusterCA), []byte(signer.Key), 0o600)
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit)
	}
	gone := hostfs.Entry{Kind: hostfs.Absent}
	if r.Handover != "" {
		edit, err := replace(n.root, r.Handover, nil, 0)
		if err != nil {
			return nil, err
		}
		text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), edit.Before.Data) // what does not decode is not ours
		if h, err := decodeHandover(text, rotating); err == nil && pki.KeyHash(h.CAs[0].cert()) == r.Rotation {
			edit.After = gone
			edits = append(edits, edit)
		}
	}
	stored.After = gone
	return append(edits, stored), nil
}
