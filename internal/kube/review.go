package kube

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Answer is the API server's reply to a question of yes or no.
type Answer int

// The answers. The zero value stands for a question that was not asked or not answered.
const (
	Unknown Answer = iota
	Yes
	No
)

func answer(yes bool) Answer {
	if yes {
		return Yes
	}
	return No
}

// Accepts asks whether the server takes the client for user, or for anyone at all if user is "".
// An error means that the server gave no answer.
func (c *Client) Accepts(ctx context.Context, user string) (Answer, error) {
	review, err := c.api.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		return answer(user == "" || review.Status.UserInfo.Username == user), nil
	}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		// Before Kubernetes 1.28. An access review is open to every authenticated user and no other.
		if _, err = c.CanRenew(ctx); err == nil {
			return Yes, nil
		}
	}
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return No, nil
	}
	return Unknown, err
}

// CanRenew asks whether the controller manager would approve this node's CSR for its own identity.
func (c *Client) CanRenew(ctx context.Context) (Answer, error) {
	// The approver takes either right; the second is the wider one that bootstrap tokens have.
	for _, right := range []string{"selfnodeclient", "nodeclient"} {
		review, err := c.api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: right,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return Unknown, err
		}
		if review.Status.Allowed {
			return Yes, nil
		}
	}
	return No, nil
}
