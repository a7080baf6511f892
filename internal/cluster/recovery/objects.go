package recovery

import (
	"context"
	"strconv"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const (
	// sharedName names the ClusterRole and the ClusterRoleBinding that all tokens use. The role also stores the
	// settings.
	sharedName = api.RecoveringGroup
	policyName = "kubeadm-finalize-recovering"
	rolePrefix = api.RecoveryRolePrefix

	// NodeUIDLabel marks the objects of one node's recovery token.
	NodeUIDLabel = api.Domain + "/recovery-node-uid"
	// generationAnnotation is read from the token's Secret.
	generationAnnotation = api.Domain + "/recovery-generation"
)

// part is one of the objects that make up a token.
type part struct {
	resource  schema.GroupVersionResource
	namespace string
	prefix    string // of its name, before the token's ID
}

var (
	secret = part{corev1.SchemeGroupVersion.WithResource("secrets"), metav1.NamespaceSystem, tokenapi.BootstrapTokenSecretPrefix}
	// These let the token act as its node.
	clusterRole    = part{rbacv1.SchemeGroupVersion.WithResource("clusterroles"), "", rolePrefix}
	clusterBinding = part{rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"), "", rolePrefix}
	// These let api.OfferReader read the Secret, and are deleted once the node has saved the token. A ClusterRole would
	// allow reading a Secret of that name in every namespace.
	readerRole    = part{rbacv1.SchemeGroupVersion.WithResource("roles"), metav1.NamespaceSystem, rolePrefix}
	readerBinding = part{rbacv1.SchemeGroupVersion.WithResource("rolebindings"), metav1.NamespaceSystem, rolePrefix}
	// These let the node impersonate api.OfferReader, for the same time.
	offerRole    = part{clusterRole.resource, "", api.OfferReader("")}
	offerBinding = part{clusterBinding.resource, "", api.OfferReader("")}

	// The binding is deleted first, since the API server goes on accepting a deleted Secret's token for ten seconds.
	allParts = []part{clusterBinding, secret, clusterRole, readerBinding, readerRole, offerBinding, offerRole}
	// A token works only while all of these exist.
	workingParts = []part{secret, clusterRole, clusterBinding}
	readerParts  = []part{readerBinding, readerRole, offerBinding, offerRole}
)

// meta makes the Node the object's owner, so that the garbage collector deletes the object with the Node.
func (p part) meta(id string, owner node) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: p.prefix + id, Namespace: p.namespace,
		Labels:          map[string]string{NodeUIDLabel: string(owner.uid)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: owner.name, UID: owner.uid}},
	}
}

