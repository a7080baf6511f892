package kube

import (
	"context"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestWhichPodsMayHoldAnEarlierCA(t *testing.T) {
	since := time.Now()
	before, after := metav1.NewTime(since.Add(-time.Hour)), metav1.NewTime(since.Add(time.Hour))
	running := func(at metav1.Time) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at}}}}
	}
	ended := []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: before}}}}
	pod := func(name, secret string, first, main []corev1.ContainerStatus) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name},
			Spec:       corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}}}},
			Status:     corev1.PodStatus{InitContainerStatuses: first, ContainerStatuses: main},
		}
	}
	cluster := fake.NewSimpleClientset(
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "robot"}, Type: corev1.SecretTypeServiceAccountToken},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "api-token-of-a-shop"}},
		pod("old", "robot", nil, running(before)), pod("installer", "robot", ended, running(after)),
		pod("new", "robot", nil, running(after)), pod("finished", "robot", ended, ended), pod("without-ca", "api-token-of-a-shop", nil, running(before)),
	)
	old, err := PodsBefore(t.Context(), cluster, since)
	if names := slices.Sorted(slices.Values(NamesOf(old))); err != nil || !slices.Equal(names, []string{"a/installer", "a/old"}) {
		t.Errorf("got %q and %v", names, err)
	}
}

func TestAListGoesOnAfterItsTokenHasExpired(t *testing.T) {
	page := func(name, next string) *corev1.PodList {
		return &corev1.PodList{ListMeta: metav1.ListMeta{Continue: next}, Items: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: name}}}}
	}
	expired := apierrors.NewResourceExpired("too old")
	expired.ErrStatus.Continue = "fresh"
	var names []string
	err := Each(t.Context(), func(_ context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
		switch options.Continue {
		case "":
			return page("a", "stale"), nil
		case "fresh":
			return page("b", ""), nil
		}
		return nil, expired
	}, All, func(pod *corev1.Pod) { names = append(names, pod.Name) })
	if err != nil || !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("got %q and %v", names, err)
	}
}
