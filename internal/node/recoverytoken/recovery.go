// Package recovery is a worker's side of docs/recovery.md: it takes the token that the cluster offers
// it, with the kubelet's credential alone. Using the token is one of the kubelet's sources.
//
// The file is always written first, and the Node's annotations then say what is in it. The cluster
// retires a token only once they name its successor, so a kill at any point leaves one that works.
package recoverytoken

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/cluster-bootstrap/util/secrets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Phase is the name of the phase that makes the Change, and heads its lines of progress.
const Phase = "recovery-token"

const syncAgain = "with an admin kubeconfig:  kubeadm-finalize cluster recovery sync\nthen run this again"

// Change brings the token's file up to date, and then the Node's annotations.
//
// It is never held back, so a token that cannot be taken or stored fails the timer's run. Otherwise
// the node would be switched off in the belief that it comes back. The other changes still go ahead.
type Change struct {
	plan.Plain
	plan *plan.Plan

	edits []change.Edit
	says  api.Enrolment // what the annotations are to be
}

// NewChange is for a node whose certificate the API server has accepted, and whose Node was read.
func NewChange(p *plan.Plan) *Change { return &Change{plan: p, says: p.Facts.Server.Node.Enrolment} }

// Need implements plan.Change. It needs no certificate, but this is where it may ask the API server.
func (c *Change) Need(ctx context.Context) (*issue.Need, error) {
	if err := c.decide(ctx); err != nil {
		return nil, err
	}
	// The edits of all changes are made together, and this one must not keep the kubelet's from being made.
	_, err := change.Preview(c.plan.Surveyor.Root, c.edits)
	return nil, err
}

func (c *Change) decide(ctx context.Context) error {
	facts := c.plan.Facts
	file, stored, said := facts.Node.Recovery, facts.RecoveryToken(), c.says
	switch id := stored.ID(); {
	case file.Unread:
		return remedy.With(file.Err, "move that file away, then run this again; the node will be given a new token")
	case said.Held == api.TokenLost: // the cluster is yet to delete all of this node's tokens
		return nil
	case said.Held != "" && id != said.Held && (id == "" || id != said.Offered):
		// It may be on a disk that has been replaced. So it is ended, and not fetched again.
		c.note("The token that this node had taken is not on its disk, so it asks for a new one")
		c.says.Held, c.says.Until = api.TokenLost, ""
		return c.store(ondisk.RecoveryToken{Node: facts.Name})
	case said.Offered == "" && said.Held == "":
		if file.File.Exists() && !facts.CanRecover() {
			c.note("The cluster has no token for this node any more")
			c.edit(hostfs.Entry{Kind: hostfs.Absent})
		}
		return nil
	}

	node, err := kube.New(facts.Node.Endpoint, kube.Identity{Pair: facts.Best().Pair}, c.plan.Surveyor.Now)
	if err != nil {
		return err
	}
	defer node.Close()
	next := stored
	if said.Offered != "" && said.Offered != stored.ID() {
		if next, err = c.take(ctx, node, said.Offered); err != nil {
			return fmt.Errorf("the recovery token that is offered to this node is not taken: %w", remedy.With(err, syncAgain))
		}
		c.note(fmt.Sprintf("The API server accepts the offered token %s, which expires on %s", next.ID(), next.Expires.Format(time.DateOnly)))
	}
	next.Servers = c.servers(ctx, node, stored.Servers)

	unprotected := c.claimReturn(ctx, next)
	if c.says == said && next.Token == stored.Token && slices.Equal(next.Servers, stored.Servers) {
		return nil
	}
	if unprotected != "" {
		c.note(unprotected)
	}
	// Even the same content is written again, since the run that wrote it may have been killed before it was synced.
	return c.store(next)
}

