// Package kubelet holds what the engine does not know about the kubelet: the change of its client
// certificate, where a new one comes from, and how the kubelet is restarted and proven.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Phase is the name of the phase that makes the Change, and heads its lines of progress.
const Phase = "kubelet-finalize"

// errNoFirstCertificate keeps a phase that has no work on this node from passing for a finished init or join.
var errNoFirstCertificate = remedy.With(errors.New("the kubelet has no certificate yet"),
	"look for its Pending request:  kubectl get csr\nor for why it makes none:      journalctl -u kubelet")

// Change is the state that the kubelet's client credential should reach. The sub-phases fill it in together.
type Change struct {
	// Use is the credential on disk that the kubelet gets, unless a new one is issued.
	Use *ondisk.Credential
	// Issue says why a new certificate is wanted. It is installed in the form that rotation calls for.
	Issue string

	FillStore   bool        // make the store's link lead to Use
	RetireStore bool        // remove whatever in the store cannot work
	Form        ondisk.Form // what to make of the kubeconfig; empty to leave it
	// Reconnect gives the kubeconfig the server and CA through which the facts were taken.
	Reconnect bool
	// FollowCluster gives the kubeconfig and ca.crt the CAs that the cluster has announced. It needs Reconnect.
	FollowCluster bool
	// Complete says that the phases have settled which credential the kubelet must run with, so a
	// kubelet that runs with another is restarted even if no file needs an edit.
	Complete bool

	plan  *plan.Plan
	given *pki.Pair // the operator's certificate, once it has been checked
}

// ChangeIn returns the plan's change of the kubelet's client credential, and adds it if there is none yet.
func ChangeIn(p *plan.Plan) *Change {
	for _, planned := range p.Changes {
		if c, ok := planned.(*Change); ok {
			return c
		}
	}
	c := &Change{plan: p}
	p.Changes = append(p.Changes, c)
	return c
}

// Note adds a line of progress about this change.
func (c *Change) Note(text string) {
	c.plan.Notes = append(c.plan.Notes, plan.Note{Phase: Phase, Text: text, About: c})
}

// Urgent implements plan.Change.
func (c *Change) Urgent() bool { return c.plan.Facts.Urgent() }

// Hold implements plan.Change.
func (c *Change) Hold() string {
	switch facts := c.plan.Facts; {
	case facts.NodeMissing():
		// New files alone could bring it back, since systemd keeps starting a kubelet that exits.
		return fmt.Sprintf("the cluster has no Node %q, and only a run by hand brings one back", facts.Name)
	case facts.Node.Kubeconfig.Form == ondisk.Foreign && !facts.TokenDead:
		return "the token in " + facts.Node.Kubeconfig.Path + " may work again, and only a run by hand replaces it"
	case facts.Reverted() && !c.Urgent():
		return "someone has undone the last change to " + facts.Node.Kubeconfig.Path
	}
	return ""
}

// Edits implements plan.Change.
func (c *Change) Edits(result issue.Result) ([]change.Edit, error) {
	facts := c.plan.Facts
	switch {
	case c.Issue == "" && c.plan.Policy.Occasion == plan.AfterInit && len(facts.Node.Credentials()) == 0:
		return nil, errNoFirstCertificate
	case c.moves() && !c.provenElsewhere(result):
		return nil, cmp.Or(result.Err, c.unprovenMove())
	case c.given != nil:
		return c.edits(c.given)
	case result.Err == nil:
		return c.edits(result.Pair)
	case c.plan.Policy.Certificate != nil || errors.Is(result.Err, issue.ErrDenied):
		return nil, result.Err
	case errors.Is(result.Err, issue.ErrNoGain):
		return c.edits(nil)
	}

	// Without the new certificate, the rest is done only if it repairs a fault. With the server away,
	// a kubelet that has a bootstrap kubeconfig can be left to keep trying.
	helps := c.Use != nil || !facts.Server.Reachable() && c.RetireStore
	if !helps || facts.Fault() == nil {
		return nil, result.Err
	}
	edits, err := c.edits(nil)
	if err != nil || !changesCredential(facts, edits) {
		return nil, result.Err
	}
	return edits, nil
}

// Affects implements plan.Change.
func (c *Change) Affects() []plan.Service {
	if !c.Complete {
		return nil
	}
	return []plan.Service{c.plan.Service(ledger.Kubelet)}
}

// Record implements plan.Change. It stores what later runs need in order not to loop: which edit of
// the kubeconfig is ours, and which certificate was issued, even if that was too short to install.
func (c *Change) Record(ctx context.Context, writer *ledger.Writer, result issue.Result, edits []change.Edit) error {
	facts := c.plan.Facts
	if c.given != nil {
		result = issue.Result{Pair: c.given, IssuedAt: facts.ServerNow().UTC()}
	}
	installed := result.Pair != nil && result.Err == nil

	var postponed ledger.Postponed
	if NewService(c.plan).postpones(edits) {
		written := edits[slices.IndexFunc(edits, func(edit change.Edit) bool { return edit.Path == facts.Node.Kubeconfig.File.Path })]
		postponed = facts.Postponement(written.After.Data)
		c.plan.Say("The kubelet needs no restart yet. If it is still running on " + pki.Moment(postponed.Due) + ", the next run restarts it")
	}

	err := writer.Update(func(state *ledger.State) {
		if old := &facts.Node.Kubeconfig; plan.Touches(edits, old.File.Path) {
			state.Replaced = ledger.Replaced{Pointed: facts.Kubelet.Rotation && old.Form != ondisk.Pointer, Postponed: postponed}
			if pair := old.Credential.Pair; pair != nil && (installed || c.Use != nil && !pair.Same(c.Use.Pair)) {
				state.Replaced.Fingerprint = pair.Fingerprint()
			}
		}
		if installed || errors.Is(result.Err, issue.ErrNoGain) {
			state.Issued = ledger.Issued{Fingerprint: result.Pair.Fingerprint(), At: result.IssuedAt, NotAfter: result.Pair.NotAfter()}
		}
	})
	if c.given != nil {
		err = errors.Join(err, writer.ClearPendingKey(ledger.Exchange))
	}
	if installed && result.From == issue.RecoveryToken {
		err = errors.Join(err, c.announceRecovery(ctx, result.Pair))
	}
	return err
}

// announceRecovery lets an administrator see that a token was used. The kubelet's start waits for it, so it is given little time.
func (c *Change) announceRecovery(ctx context.Context, pair *pki.Pair) error {
	facts := c.plan.Facts
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	event := kube.Event{
		Type: corev1.EventTypeNormal, Reason: "CredentialRecovered",
		Message: "the kubelet has got a new certificate with the recovery token " + facts.RecoveryToken().ID(),
	}
	return kube.Use(facts.Node.Endpoint, kube.Identity{Pair: pair}, c.plan.Surveyor.Now, func(client *kube.Client) error {
		return event.Record(ctx, client.API(), facts.Name, facts.ServerNow())
	})
}
