package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// RootCAConfigMap is the ConfigMap in each namespace from which pods get the cluster's CA.
const RootCAConfigMap = "kube-root-ca.crt"

// OldPod is a pod that may hold an earlier copy of the cluster's CA.
type OldPod struct {
	Name string // NAMESPACE/NAME
	Node string
}

// NamesOf returns the names of the pods.
func NamesOf(pods []OldPod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

// PodsBefore lists the running pods that mount the cluster's CA, and have a container that started before since. If
// since is zero, any such pod counts. Most clients read the CA only at startup. An init container that has ended counts
// too, because it may have copied the CA, as the installers of network plugins do.
func PodsBefore(ctx context.Context, cluster kubernetes.Interface, since time.Time) (old []OldPod, err error) {
	tokens, err := tokenSecrets(ctx, cluster, func([]byte) bool { return true })
	if err != nil {
		return nil, err
	}
	isOld := func(started metav1.Time) bool { return since.IsZero() || started.Time.Before(since) }
	runs := func(status corev1.ContainerStatus) bool { return status.State.Running != nil }
	runsSinceBefore := func(status corev1.ContainerStatus) bool { return runs(status) && isOld(status.State.Running.StartedAt) }
	ranBefore := func(status corev1.ContainerStatus) bool {
		return runsSinceBefore(status) || status.State.Terminated != nil && isOld(status.State.Terminated.StartedAt)
	}
	err = Each(ctx, cluster.CoreV1().Pods(metav1.NamespaceAll).List, All, func(pod *corev1.Pod) {
		givesCA := func(volume corev1.Volume) bool {
			return volume.ConfigMap != nil && volume.ConfigMap.Name == RootCAConfigMap ||
				volume.Secret != nil && tokens.Has(pod.Namespace+"/"+volume.Secret.SecretName) ||
				volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
					return source.ConfigMap != nil && source.ConfigMap.Name == RootCAConfigMap ||
						source.Secret != nil && tokens.Has(pod.Namespace+"/"+source.Secret.Name)
				})
		}
		first, main := pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses
		if slices.ContainsFunc(pod.Spec.Volumes, givesCA) && slices.ContainsFunc(slices.Concat(first, main), runs) &&
			(slices.ContainsFunc(first, ranBefore) || slices.ContainsFunc(main, runsSinceBefore)) {
			old = append(old, OldPod{pod.Namespace + "/" + pod.Name, pod.Spec.NodeName})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the pods cannot be listed: %w", err)
	}
	return old, nil
}

// FixedTokens lists, as NAMESPACE/NAME, what holds a token from the key with this ID, and never gets another: Secrets,
// and pods that mount a token with subPath in a container that started before since.
func FixedTokens(ctx context.Context, cluster kubernetes.Interface, keyID string, since time.Time) (secrets, pods []string, err error) {
	found, err := tokenSecrets(ctx, cluster, func(token []byte) bool {
		// Before Kubernetes 1.16, a token did not name its key.
		return slices.ContainsFunc(pki.SignersIn(token), func(id string) bool { return id == keyID || id == "" })
	})
	if err != nil {
		return nil, nil, err
	}
	err = Each(ctx, cluster.CoreV1().Pods(metav1.NamespaceAll).List, All, func(pod *corev1.Pod) {
		isFixedToken := func(mount corev1.VolumeMount) bool {
			return mount.SubPath+mount.SubPathExpr != "" && slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
				return volume.Name == mount.Name && volume.Projected != nil &&
					slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil })
			})
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			isOld := func(status corev1.ContainerStatus) bool {
				return status.Name == container.Name && status.State.Running != nil && status.State.Running.StartedAt.Time.Before(since)
			}
			if slices.ContainsFunc(container.VolumeMounts, isFixedToken) && slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), isOld) {
				pods = append(pods, pod.Namespace+"/"+pod.Name)
				return
			}
		}
	})
	if err != nil {
		return nil, nil, fmt.Errorf("the pods cannot be listed: %w", err)
	}
	return sets.List(found), pods, nil
}

// tokenSecrets returns NAMESPACE/NAME for each Secret with a service account's token that matches. Such a Secret also
// holds the CA.
func tokenSecrets(ctx context.Context, cluster kubernetes.Interface, matches func(token []byte) bool) (sets.Set[string], error) {
	names := sets.New[string]()
	err := Each(ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
		options.FieldSelector = fields.OneTermEqualSelector("type", string(corev1.SecretTypeServiceAccountToken)).String()
		return cluster.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, options)
	}, All, func(secret *corev1.Secret) {
		if secret.Type == corev1.SecretTypeServiceAccountToken && matches(secret.Data[corev1.ServiceAccountTokenKey]) {
			names.Insert(secret.Namespace + "/" + secret.Name)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the Secrets with the tokens of service accounts cannot be listed: %w", err)
	}
	return names, nil
}
