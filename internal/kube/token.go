package kube

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// IssueToken has the API server sign a short-lived token for a service account without rights. The cluster stores nothing.
func IssueToken(ctx context.Context, cluster kubernetes.Interface, audience string) (string, error) {
	issued, err := cluster.CoreV1().ServiceAccounts(metav1.NamespaceSystem).CreateToken(ctx, "default", &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}, ExpirationSeconds: new(int64(600))},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}

// ReviewToken asks whether the API server accepts a token for that audience.
func ReviewToken(ctx context.Context, cluster kubernetes.Interface, token, audience string) (authenticationv1.TokenReviewStatus, error) {
	review, err := cluster.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return authenticationv1.TokenReviewStatus{}, err
	}
	return review.Status, nil
}