// claimReturn sets the annotations for the token that the node is about to hold. They claim that the node returns
// by itself only if its units are known to work. If the units are known not to work, it returns a note that says why.
func (c *Change) claimReturn(ctx context.Context, token ondisk.RecoveryToken) (note string) {
	if c.says.Held != token.ID() {
		c.says.Held, c.says.Until = token.ID(), ""
	}
	if c.plan.Policy.Protection == nil {
		return "" // the timer's next run decides
	}
	if protection := c.plan.Policy.Protection(ctx); !protection.Protected {
		c.says.Until = ""
		return fmt.Sprintf("Only a run by hand will use the token, because %s. For this node to return by itself:  %s",
			strings.Join(protection.Lacking, "; "), protection.Remedy)
	}
	c.says.Until = token.Expires.UTC().Format(time.RFC3339)
	return ""
}

func (c *Change) store(token ondisk.RecoveryToken) error {
	entry, err := token.Entry()
	c.edit(entry)
	return err
}

func (c *Change) edit(after hostfs.Entry) {
	file := c.plan.Facts.Node.Recovery.File
	c.edits = []change.Edit{{Path: file.Path, Before: file.Entry, After: after, NoBackup: true}}
}

func (c *Change) note(text string) {
	c.plan.Notes = append(c.plan.Notes, plan.Note{Phase: Phase, Text: text, About: c})
}

// Edits implements plan.Change.
func (c *Change) Edits(result issue.Result) ([]change.Edit, error) {
	if result.Err != nil {
		return nil, result.Err
	}
	return c.edits, nil
}

// Record implements plan.Change. After a failure, the next run finds that file and annotations differ.
func (c *Change) Record(ctx context.Context, _ *ledger.Writer, _ issue.Result, _ []change.Edit) error {
	facts := c.plan.Facts
	record := facts.Server.Node
	if c.says == record.Enrolment {
		return nil
	}
	patch, err := record.Enrolment.PatchTo(c.says, record.UID)
	if err != nil {
		return err
	}
	_, err = kube.Ask(facts.Node.Endpoint, kube.Identity{Pair: facts.Best().Pair}, c.plan.Surveyor.Now, func(node *kube.Client) (*corev1.Node, error) {
		return node.API().CoreV1().Nodes().Patch(ctx, facts.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	if apierrors.IsNotFound(err) {
		err = errors.New("the Node has been deleted")
	}
	if err != nil {
		return fmt.Errorf("cannot note on the Node which recovery token it holds: %w", err)
	}
	return nil
}

// take reads an offered token and tries it, since it is about to replace one that works.
func (c *Change) take(ctx context.Context, node *kube.Client, id string) (token ondisk.RecoveryToken, err error) {
	if !tokenutil.IsValidBootstrapTokenID(id) {
		return token, errors.New("the Node's annotation does not name a token")
	}
	secret, err := node.API().CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, tokenutil.BootstrapTokenSecretName(id), metav1.GetOptions{})
	if err != nil {
		return token, err
	}
	token.Node, token.Token = c.plan.Facts.Name, tokenutil.TokenFromIDAndSecret(id, secrets.GetData(secret, tokenapi.BootstrapTokenSecretKey))
	token.Expires, err = time.Parse(time.RFC3339, secrets.GetData(secret, tokenapi.BootstrapTokenExpirationKey))
	if err != nil || !tokenutil.IsValidBootstrapToken(token.Token) {
		return token, fmt.Errorf("the Secret %s holds no token with an expiry", secret.Name)
	}
	return token, c.try(ctx, token)
}

// try does all that a recovery would, but for storing the CSR.
func (c *Change) try(ctx context.Context, token ondisk.RecoveryToken) error {
	request, err := pki.GenerateRequest(pki.NodeSubject(token.Node))
	if err != nil {
		return err
	}
	requestPEM, err := request.PEM()
	if err != nil {
		return err
	}
	return kube.Use(c.plan.Facts.Node.Endpoint, token.Identity(), c.plan.Surveyor.Now, func(client *kube.Client) error {
		if err := client.CheckRecovery(ctx); err != nil {
			return err
		}
		return client.SubmitCSR(ctx, "kubeadm-finalize-trial-"+token.ID(), requestPEM, metav1.DryRunAll)
	})
}
