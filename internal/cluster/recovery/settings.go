package recovery

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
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
	keptOutAnnotation  = api.Domain + "/recovery-kept-out"
)

// Settings are stored on the shared ClusterRole, so that only those who may grant rights can change
// them. Recovery is enabled for as long as that role exists.
type Settings struct {
	Selector labels.Selector // of the workers that get a token
	Lifetime time.Duration
	// KeptOut has the names that get no token, even if a Node of that name registers again.
	KeptOut sets.Set[string]
}

// SharedRole returns the shared ClusterRole, or nil if recovery is not enabled. In a cluster without recovery, this is
// the only request that the feature sends.
func SharedRole(ctx context.Context, cluster kubernetes.Interface) (*rbacv1.ClusterRole, error) {
	role, err := cluster.RbacV1().ClusterRoles().Get(ctx, sharedName, metav1.GetOptions{})
	if err != nil {
		return nil, unlessItIsGone(err)
	}
	return role, nil
}

func (r *run) storedSettings(ctx context.Context) (Settings, error) {
	role, err := SharedRole(ctx, r.API)
	if role == nil {
		return Settings{}, cmp.Or(r.Failed("get ClusterRole "+sharedName, err), ErrDisabled)
	}
	return settingsIn(role)
}

func settingsIn(role *rbacv1.ClusterRole) (Settings, error) {
	text, selects := role.Annotations[selectorAnnotation]
	selector, err := labels.Parse(text)
	lifetime, lifetimeErr := time.ParseDuration(role.Annotations[lifetimeAnnotation])
	if errors.Join(err, lifetimeErr) != nil || !selects || lifetime < MinLifetime {
		return Settings{}, remedy.With(ErrBadSettings,
			`set both again with your own values; this example selects every worker, for five years:  kubeadm-finalize cluster recovery enable --selector "" --lifetime 1825d`)
	}
	return Settings{selector, lifetime, keptOutIn(role)}, nil
}

// keptOutIn returns an empty set if role is nil.
func keptOutIn(role *rbacv1.ClusterRole) sets.Set[string] {
	if role == nil {
		return sets.New[string]()
	}
	return sets.New(strings.Fields(role.Annotations[keptOutAnnotation])...)
}

func storeKeptOut(role *rbacv1.ClusterRole, names sets.Set[string]) {
	if delete(role.Annotations, keptOutAnnotation); names.Len() > 0 {
		metav1.SetMetaDataAnnotation(&role.ObjectMeta, keptOutAnnotation, strings.Join(sets.List(names), " "))
	}
}

func (s Settings) storeIn(role *rbacv1.ClusterRole) {
	metav1.SetMetaDataAnnotation(&role.ObjectMeta, selectorAnnotation, s.Selector.String())
	metav1.SetMetaDataAnnotation(&role.ObjectMeta, lifetimeAnnotation, s.Lifetime.String())
	storeKeptOut(role, s.KeptOut)
}
