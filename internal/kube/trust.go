package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// Announcement reads the list of CAs in cluster-info. It returns nil if there is no list, or if this client may not
// read it. Nodes get permission to read cluster-info when the first list is published.
func (c *Client) Announcement(ctx context.Context) (*api.Announcement, error) {
	var info corev1.ConfigMap
	err := get(ctx, c.api.CoreV1().RESTClient().Get().Namespace(metav1.NamespacePublic).Resource("configmaps").Name(bootstrapapi.ConfigMapClusterInfo), &info)
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return api.AnnouncementIn(info.Data)
}

// UnverifiedAnnouncement reads the list of CAs without verifying the server, for a node whose CAs can no longer verify
// it. Like "kubeadm join", it sends no credential. The caller must trust only what is signed.
func UnverifiedAnnouncement(ctx context.Context, endpoint Endpoint, now func() time.Time) (*api.Announcement, error) {
	client, err := New(endpoint, Identity{}, now)
	if err != nil || client.transport.TLSClientConfig == nil {
		return nil, err
	}
	defer client.Close()
	client.transport.TLSClientConfig.InsecureSkipVerify = true
	return client.Announcement(ctx)
}

// ReportTrust writes the report on a Node.
func ReportTrust(ctx context.Context, cluster kubernetes.Interface, node string, report *api.TrustReport) error {
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.TrustAnnotation: string(text)}}})
	if err == nil {
		_, err = cluster.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("cannot record on the Node which CAs this node trusts: %w", err)
	}
	return nil
}