// createToken creates the Secret first. If another token already has this ID, it fails before granting that token any
// rights.
func createToken(ctx context.Context, cluster kubernetes.Interface, id, tokenSecret string, owner node, generation int, expires time.Time) error {
	meta := secret.meta(id, owner)
	meta.Annotations = map[string]string{generationAnnotation: strconv.Itoa(generation)}
	_, err := cluster.CoreV1().Secrets(meta.Namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: meta,
		Type:       tokenapi.SecretTypeBootstrapToken,
		// The token is not used for signing and has no extra groups, so kubeadm's bindings for joining do not apply to
		// it.
		Data: map[string][]byte{
			tokenapi.BootstrapTokenIDKey:               []byte(id),
			tokenapi.BootstrapTokenSecretKey:           []byte(tokenSecret),
			tokenapi.BootstrapTokenExpirationKey:       []byte(expires.UTC().Format(time.RFC3339)),
			tokenapi.BootstrapTokenUsageAuthentication: []byte("true"),
			tokenapi.BootstrapTokenDescriptionKey:      []byte("kubeadm-finalize: recovery of node " + owner.name),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = cluster.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: clusterRole.meta(id, owner),
		Rules: []rbacv1.PolicyRule{
			onName("impersonate", "users", owner.user()), onName("impersonate", "groups", api.RecoveringGroup),
			// The token may delete itself, so that "uninstall" can end it at once.
			onName("delete", "secrets", meta.Name),
			{Verbs: []string{"delete"}, APIGroups: []string{rbacv1.GroupName}, Resources: []string{"clusterrolebindings"}, ResourceNames: []string{rolePrefix + id}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = cluster.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: clusterBinding.meta(id, owner),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: rolePrefix + id},
		Subjects:   []rbacv1.Subject{user(tokenapi.BootstrapUserPrefix + id)},
	}, metav1.CreateOptions{})
	return err
}

// createReader lets the node read a token's Secret. A token acts under its node's name, so that name may read the Secret
// only if the node has no other token.
func createReader(ctx context.Context, cluster kubernetes.Interface, id string, owner node, onlyToken bool) error {
	rbac, reader := cluster.RbacV1(), api.OfferReader(id)
	_, err := rbac.Roles(readerRole.namespace).Create(ctx, &rbacv1.Role{
		ObjectMeta: readerRole.meta(id, owner),
		Rules:      []rbacv1.PolicyRule{onName("get", "secrets", tokenutil.BootstrapTokenSecretName(id))},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	readers := []rbacv1.Subject{user(reader)}
	if onlyToken {
		readers = append(readers, user(owner.user()))
	}
	_, err = rbac.RoleBindings(readerBinding.namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: readerBinding.meta(id, owner),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: rolePrefix + id},
		Subjects:   readers,
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: offerRole.meta(id, owner),
		Rules:      []rbacv1.PolicyRule{onName("impersonate", "users", reader)},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: offerBinding.meta(id, owner),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: offerRole.prefix + id},
		Subjects:   []rbacv1.Subject{user(owner.user())},
	}, metav1.CreateOptions{})
	return err
}

func user(name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}
}

func (n node) user() string { return constants.NodesUserPrefix + n.name }

func onName(verb, resource, name string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{verb}, APIGroups: []string{""}, Resources: []string{resource}, ResourceNames: []string{name}}
}

// sharedRules returns the rights of all recovery tokens. They are sufficient because the approver accepts a client CSR
// for the requester's own name if the requester may create "selfnodeclient". The approver does not require the group
// system:nodes.
func sharedRules() []rbacv1.PolicyRule {
	csrs := []string{certificatesv1.GroupName}
	return []rbacv1.PolicyRule{
		{Verbs: []string{"create", "get"}, APIGroups: csrs, Resources: []string{"certificatesigningrequests"}},
		{Verbs: []string{"create"}, APIGroups: csrs, Resources: []string{"certificatesigningrequests/selfnodeclient"}},
		// Old API servers do not count an impersonated user as system:authenticated, which has this right.
		{Verbs: []string{"create"}, APIGroups: []string{authorizationv1.GroupName}, Resources: []string{"selfsubjectaccessreviews"}},
	}
}

func sharedBinding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: sharedName},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: sharedName},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: api.RecoveringGroup}},
	}
}

// policy stops the tokens from requesting serving certificates. An installed approver would mistake such a request for
// the node's own.
func policy() *admissionv1.ValidatingAdmissionPolicy {
	return &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: policyName},
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
				RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.Create},
					Rule:       admissionv1.Rule{APIGroups: []string{certificatesv1.GroupName}, APIVersions: []string{"*"}, Resources: []string{"certificatesigningrequests"}},
				},
			}}},
			// An error in this expression would reject every user's CSRs, so it must handle a user without groups.
			MatchConditions: []admissionv1.MatchCondition{{
				Name:       "recovering",
				Expression: "has(request.userInfo.groups) && " + strconv.Quote(api.RecoveringGroup) + " in request.userInfo.groups",
			}},
			Validations: []admissionv1.Validation{{
				Expression: "object.spec.signerName == " + strconv.Quote(certificatesv1.KubeAPIServerClientKubeletSignerName),
				Message:    "a recovery token may ask only for a kubelet's client certificate",
				Reason:     new(metav1.StatusReasonForbidden),
			}},
		},
	}
}

func policyBinding() *admissionv1.ValidatingAdmissionPolicyBinding {
	return &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: policyName},
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: policyName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}
}
