package kube

import (
	"context"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

// AuthenticationConfigMap is in kube-system, and tells aggregated API servers which CAs to trust. The API servers add
// CAs to it, but never remove a valid one.
const AuthenticationConfigMap = "extension-apiserver-authentication"

// ReadConfigMap returns a ConfigMap's data.
func ReadConfigMap(ctx context.Context, cluster kubernetes.Interface, namespace, name string) (map[string]string, error) {
	stored, err := cluster.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return stored.Data, nil
}

// ReadKubeadmConfig returns the ClusterConfiguration in the ConfigMap kubeadm-config.
func ReadKubeadmConfig(ctx context.Context, cluster kubernetes.Interface) ([]byte, error) {
	data, err := ReadConfigMap(ctx, cluster, metav1.NamespaceSystem, constants.KubeadmConfigConfigMap)
	return []byte(data[constants.ClusterConfigurationConfigMapKey]), err
}

// EditConfigMap applies edit to a ConfigMap's data, and writes the ConfigMap only if the data has changed.
func EditConfigMap(ctx context.Context, cluster kubernetes.Interface, namespace, name string, edit func(map[string]string) error) error {
	configMaps := cluster.CoreV1().ConfigMaps(namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		data := map[string]string{}
		maps.Copy(data, stored.Data)
		if err := edit(data); err != nil || maps.Equal(data, stored.Data) {
			return err
		}
		stored.Data = data
		_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("the ConfigMap %s/%s cannot be updated: %w", namespace, name, err)
	}
	return nil
}

// SetJoinKubeconfig replaces the kubeconfig in the data of cluster-info.
//
// It removes the signatures, and the controller manager then signs the new kubeconfig for each token. "kubeadm join"
// waits for a missing signature, but would fail at once on an old one.
func SetJoinKubeconfig(data map[string]string, kubeconfig string) {
	if kubeconfig != data[bootstrapapi.KubeConfigKey] {
		maps.DeleteFunc(data, func(key, _ string) bool { return strings.HasPrefix(key, bootstrapapi.JWSSignatureKeyPrefix) })
		data[bootstrapapi.KubeConfigKey] = kubeconfig
	}
}
