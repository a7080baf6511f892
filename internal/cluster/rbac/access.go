// Package rbac asks whether the cluster approves the kubelets' CSRs, and restores kubeadm's bindings for that.
package rbac

import (
	"context"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// CreateReviews is the permission that every access check in this package needs.
const CreateReviews = "create subjectaccessreviews.authorization.k8s.io"

// grant is an action that a group must be allowed to perform. It is checked with a SubjectAccessReview, and not by
// looking up a binding. A binding with another name may allow the action, and a binding with the expected name may not.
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

	adminsDoAnything = grant{"kubeadm-finalize:probe", constants.ClusterAdminsGroupAndClusterRoleBinding, authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}}

	recoveryApproved = grant{anyNode, api.RecoveringGroup, createCSR("selfnodeclient")}
	// Every token is in this group, a recovery token too. kubeadm does not grant it this, but some installers do.
	anyTokenApproved = grant{anyToken, tokenapi.BootstrapDefaultGroup, createCSR("nodeclient")}
	// The tokens are Secrets in kube-system. kubespray grants these, by binding system:node to every node.
	nodeGetsSecrets  = grant{anyNode, constants.NodesGroup, readSecrets("get")}
	nodeListsSecrets = grant{anyNode, constants.NodesGroup, readSecrets("list")}
)

// The reasons why recovery tokens must stay turned off.
var (
	errAnyTokenIsAnyNode = remedy.With(
		errors.New("in this cluster every bootstrap token may create certificatesigningrequests/nodeclient, so a recovery token could get any node's certificate"),
		"find the binding that gives this permission to the group system:bootstrappers; its role usually ends in :nodeclient:  kubectl get clusterrolebindings -o wide\n"+
			"in that binding, replace that group with system:bootstrappers:kubeadm:default-node-token, which kubeadm uses, then run this again")
	errNodesReadTokens = remedy.With(
		errors.New("in this cluster every node may read all Secrets in kube-system, so one node could take the recovery tokens of all others"),
		"find the binding that gives this permission to the group system:nodes; kubespray calls it kubespray:system:node:  kubectl get clusterrolebindings -o wide\n"+
			"kubelets do not need that binding if the API server's --authorization-mode includes Node; in that case delete it, then run this again\n"+
			"if tokens already exist and a node may have read them, first delete them all:  kubeadm-finalize cluster recovery disable")
)

func readSecrets(verb string) authorizationv1.ResourceAttributes {
	return authorizationv1.ResourceAttributes{Verb: verb, Resource: "secrets", Namespace: metav1.NamespaceSystem}
}

func createCSR(subresource string) authorizationv1.ResourceAttributes {
	return authorizationv1.ResourceAttributes{
		Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: subresource,
	}
}

func allowed(ctx context.Context, c *cluster.Client, g grant) (bool, error) {
	review, err := c.API.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: g.user, Groups: []string{g.group, "system:authenticated"}, ResourceAttributes: &g.action,
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// Access lists what the authorizer refuses. It is also the zero value when the authorizer could not be asked.
type Access struct {
	RotationRefused, BootstrapRefused, RecoveryRefused bool
	// RecoveryHazard is the result of FindRecoveryHazard. While it is set, recovery tokens are turned off.
	RecoveryHazard error
	// RecoveryBound says that the binding for recovery tokens is known to exist.
	RecoveryBound bool
}

// RecoverySuspended reports whether a recovery token would be of no use.
func (a Access) RecoverySuspended() bool { return a.RecoveryRefused || a.RecoveryHazard != nil }

// FindRecoveryHazard returns as hazard why recovery tokens would let one node act as another, or nil.
func FindRecoveryHazard(ctx context.Context, c *cluster.Client) (hazard, err error) {
	for _, risk := range []struct {
		grant
		hazard error
	}{{anyTokenApproved, errAnyTokenIsAnyNode}, {nodeGetsSecrets, errNodesReadTokens}, {nodeListsSecrets, errNodesReadTokens}} {
		switch granted, err := allowed(ctx, c, risk.grant); {
		case err != nil:
			return nil, err
		case granted:
			return risk.hazard, nil
		}
	}
	return nil, nil
}

// ObserveAccess asks whether renewals, bootstrap requests and recoveries would be approved.
func ObserveAccess(ctx context.Context, c *cluster.Client) (Access, error) {
	has := map[*grant]bool{}
	for _, g := range []*grant{&rotationApproved, &nodeApprovedAsAnyNode, &bootstrapPosts, &bootstrapApproved, &recoveryApproved} {
		var err error
		if has[g], err = allowed(ctx, c, *g); err != nil {
			return Access{}, err
		}
	}
	hazard, err := FindRecoveryHazard(ctx, c)
	if err != nil {
		return Access{}, err
	}
	return Access{
		RotationRefused:  !has[&rotationApproved] && !has[&nodeApprovedAsAnyNode],
		BootstrapRefused: !has[&bootstrapPosts] || !has[&bootstrapApproved],
		RecoveryRefused:  !has[&recoveryApproved],
		RecoveryBound:    has[&recoveryApproved],
		RecoveryHazard:   hazard,
	}, nil
}
