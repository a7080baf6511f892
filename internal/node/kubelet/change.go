// Package kubelet implements the engine's interfaces for the kubelet: how its client certificate is changed, where a
// new certificate comes from, and how the kubelet is restarted and proven.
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

// Phase is the name of the phase that plans the Change, and the label of its progress lines.
const Phase = "kubelet-finalize"

// errNoFirstCertificate keeps a run with nothing to edit from reporting success before "kubeadm init" or "kubeadm
// join" has finished.
var errNoFirstCertificate = remedy.With(errors.New("the kubelet has no certificate yet"),
	"to look for its Pending CSR:  kubectl get csr\nif there is none, read the kubelet's log:  journalctl -u kubelet")

// Change is the state that the kubelet's client credential should reach. The sub-phases fill it in together.
type Change struct {
	// Use is the existing credential that the kubelet should use, unless a new certificate is issued.
	Use *ondisk.Credential
	// Issue is the reason to get a new certificate, or "". The rotation setting decides where that certificate is
	// installed.
	Issue string

	FillStore   bool        // point kubelet-client-current.pem at Use
	RetireStore bool        // remove unusable files from the certificate directory
	Form        ondisk.Form // how the kubeconfig should hold its credential; empty for no change
	// Reconnect writes the server address and CA that the survey used into the kubeconfig.
	Reconnect bool
	// FollowCluster writes the CAs listed in cluster-info into the kubeconfig and ca.crt. It requires Reconnect.
	FollowCluster bool
	// Complete means that the phases have decided which credential the kubelet must run with. A kubelet that runs with
	// a different credential is then restarted, even if no file needs an edit.
	Complete bool

	plan  *plan.Plan
	given *pki.Pair // the operator's certificate, once it has been checked
}

// ChangeIn returns the plan's change to the kubelet's client credential, and adds one if the plan has none yet.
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
		// Writing the files could be enough to register the Node again, because systemd keeps restarting a kubelet
		// that exits.
		return fmt.Sprintf("the cluster has no Node %q, and only a manual run registers it again", facts.Name)
	case facts.Node.Kubeconfig.Form == ondisk.Foreign && !facts.TokenDead:
		return "the token in " + facts.Node.Kubeconfig.Path + " might be rejected only temporarily, so only a manual run replaces it"
	case facts.Reverted() && !c.Urgent():
		return "someone has reverted the last change to " + facts.Node.Kubeconfig.Path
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
		// The kubeconfig is never switched to a server that has not accepted this node.
		return nil, cmp.Or(result.Err, c.unprovenMove())
	case c.given != nil:
		return c.edits(c.given)
	case result.Err == nil:
		return c.edits(result.Pair)
	case c.plan.Policy.Certificate != nil || errors.Is(result.Err, issue.ErrDenied):
		// Do not fall back on other files if the operator's certificate is unusable, or if someone denied the CSR.
		return nil, result.Err
	case errors.Is(result.Err, issue.ErrNoGain):
		return c.edits(nil)
	}

	// No new certificate was obtained, so make the other edits only if they repair a fault. If the API server is
	// unreachable, removing unusable files lets a kubelet with a bootstrap kubeconfig keep trying by itself.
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

// Record implements plan.Change. It stores what later runs need to avoid repeating the same work: which edit this tool
// made to the kubeconfig, and which certificate was issued, even if it was too short-lived to install.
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
		c.plan.Say("The kubelet does not need a restart yet. If it has not been restarted by " + pki.Moment(postponed.Due) + ", the first run after that time will restart it")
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

// announceRecovery records an Event, so that an administrator can see that the recovery token was used. The timeout is
// short, because the kubelet's start waits for it.
func (c *Change) announceRecovery(ctx context.Context, pair *pki.Pair) error {
	facts := c.plan.Facts
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	event := kube.Event{
		Type: corev1.EventTypeNormal, Reason: "CredentialRecovered",
		Message: "the kubelet obtained a new certificate with the recovery token " + facts.RecoveryToken().ID(),
	}
	return kube.Use(facts.Node.Endpoint, kube.Identity{Pair: pair}, c.plan.Surveyor.Now, func(client *kube.Client) error {
		return event.Record(ctx, client.API(), facts.Name, facts.ServerNow())
	})
}
