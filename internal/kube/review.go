package kube

import (
	"context"
	"errors"
	"fmt"
	"regexp"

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

// errCertificateDropped means that whatever answers at the address has not seen our client certificate.
var errCertificateDropped = errors.New("the API server does not receive the client certificate")

// Every version names the user when it forbids a request.
var forbiddenUser = regexp.MustCompile(`User "([^"]+)" cannot`)

// Accepts asks whether the server authenticates the client as user, or as anyone at all if user is "". It returns No
// only on evidence about the credential. An error means that there is no answer.
func (c *Client) Accepts(ctx context.Context, user string) (Answer, error) {
	review, err := c.api.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		return c.takenFor(review.Status.UserInfo.Username, user)
	}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		// Before Kubernetes 1.28. An access review is open to every authenticated user and no other.
		if _, err = c.CanRenew(ctx); err == nil {
			return Yes, nil
		}
	}
	switch named := forbiddenUser.FindStringSubmatch(err.Error()); {
	case apierrors.IsForbidden(err) && named != nil:
		// An API server that has just started forbids everything for a moment, but it has authenticated us.
		return c.takenFor(named[1], user)
	case apierrors.IsUnauthorized(err) && c.hasCertificate && !c.askedForIt.Load():
		return Unknown, fmt.Errorf("%w: the endpoint does not ask for a client certificate", errCertificateDropped)
	case apierrors.IsUnauthorized(err):
		return No, nil
	}
	return Unknown, err
}

// takenFor compares the user that the server has authenticated with the expected user. The server answers a bad
// certificate with 401. So if we sent a certificate and the server sees an anonymous or different user, the certificate
// never reached the server.
func (c *Client) takenFor(name, want string) (Answer, error) {
	anonymous := name == "system:anonymous"
	if c.hasCertificate && (anonymous || want != "" && name != want) {
		return Unknown, fmt.Errorf("%w, which identifies this node as %q", errCertificateDropped, name)
	}
	if anonymous || want != "" && name != want {
		return No, nil
	}
	return Yes, nil
}

// CanRenew asks whether the controller manager would approve this node's CSR for its own identity.
func (c *Client) CanRenew(ctx context.Context) (Answer, error) {
	// The approver accepts either permission. The second is the wider one, which bootstrap tokens have.
	for _, right := range []string{"selfnodeclient", "nodeclient"} {
		answer, err := c.May(ctx, authorizationv1.ResourceAttributes{
			Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: right,
		})
		if answer != No {
			return answer, err
		}
	}
	return No, nil
}

// May asks whether the client's identity is allowed to perform an action.
func (c *Client) May(ctx context.Context, action authorizationv1.ResourceAttributes) (Answer, error) {
	review, err := c.api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action},
	}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return Unknown, err
	case review.Status.Allowed:
		return Yes, nil
	}
	return No, nil
}

// RefusalError is the API server's answer that a recovery token cannot get a certificate.
type RefusalError struct{ why string }

func (e RefusalError) Error() string { return e.why }

// CheckRecovery asks whether the CSR of a client with a recovery token would be approved. Any error
// but a RefusalError means that there is no answer.
func (c *Client) CheckRecovery(ctx context.Context) error {
	switch answer, err := c.CanRenew(ctx); {
	case apierrors.IsUnauthorized(err):
		return RefusalError{"the API server does not accept the token, which happens when the token is revoked or its Node is deleted"}
	case apierrors.IsForbidden(err) || answer == No:
		return RefusalError{"the token is not allowed to request this node's certificate, which happens when the token is revoked or recovery is suspended"}
	default:
		return err
	}
}
