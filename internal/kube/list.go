package kube

import (
	"context"
	"errors"
	"math"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

const (
	// pageSize bounds what is in memory at once. It is kubectl's.
	pageSize = 500
	// minPageSize always fits within the limit on a reply, because etcd keeps each object under 1.5 MiB.
	minPageSize = 5
)

// All makes Each and EachCSR read a list to its end.
const All = math.MaxInt64

// Page is one page of a list, such as a NodeList.
type Page interface {
	runtime.Object
	metav1.ListInterface
}

// Each pages through a list, fetching the next page while visit sees this one. Visit must not keep its argument.
// It stops after it has requested the number of objects given by most. If a page is too large for the client, it
// retries with smaller pages.
func Each[Item runtime.Object, List Page](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), most int64, visit func(Item)) error {
	size := int64(pageSize)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		for {
			options.Limit = size
			page, err := list(ctx, options)
			if _, tooLarge := errors.AsType[*ReplyTooLargeError](err); tooLarge && size > minPageSize {
				size /= 10
				continue
			}
			// A token expires when etcd is compacted. The error has another, which continues in the latest state.
			if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) && expired.ErrStatus.Continue != "" {
				options.Continue = expired.ErrStatus.Continue
				page, err = list(ctx, options)
			}
			// Count the objects requested, and not those received, so that an endless series of empty pages also ends.
			most -= size
			if err == nil && most <= 0 {
				page.SetContinue("")
			}
			return page, err
		}
	})
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
}

// Labelled narrows a list to the objects that a label selector picks.
func Labelled[List Page](list func(context.Context, metav1.ListOptions) (List, error), selector string) func(context.Context, metav1.ListOptions) (List, error) {
	return func(ctx context.Context, options metav1.ListOptions) (List, error) {
		options.LabelSelector = selector
		return list(ctx, options)
	}
}

// Named narrows a list to the objects of one name, in whatever namespace.
func Named[List Page](list func(context.Context, metav1.ListOptions) (List, error), name string) func(context.Context, metav1.ListOptions) (List, error) {
	return func(ctx context.Context, options metav1.ListOptions) (List, error) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
		return list(ctx, options)
	}
}
