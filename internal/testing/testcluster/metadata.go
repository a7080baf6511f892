package testcluster

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	clienttesting "k8s.io/client-go/testing"
)

var kinds = map[string]string{
	"nodes": "Node", "secrets": "Secret", "roles": "Role", "rolebindings": "RoleBinding", "clusterroles": "ClusterRole", "clusterrolebindings": "ClusterRoleBinding",
}

// metadataView lists and deletes the fixture's own objects. client-go's fake of it would keep others.
type metadataView struct {
	metadata.ResourceInterface // for the rest, which nothing calls

	fixture   *Fixture
	resource  schema.GroupVersionResource
	namespace string
}

func (v metadataView) Resource(resource schema.GroupVersionResource) metadata.Getter {
	v.resource = resource
	return v
}

func (v metadataView) Namespace(namespace string) metadata.ResourceInterface {
	v.namespace = namespace
	return v
}

func (v metadataView) Delete(_ context.Context, name string, _ metav1.DeleteOptions, _ ...string) error {
	_, err := v.fixture.Invokes(clienttesting.NewDeleteAction(v.resource, v.namespace, name), nil)
	return err
}

func (v metadataView) List(_ context.Context, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	whole, err := v.fixture.Invokes(clienttesting.NewListAction(v.resource, v.resource.GroupVersion().WithKind(kinds[v.resource.Resource]), v.namespace, options), nil)
	if err != nil {
		return nil, err
	}
	list := &metav1.PartialObjectMetadataList{}
	return list, meta.EachListItem(whole, func(item runtime.Object) error {
		if object := item.(metav1.Object); selector.Matches(labels.Set(object.GetLabels())) {
			list.Items = append(list.Items, *meta.AsPartialObjectMetadata(object))
		}
		return nil
	})
}
