package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// lastStageNotice must have been shown before a command without --until may enter the last stage.
const lastStageNotice = `the stage "finish" deletes the old keys, and cannot be undone`

// errUnconfirmed marks a refusal that lists what the administrator must confirm. The list has been recorded as shown.
var errUnconfirmed = errors.New("needs your confirmation")

// confirmation is a condition for entering a stage that only the administrator can verify.
type confirmation struct {
	text string
	// subjects identify what the text is about, such as each worker that is off. They are stored in the rotation's
	// file, so they must not change.
	subjects []string
	// usual means that the manual lists the condition for every such rotation, so it cannot come as a surprise.
	usual bool
}

func (g *stageChecks) ask(text string, subjects ...string) {
	g.toConfirm = append(g.toConfirm, confirmation{text: text, subjects: subjects})
}

func (g *stageChecks) askAlways(text, subject string) {
	g.toConfirm = append(g.toConfirm, confirmation{text: text, subjects: []string{subject}, usual: true})
}

// askAbout asks about some objects of one kind, if there are any.
func (g *stageChecks) askAbout(text, kind string, names []string) {
	if len(names) > 0 {
		g.ask(text+": "+api.Line(listOf(names, kind)), prefixed(kind+"/", names)...)
	}
}

// listOf is like api.SomeOf, for a list on which the administrator must act.
func listOf(names []string, noun string) string {
	const most = 50
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + api.Plural(len(names)-most, "more "+noun)
}

func prefixed(prefix string, names []string) (subjects []string) {
	for _, name := range names {
		subjects = append(subjects, prefix+name)
	}
	return subjects
}

func texts(confirmations []confirmation) (list []string) {
	for _, c := range confirmations {
		list = append(list, c.text)
	}
	return list
}

// subjectsOf returns the entries of rotation.Shown for a stage and its confirmations.
func subjectsOf(stage api.Stage, confirmations []confirmation) (subjects []string) {
	for _, c := range confirmations {
		for _, subject := range c.subjects {
			subjects = append(subjects, stage.String()+"/"+subject)
		}
	}
	return subjects
}

// hasShown reports whether earlier commands have shown all of the subjects since this node entered its current stage.
func (r *rotation) hasShown(subjects ...string) bool {
	return r.Shown == nil || sets.New(r.Shown...).HasAll(subjects...)
}

// checkConfirmed returns nil if the administrator has confirmed everything that the move needs.
//
// --confirm applies to what an earlier command on this node has shown, and with --until also to the usual conditions.
// This prevents two accidents. A command without --until that is repeated after a lost SSH connection cannot confirm the
// following stage. And a worker that is switched off cannot be locked out without the administrator knowing.
//
// A refusal shows every condition and records all subjects as shown, even if its text shortens a long list of names. So
// the command that the refusal suggests will pass. showNextStages also records what it shows, but "ca status" does not.
func (n *node) checkConfirmed(ctx context.Context, m move, request Request, needed []confirmation) error {
	stage, reasons := m.to.Stage, []string{}
	subjects := subjectsOf(stage, needed)
	if needed != nil {
		reasons = append(reasons, "confirm that "+strings.Join(texts(needed), "; and that "))
	}
	if stages[stage].noWayBack && request.Until == nil {
		subjects, reasons = append(subjects, stage.String()), append(reasons, lastStageNotice)
	}
	unknown := subjects
	if request.Until != nil {
		unknown = subjectsOf(stage, slices.DeleteFunc(slices.Clone(needed), func(c confirmation) bool { return c.usual }))
	}
	if (needed == nil || request.Confirmed) && m.from.hasShown(unknown...) {
		for _, c := range needed {
			n.say("You have confirmed that %s", c.text)
		}
		return nil
	}

	if err := n.recordShown(ctx, m.from, subjects); err != nil {
		return err
	}
	if request.Confirmed {
		reasons = append(reasons, "--confirm was not accepted, because this list has items that you have not been shown on this node before")
	}
	return remedy.Final(fmt.Errorf("the stage %q %w: %s", stage, errUnconfirmed, strings.Join(reasons, "; ")),
		"to see the complete lists:  kubeadm-finalize ca status\nthen, to continue:  "+withConfirm(moveCommand(m.from.Stage, *cmp.Or(request.Until, &stage)), needed != nil))
}

// showNextStages prints what the administrator must confirm before this node's next move, and records it as shown.
func (n *node) showNextStages(ctx context.Context, cluster Cluster, r *rotation) error {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	var subjects []string
	show := func(to api.Stage) {
		needed := n.confirmationsFor(ctx, cluster, seen, *r, r.Stage, to)
		for _, c := range needed {
			n.say("Before the stage %q, you must confirm that %s", to, c.text)
		}
		subjects = append(subjects, subjectsOf(to, needed)...)
	}
	if !r.abandoned() {
		show(r.Stage + 1)
		if stages[r.Stage+1].noWayBack {
			n.say("Note that %s", lastStageNotice)
			subjects = append(subjects, api.StageFinish.String())
		}
	}
	if r.From > r.Stage && !r.abandoned() {
		show(r.Stage - 1)
	}
	return n.recordShown(ctx, r, subjects)
}

// confirmationsFor returns what must be confirmed for a move between two stages, even if the other nodes are not ready
// for it yet.
func (n *node) confirmationsFor(ctx context.Context, cluster Cluster, seen view, r rotation, from, to api.Stage) []confirmation {
	if from == to || from == api.StageNone || r.CAs == nil {
		return nil
	}
	r.Stage = from
	g := &stageChecks{node: n, cluster: cluster, r: &r, seen: seen}
	g.checkMove(ctx, to)
	return g.toConfirm
}

// recordShown stores that the subjects were shown. It stores nothing after a signal, because the administrator's SSH
// connection may have been lost, and then nobody has read the output.
func (n *node) recordShown(ctx context.Context, r *rotation, subjects []string) error {
	if n.Policy.DryRun || r.hasShown(subjects...) {
		return nil
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	unlock, err := ledger.Ledger{Root: n.root}.Lock(ctx, true)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := n.rotation()
	if err != nil || !r.sameMove(stored) {
		return err // err is nil if another run has changed this node's stage
	}
	stored.Shown = sets.List(sets.New(stored.Shown...).Insert(subjects...))
	edit, err := n.store(stored)
	if err != nil {
		return err
	}
	return ledger.WriteFailed(change.Apply(n.root, []change.Edit{edit}))
}

// moveCommand returns the command that takes a node to a stage. The command names the stage, so that repeating it does
// not go further.
func moveCommand(from, to api.Stage) string {
	switch {
	case to < from:
		return "kubeadm-finalize ca rotate back --until " + to.String()
	case from == api.StageNone:
		return "kubeadm-finalize ca rotate start --from FILE"
	}
	return "kubeadm-finalize ca rotate next --until " + to.String()
}

// finishCommand returns the command that completes a stage which a node has entered, from either side.
func finishCommand(stage api.Stage) string {
	if stage == api.StageNone {
		return moveCommand(api.StagePrepare, stage)
	}
	return "kubeadm-finalize ca rotate next --until " + stage.String()
}

func withConfirm(command string, confirm bool) string {
	if confirm {
		return command + " --confirm"
	}
	return command
}
