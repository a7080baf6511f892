package recovery

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const tokenKind = "RecoveryToken"

// step is one line of the result. Its write may fill in a name that is not known before.
type step struct {
	api.RecoveryChange
	write func(context.Context, *api.RecoveryChange) error
}

// job is the steps for one Node, in order. If a job is interrupted after any request, a later sync finishes it.
type job []step

func newStep(action, kind, name string, write func(context.Context) error) step {
	return step{
		api.RecoveryChange{ObjectChange: api.ObjectChange{Action: action, Kind: kind, Name: name}},
		func(ctx context.Context, _ *api.RecoveryChange) error { return write(ctx) },
	}
}

func (s step) about(n node, reason string) step {
	s.Node, s.Reason = n.name, reason
	return s
}

// offerToken creates a token, and announces it on the Node only once all of its objects exist. The token's ID is
// random, and is never chosen by the node.
func (r *run) offerToken(n node, says api.Enrolment, generation int, expires time.Time, onlyToken bool) step {
	offer := newStep("create", tokenKind, "", nil).about(n, "it expires on "+expires.UTC().Format(time.DateOnly))
	offer.write = func(ctx context.Context, change *api.RecoveryChange) error {
		generated, err := tokenutil.GenerateBootstrapToken()
		if err != nil {
			return err
		}
		id, tokenSecret, _ := strings.Cut(generated, ".")
		change.Name = id
		if err = createToken(ctx, r.API, id, tokenSecret, n, generation, expires); err == nil {
			err = createReader(ctx, r.API, id, n, onlyToken)
		}
		if err != nil {
			return r.noteFailedOffer(ctx, n, says, err)
		}
		says.Offered, says.OfferFailed = id, ""
		return r.patchNode(ctx, n, says)
	}
	return offer
}

// noteFailedOffer records the failure on the Node, and returns it. This lets "cluster status" distinguish a worker that
// cannot get a token from a worker that is still waiting.
func (r *run) noteFailedOffer(ctx context.Context, n node, says api.Enrolment, failure error) error {
	// The earlier steps have deleted every token but the one that the node holds.
	says.Offered, says.OfferFailed = says.Held, cmp.Or(says.OfferFailed, r.Clock.Now().UTC().Format(time.RFC3339))
	if says == n.enrolment || ctx.Err() != nil {
		return failure
	}
	if err := r.patchNode(ctx, n, says); err != nil {
		return fmt.Errorf("%w; recording this failure on the Node also failed: %w", failure, err)
	}
	return failure
}

// reopenOffer replaces what is left of an offer, because an incomplete offer may name other readers.
func (r *run) reopenOffer(n node, t *token, onlyToken bool) step {
	return newStep("update", tokenKind, t.id, func(ctx context.Context) error {
		if err := r.deleteParts(ctx, t, readerParts); err != nil {
			return err
		}
		return createReader(ctx, r.API, t.id, n, onlyToken)
	}).about(n, "the node is allowed to read the token's Secret until it has saved the token")
}

func (r *run) closeOffer(n node, t *token) step {
	return newStep("update", tokenKind, t.id, func(ctx context.Context) error { return r.deleteParts(ctx, t, readerParts) }).
		about(n, "the node has saved the token, so its access to the Secret is removed")
}

func (r *run) switchToken(n node, t *token, on bool) step {
	reason := "the token is turned off, because one node could use it to act as another"
	if on {
		reason = "the token is turned on again"
	}
	return newStep("update", tokenKind, t.id, func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `{"data":{%q:%q}}`, tokenapi.BootstrapTokenUsageAuthentication, base64.StdEncoding.EncodeToString(strconv.AppendBool(nil, on)))
		_, err := r.API.CoreV1().Secrets(secret.namespace).Patch(ctx, secret.prefix+t.id, types.MergePatchType, patch, metav1.PatchOptions{})
		return unlessItIsGone(err)
	}).about(n, reason)
}

func (r *run) deleteToken(n node, t *token, reason string) step {
	return newStep("delete", tokenKind, t.id, func(ctx context.Context) error { return r.deleteParts(ctx, t, allParts) }).about(n, reason)
}

// deleteParts skips the objects that were not listed. An object with the same name but without our label is not ours.
func (r *run) deleteParts(ctx context.Context, t *token, parts []part) error {
	for _, p := range parts {
		if !t.parts.Has(p) {
			continue
		}
		err := r.Metadata.Resource(p.resource).Namespace(p.namespace).Delete(ctx, p.prefix+t.id, metav1.DeleteOptions{})
		if unlessItIsGone(err) != nil {
			return err
		}
	}
	return nil
}

// withdraw deletes a node's tokens, and the annotations about them on its Node.
func (r *run) withdraw(n node, tokens []*token, reason string) (steps job) {
	for _, t := range tokens {
		steps = append(steps, r.deleteToken(n, t, reason))
	}
	if n.enrolment != (api.Enrolment{}) {
		steps = append(steps, r.annotate(n, api.Enrolment{}))
	}
	return steps
}

func (r *run) annotate(n node, says api.Enrolment) step {
	s := newStep("update", "Node", n.name, func(ctx context.Context) error { return r.patchNode(ctx, n, says) })
	s.Reason = "its annotations do not match the tokens that exist"
	return s
}

func (r *run) patchNode(ctx context.Context, n node, says api.Enrolment) error {
	patch, err := n.enrolment.PatchTo(says, n.uid)
	if err != nil {
		return err
	}
	_, err = r.API.CoreV1().Nodes().Patch(ctx, n.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return unlessItIsGone(err)
}

func unlessItIsGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
