package recovery

import (
	"cmp"
	"context"
	"errors"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// DefaultLifetime is five years.
	DefaultLifetime = 5 * 365 * 24 * time.Hour
	// MinLifetime leaves the hourly timers time to replace a token.
	MinLifetime = 24 * time.Hour

	selectorAnnotation = api.Domain + "/recovery-selector"
	lifetimeAnnotation = api.Domain + "/recovery-lifetime"
)

// Settings are stored on the shared ClusterRole, so that only those who may grant rights can change
// them. Recovery is enabled for as long as that role exists.
type Settings struct {
	Selector labels.Selector // of the workers that get a token
	Lifetime time.Duration
}

// Enabled asks one question, and is all that a cluster which has not enabled recovery sees of it.
func Enabled(ctx context.Context, cluster kubernetes.Interface) (bool, error) {
	_, err := cluster.RbacV1().ClusterRoles().Get(ctx, sharedName, metav1.GetOptions{})
	return err == nil, unlessItIsGone(err)
}

// sharedRole returns nil if there is none.
func (r *run) sharedRole(ctx context.Context) (*rbacv1.ClusterRole, error) {
	role, err := r.API.RbacV1().ClusterRoles().Get(ctx, sharedName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, r.Failed("get ClusterRole "+sharedName, err)
	}
	return role, nil
}

func (r *run) storedSettings(ctx context.Context) (Settings, error) {
	role, err := r.sharedRole(ctx)
	if role == nil {
		return Settings{}, cmp.Or(err, ErrDisabled)
	}
	return settingsIn(role)
}

func settingsIn(role *rbacv1.ClusterRole) (Settings, error) {
	text, selects := role.Annotations[selectorAnnotation]
	selector, err := labels.Parse(text)
	lifetime, lifetimeErr := time.ParseDuration(role.Annotations[lifetimeAnnotation])
	if errors.Join(err, lifetimeErr) != nil || !selects || lifetime < MinLifetime {
		return Settings{}, remedy.With(ErrBadSettings,
			`give both anew:  kubeadm-finalize cluster recovery enable --selector "" --lifetime 1825d`)
	}
	return Settings{selector, lifetime}, nil
}

func (s Settings) storeIn(role *rbacv1.ClusterRole) {
	metav1.SetMetaDataAnnotation(&role.ObjectMeta, selectorAnnotation, s.Selector.String())
	metav1.SetMetaDataAnnotation(&role.ObjectMeta, lifetimeAnnotation, s.Lifetime.String())
}
