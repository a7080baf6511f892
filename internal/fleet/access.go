package fleet

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

const createReviews = "create subjectaccessreviews.authorization.k8s.io"

// grant is something that a group must be allowed to do. It is asked about, never looked up by
// a binding's name: a binding of another name may give it, and one of the right name may not.
type grant struct {
	user, group string
	action      authorizationv1.ResourceAttributes
}

// The users are made up, so that only what is granted to the whole group counts.
const (
	anyNode  = constants.NodesUserPrefix + "kubeadm-finalize-probe"
	anyToken = "system:bootstrap:000000"
)

var (
	rotationApproved  = grant{anyNode, constants.NodesGroup, createCSR("selfnodeclient")}
	bootstrapApproved = grant{anyToken, constants.NodeBootstrapTokenAuthGroup, createCSR("nodeclient")}
	bootstrapPosts    = grant{anyToken, constants.NodeBootstrapTokenAuthGroup, createCSR("")}
	bootstrapGetsNode = grant{anyToken, constants.NodeBootstrapTokenAuthGroup, authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes"}}
	// The approver falls back to this for a node that lacks rotationApproved.
	nodeApprovedAsAnyNode = grant{anyNode, constants.NodesGroup, createCSR("nodeclient")}
)

func createCSR(subresource string) authorizationv1.ResourceAttributes {
	return authorizationv1.ResourceAttributes{
		Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: subresource,
	}
}

func (c *Client) allowed(ctx context.Context, g grant) (bool, error) {
	review, err := c.api.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: g.user, Groups: []string{g.group, "system:authenticated"}, ResourceAttributes: &g.action,
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	return review.Status.Allowed, nil
}

// accessFacts is what the authorizer refuses. The zero value also stands for not having been able to ask.
type accessFacts struct{ rotationRefused, bootstrapRefused bool }

func (c *Client) observeAccess(ctx context.Context) (accessFacts, error) {
	has := map[*grant]bool{}
	for _, g := range []*grant{&rotationApproved, &nodeApprovedAsAnyNode, &bootstrapPosts, &bootstrapApproved} {
		var err error
		if has[g], err = c.allowed(ctx, *g); err != nil {
			return accessFacts{}, err
		}
	}
	return accessFacts{
		rotationRefused:  !has[&rotationApproved] && !has[&nodeApprovedAsAnyNode],
		bootstrapRefused: !has[&bootstrapPosts] || !has[&bootstrapApproved],
	}, nil
}
