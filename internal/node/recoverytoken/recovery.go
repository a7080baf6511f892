// Package recoverytoken implements the worker's side of docs/recovery.md. It fetches and stores the recovery token that
// the cluster offers to the node, using only the kubelet's credential. Package kubelet uses the token to get a
// certificate.
//
// The token's file is always written first. The Node's annotations are then updated to say which token the file
// contains. The cluster deletes a token only after the annotations name its replacement, so a run that is killed at any
// point leaves a working token.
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
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/cluster-bootstrap/util/secrets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Phase is the name of the phase that adds the Change, and the label of its progress lines.
const Phase = "recovery-token"

const syncAgain = "with an admin kubeconfig:  kubeadm-finalize cluster recovery sync\nthen run this again"

// Change updates the token's file, and then the Node's annotations.
//
// It is never postponed, so a token that cannot be fetched or stored makes the timer's run fail. Otherwise someone
// could switch the node off and wrongly expect it to recover. The plan's other changes are still made.
type Change struct {
	plan.Plain
	plan *plan.Plan

	edits []change.Edit
	says  api.Enrolment // the values that the annotations should have
}

// NewChange returns the Change for a node. The API server must have accepted the node's certificate, and its Node must
// have been read.
func NewChange(p *plan.Plan) *Change { return &Change{plan: p, says: p.Facts.Server.Node.Enrolment} }

// Need implements plan.Change. The change needs no certificate, but Need is the step in which a change may query the
// API server.
func (c *Change) Need(ctx context.Context) (*issue.Need, error) {
	if err := c.decide(ctx); err != nil {
		return nil, err
	}
	// The edits of all changes are applied together. Test these edits now, so that a failure cannot block the
	// kubelet's.
	_, err := change.Preview(c.plan.Surveyor.Root, c.edits)
	return nil, err
}

