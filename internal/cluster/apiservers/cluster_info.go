package apiservers

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/util/secrets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/recovery"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	clusterInfo = "the ConfigMap " + metav1.NamespacePublic + "/" + bootstrapapi.ConfigMapClusterInfo
	// readerName is kubeadm's name for the Role and the RoleBinding that let anyone read cluster-info.
	readerName = "kubeadm:bootstrap-signer-clusterinfo"
)

// readClusterInfo returns nil data if cluster-info does not exist. isNeeded is false if kubeadm-config does not exist
// either, because then kubeadm has not set up the cluster.
func (v *view) readClusterInfo(ctx context.Context) (data map[string]string, isNeeded bool, err error) {
	data, err = kube.ReadConfigMap(ctx, v.API, metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo)
	if !apierrors.IsNotFound(err) {
		return data, true, err
	}
	config, err := v.ReadKubeadmConfig(ctx)
	return nil, config != nil, err
}

func (v *view) checkClusterInfo(ctx context.Context) []api.Finding {
	data, isNeeded, err := v.readClusterInfo(ctx)
	switch {
	case err != nil:
		return notChecked(clusterInfo, err)
	case !isNeeded:
		return nil
	}
	endpoint, findings := v.judgeKubeconfig(ctx, data[bootstrapapi.KubeConfigKey])
	if slices.ContainsFunc(findings, api.Finding.NeedsAction) {
		return findings
	}
	if findings == nil && !isNodeLocal(endpoint) {
		findings = v.checkAnonymous(ctx, endpoint)
	}
	return append(findings, v.checkSignatures(ctx, data)...)
}

// judgeKubeconfig checks the kubeconfig in cluster-info as "kubeadm join" uses it.
func (v *view) judgeKubeconfig(ctx context.Context, text string) (kube.Endpoint, []api.Finding) {
	unusable := func(format string, args ...any) []api.Finding {
		return []api.Finding{api.ClusterInfoUnusable.Finding("no node can join with a token, because " + fmt.Sprintf(format, args...))}
	}
	if text == "" {
		return kube.Endpoint{}, unusable("%s is missing, or has no kubeconfig", clusterInfo)
	}
	endpoint, err := endpointIn(text)
	if err != nil {
		return endpoint, unusable("the kubeconfig in %s is unusable: %v", clusterInfo, err)
	}
	published, _ := certutil.ParseCertsPEM(endpoint.CA)
	roots, err := certutil.ParseCertsPEM(v.rootCA)
	isCurrent := func(ca *x509.Certificate) bool {
		return pki.Bundle(roots).HasKeyOf(ca) && v.Clock.Now().Before(ca.NotAfter)
	}
	if err == nil && !slices.ContainsFunc(published, isCurrent) {
		return endpoint, unusable("the CA in %s has expired, or is not the CA that signed the API server's certificate", clusterInfo)
	}
	return endpoint, v.try(ctx, api.ClusterInfoUnusable, clusterInfo, endpoint)
}

// checkAnonymous reads cluster-info without a credential, as a node that joins does.
func (v *view) checkAnonymous(ctx context.Context, endpoint kube.Endpoint) []api.Finding {
	_, err := kube.Ask(endpoint, kube.Identity{}, v.Clock.Now, func(client *kube.Client) (map[string]string, error) {
		return kube.ReadConfigMap(ctx, client.API(), metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo)
	})
	switch {
	case err == nil:
		return nil
	case !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err):
		return notChecked("whether a node that joins can read "+clusterInfo, err)
	}
	finding := api.ClusterInfoUnusable.Finding("anonymous users may not read " + clusterInfo + ", so a node can join only with --discovery-file")
	finding.Severity = api.Info // kubeadm's manual offers this as hardening
	finding.Remedy = "unless you have chosen this, turn on the API server's --anonymous-auth, and restore kubeadm's binding:  " +
		"kubectl -n kube-public create rolebinding " + readerName + " --role " + readerName + " --user system:anonymous"
	return []api.Finding{finding}
}

// checkSignatures checks that cluster-info is signed for each token with which a node may join.
func (v *view) checkSignatures(ctx context.Context, data map[string]string) []api.Finding {
	var unsigned []string
	list := func(ctx context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
		// Recovery tokens do not sign, and there may be thousands.
		options.FieldSelector, options.LabelSelector = "type="+string(bootstrapapi.SecretTypeBootstrapToken), "!"+recovery.NodeUIDLabel
		return v.API.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, options)
	}
	err := kube.Each(ctx, list, kube.All, func(secret *corev1.Secret) {
		id, key := secrets.GetData(secret, bootstrapapi.BootstrapTokenIDKey), secrets.GetData(secret, bootstrapapi.BootstrapTokenSecretKey)
		signs := secret.Name == bootstrapapi.BootstrapTokenSecretPrefix+id && key != "" && secrets.GetData(secret, bootstrapapi.BootstrapTokenUsageSigningKey) == "true"
		if signs && !secrets.HasExpired(secret, v.Clock.Now()) && !isSigned(data[bootstrapapi.KubeConfigKey], data[bootstrapapi.JWSSignatureKeyPrefix+id], key) {
			unsigned = append(unsigned, api.Clip(id))
		}
	})
	switch {
	case err != nil:
		return notChecked("whether "+clusterInfo+" is signed for the bootstrap tokens", err)
	case unsigned == nil:
		return nil
	}
	finding := api.ClusterInfoUnusable.Finding(fmt.Sprintf("%s has no valid signature for the bootstrap tokens with these IDs, so no node can join with them: %s", clusterInfo, api.SomeOf(unsigned, "token")))
	finding.Remedy = "check that kube-controller-manager is running, and that its --controllers includes bootstrapsigner"
	return []api.Finding{finding}
}

// isSigned verifies a detached JSON Web Signature with HS256, which has the form HEADER..MAC.
func isSigned(content, signature, key string) bool {
	header, got, _ := strings.Cut(signature, "..")
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(header + "." + base64.RawURLEncoding.EncodeToString([]byte(content))))
	return hmac.Equal([]byte(got), []byte(base64.RawURLEncoding.EncodeToString(mac.Sum(nil))))
}
