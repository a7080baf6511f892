package recovery

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
)

// GetSettings is the permission that ReadSelection needs.
const GetSettings = "get the ClusterRole " + sharedName

// Selection says which workers are meant to hold a token. The zero value selects none.
type Selection struct {
	selector labels.Selector
	keptOut  sets.Set[string]
	changed  time.Time
}

// ErrBadSettings means that the stored settings are missing or invalid, so no sync can run.
var ErrBadSettings = errors.New("the annotations of ClusterRole " + sharedName + " do not contain a valid selector and lifetime")

// ReadSelection returns the zero value if recovery is not enabled.
func ReadSelection(ctx context.Context, c *cluster.Client) (Selection, error) {
	role, err := SharedRole(ctx, c.API)
	if role == nil {
		return Selection{}, err
	}
	settings, err := settingsIn(role)
	return Selection{settings.Selector, settings.KeptOut, lastChange(&role.ObjectMeta, selectorAnnotation, keptOutAnnotation)}, err
}

// Waiting reports whether a Node is a selected worker that holds no token. It also returns the latest time at which the
// wait may have begun: when the Node joined, was labeled or lost a token, or when the selector changed.
func (s Selection) Waiting(meta *metav1.ObjectMeta) (since time.Time, waiting bool) {
	n := newNode(meta)
	if s.selector == nil || s.keptOut.Has(n.name) || !n.isSelectedBy(s.selector) || n.enrolment.Held != "" && n.enrolment.Held != api.TokenLost {
		return time.Time{}, false
	}
	keys := api.EnrolmentAnnotations()
	requirements, _ := s.selector.Requirements()
	for _, requirement := range requirements {
		keys = append(keys, requirement.Key())
	}
	return slices.MaxFunc([]time.Time{s.changed, lastChange(meta, keys...)}, time.Time.Compare), true
}

// lastChange returns when an object was created or, if that is later, last written by a client that owns one of
// these labels or annotations. The API server keeps that time in managedFields.
func lastChange(meta *metav1.ObjectMeta, keys ...string) time.Time {
	last := meta.CreationTimestamp.Time
	for _, entry := range meta.ManagedFields {
		if entry.Time == nil || entry.FieldsV1 == nil || entry.Subresource != "" || !entry.Time.After(last) {
			continue
		}
		fields := entry.FieldsV1.GetRawBytes()
		if slices.ContainsFunc(keys, func(key string) bool { return bytes.Contains(fields, []byte(`"f:`+key+`"`)) }) {
			last = entry.Time.Time
		}
	}
	return last
}