// decide compares the token on disk with the Node's annotations, and sets the edits and the new annotations.
func (c *Change) decide(ctx context.Context) error {
	facts := c.plan.Facts
	file, stored, said := facts.Node.Recovery, facts.RecoveryToken(), c.says
	switch id := stored.ID(); {
	case file.Unread:
		return remedy.With(file.Err, "move that file away, then run this again; the node will be given a new token")
	case said.Held == api.TokenLost: // wait until the cluster has deleted all of this node's tokens
		return nil
	case said.Held == api.TokenDeclined:
		if protection := c.plan.Policy.Protection; protection != nil && protection(ctx).Protected {
			c.note("This node is protected again, so it is asking for a recovery token")
			c.says.Held = api.TokenLost
			return c.store(ondisk.RecoveryToken{Node: facts.Name})
		}
		return nil
	case said.Held != "" && id != said.Held && (id == "" || id != said.Offered):
		// The token may be on a disk that was removed from the node. So it is reported as lost, to be revoked, and is
		// not fetched again.
		c.note("This node's recovery token is no longer on its disk, so the node is asking for a new one")
		c.says.Held, c.says.Until = api.TokenLost, ""
		return c.store(ondisk.RecoveryToken{Node: facts.Name})
	case said.Offered == "" && said.Held == "":
		if file.File.Exists() && !facts.CanRecover() {
			c.note("The cluster no longer has a recovery token for this node")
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
			return fmt.Errorf("cannot use the recovery token that the cluster offers to this node: %w", remedy.With(err, syncAgain))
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
	// Write the file even if its content is unchanged, because the run that wrote it may have been killed before it was
	// synced to disk.
	return c.store(next)
}

// claimReturn sets the annotations for the token that the node is about to store. They say that the node can recover
// automatically only if its systemd units are known to work, and its kubelet would start. If not, it returns a note
// that says why.
func (c *Change) claimReturn(ctx context.Context, token ondisk.RecoveryToken) (note string) {
	if c.says.Held != token.ID() {
		c.says.Held, c.says.Until = token.ID(), ""
	}
	if c.plan.Policy.Protection == nil {
		return "" // the timer's next run decides
	}
	if protection := c.plan.Policy.Protection(ctx); !protection.Protected {
		c.says.Until = ""
		return fmt.Sprintf("The token will be used only if you run kubeadm-finalize yourself, because %s. To let this node recover automatically:  %s",
			strings.Join(protection.Lacking, "; "), protection.Remedy)
	}
	until, obstacle := c.plan.Facts.ReturnsUntil(token)
	if obstacle != nil {
		c.says.Until = ""
		return "This node would not come back by itself after being off, because " + obstacle.Error()
	}
	c.says.Until = until.UTC().Format(time.RFC3339)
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

// Record implements plan.Change. It updates the Node's annotations. If that fails, the next run sees that they differ
// from the file, and tries again.
func (c *Change) Record(ctx context.Context, _ *ledger.Writer, _ issue.Result, _ []change.Edit) error {
	facts := c.plan.Facts
	if c.says == facts.Server.Node.Enrolment {
		return nil
	}
	return announce(ctx, *c.plan.Surveyor, facts, c.says)
}

// announce writes the Node's annotations, with the kubelet's certificate.
func announce(ctx context.Context, surveyor survey.Surveyor, facts *diagnosis.Facts, says api.Enrolment) error {
	patch, err := facts.Server.Node.Enrolment.PatchTo(says, facts.Server.Node.UID)
	if err != nil {
		return err
	}
	_, err = kube.Ask(facts.Node.Endpoint, kube.Identity{Pair: facts.Best().Pair}, surveyor.Now, func(node *kube.Client) (*corev1.Node, error) {
		return node.API().CoreV1().Nodes().Patch(ctx, facts.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	if apierrors.IsNotFound(err) {
		err = errors.New("the Node has been deleted")
	}
	if err != nil {
		return fmt.Errorf("cannot record on the Node which recovery token this node has: %w", err)
	}
	return nil
}

// take reads an offered token and tests it, because it is about to replace a token that works.
func (c *Change) take(ctx context.Context, node *kube.Client, id string) (token ondisk.RecoveryToken, err error) {
	if !tokenutil.IsValidBootstrapTokenID(id) {
		return token, errors.New("the Node's annotation does not name a token")
	}
	secret := &corev1.Secret{}
	request := func() *rest.Request {
		return node.API().CoreV1().RESTClient().Get().Namespace(metav1.NamespaceSystem).Resource("secrets").Name(tokenutil.BootstrapTokenSecretName(id))
	}
	// The node may read its first token under its own name. It must read a later one as another user.
	if err = request().Do(ctx).Into(secret); apierrors.IsForbidden(err) {
		err = request().SetHeader(transport.ImpersonateUserHeader, api.OfferReader(id)).Do(ctx).Into(secret)
	}
	if err != nil {
		return token, err
	}
	token.Node, token.Token = c.plan.Facts.Name, tokenutil.TokenFromIDAndSecret(id, secrets.GetData(secret, tokenapi.BootstrapTokenSecretKey))
	token.Expires, err = time.Parse(time.RFC3339, secrets.GetData(secret, tokenapi.BootstrapTokenExpirationKey))
	if err != nil || !tokenutil.IsValidBootstrapToken(token.Token) {
		return token, fmt.Errorf("the Secret %s does not contain a valid token with an expiration time", secret.Name)
	}
	return token, c.try(ctx, token)
}

// try performs the steps of a recovery with the token, but submits the CSR as a dry run.
func (c *Change) try(ctx context.Context, token ondisk.RecoveryToken) error {
	request, err := pki.GenerateRequest(pki.NodeSubject(token.Node))
	if err != nil {
		return err
	}
	return kube.Use(c.plan.Facts.Node.Endpoint, token.Identity(), c.plan.Surveyor.Now, func(client *kube.Client) error {
		if err := client.CheckRecovery(ctx); err != nil {
			return err
		}
		return client.SubmitCSR(ctx, "kubeadm-finalize-trial-"+token.ID(), request, metav1.DryRunAll)
	})
}
