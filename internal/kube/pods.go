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
	tokens, err := tokenSecrets(ctx, cluster)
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

// tokenSecrets returns NAMESPACE/NAME for each Secret with a service account's token. Such a Secret also holds the CA.
func tokenSecrets(ctx context.Context, cluster kubernetes.Interface) (sets.Set[string], error) {
	names := sets.New[string]()
	err := Each(ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
		options.FieldSelector = fields.OneTermEqualSelector("type", string(corev1.SecretTypeServiceAccountToken)).String()
		return cluster.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, options)
	}, All, func(secret *corev1.Secret) {
		if secret.Type == corev1.SecretTypeServiceAccountToken {
			names.Insert(secret.Namespace + "/" + secret.Name)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the Secrets with the tokens of service accounts cannot be listed: %w", err)
	}
	return names, nil
}
