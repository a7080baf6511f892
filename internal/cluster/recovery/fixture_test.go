package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
)

const day = 24 * time.Hour

// world is a cluster with a clock that tests can move, and a command that they can kill.
type world struct {
	*testcluster.Fixture
	client *cluster.Client
	now    time.Time
	uids   int
	// writesLeft is how many more writes reach the server. It is negative if there is no limit.
	writesLeft int
	// writing guards writesLeft while a command is renewing its Lease.
	writing sync.Mutex
	// off has the nodes whose kubelet has not renewed its Lease for a minute.
	off sets.Set[string]
}

func newWorld(t *testing.T, workers ...string) *world {
	w := &world{Fixture: testcluster.New(t), now: testcluster.Now, writesLeft: -1, off: sets.New[string]()}
	w.client = w.Client()
	w.client.Clock.Local = func() time.Time { return w.now }
	w.Resources = []*metav1.APIResourceList{{GroupVersion: policies.GroupVersion().String(), APIResources: []metav1.APIResource{{Name: policies.Resource}}}}
	w.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if verb := action.GetVerb(); verb == "get" || verb == "list" || action.GetResource().Resource == "subjectaccessreviews" {
			return false, nil, nil
		}
		w.writing.Lock()
		defer w.writing.Unlock()
		if w.writesLeft == 0 {
			return true, nil, errors.New("killed")
		}
		w.writesLeft--
		if create, ok := action.(clienttesting.CreateActionImpl); ok {
			create.Object.(metav1.Object).SetCreationTimestamp(metav1.NewTime(w.now))
		}
		return false, nil, nil
	})
	w.PrependReactor("list", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
		list := &coordinationv1.LeaseList{}
		for _, name := range workers {
			written := metav1.NewTime(w.now)
			if w.off.Has(name) {
				written.Time = w.now.Add(-time.Minute)
			}
			list.Items = append(list.Items, coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name, ManagedFields: []metav1.ManagedFieldsEntry{{Time: &written}}}})
		}
		return true, list, nil
	})
	w.addNode("cp", map[string]string{"node-role.kubernetes.io/control-plane": ""})
	for _, name := range workers {
		w.addNode(name, map[string]string{"name": name})
	}
	return w
}

func (w *world) addNode(name string, labels map[string]string) {
	w.uids++
	w.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint("uid-", w.uids)), Labels: labels}})
}

func (w *world) ctx() context.Context { return w.T.Context() }

func (w *world) enable(settings Settings) api.ClusterRecovery {
	w.T.Helper()
	result, err := Enable(w.ctx(), w.client, settings, Options{})
	w.Must(err)
	return result
}

func (w *world) sync() api.ClusterRecovery {
	w.T.Helper()
	result, err := Sync(w.ctx(), w.client, Options{NoWait: true})
	w.Must(err)
	return result
}

func (w *world) node(name string) node {
	object, err := w.Tracker().Get(nodes, "", name)
	w.Must(err)
	return newNode(&object.(*corev1.Node).ObjectMeta)
}

// say has a node write its annotations.
func (w *world) say(name string, edit func(*api.Enrolment)) {
	n := w.node(name)
	says := n.enrolment
	edit(&says)
	w.Must(newRun(w.client, Options{}).patchNode(w.ctx(), n, says))
}

// take is a worker that takes its offer, and returns that.
func (w *world) take(name string) string {
	w.T.Helper()
	id := w.node(name).enrolment.Offered
	if !w.works(id, name) || !w.readable(id, name) {
		w.T.Fatalf("%s cannot take the offered token %q", name, id)
	}
	w.say(name, func(e *api.Enrolment) { e.Held = id })
	return id
}

// works goes by the stored objects, as the API server would.
func (w *world) works(id, name string) bool {
	object, err := w.Tracker().Get(secret.resource, secret.namespace, secret.prefix+id)
	role, roleErr := w.Tracker().Get(clusterRole.resource, "", rolePrefix+id)
	binding, bindingErr := w.Tracker().Get(clusterBinding.resource, "", rolePrefix+id)
	if errors.Join(err, roleErr, bindingErr) != nil {
		return false
	}
	data := object.(*corev1.Secret).Data
	return string(data["usage-bootstrap-authentication"]) == "true" && string(data["expiration"]) > w.now.Format(time.RFC3339) &&
		binding.(*rbacv1.ClusterRoleBinding).Subjects[0].Name == "system:bootstrap:"+id &&
		slices.Equal(role.(*rbacv1.ClusterRole).Rules[0].ResourceNames, []string{"system:node:" + name})
}

// readable reports whether a node can read a token's Secret with its certificate.
func (w *world) readable(id, name string) bool {
	_, roleErr := w.Tracker().Get(offerRole.resource, "", offerRole.prefix+id)
	binding, err := w.Tracker().Get(offerBinding.resource, "", offerRole.prefix+id)
	impersonates := errors.Join(roleErr, err) == nil && binding.(*rbacv1.ClusterRoleBinding).Subjects[0].Name == "system:node:"+name
	return w.readableAs(id, "system:node:"+name) || impersonates && w.readableAs(id, api.OfferReader(id))
}

func (w *world) readableAs(id, name string) bool {
	_, roleErr := w.Tracker().Get(readerRole.resource, readerRole.namespace, rolePrefix+id)
	binding, err := w.Tracker().Get(readerBinding.resource, readerBinding.namespace, rolePrefix+id)
	return errors.Join(roleErr, err) == nil && slices.Contains(binding.(*rbacv1.RoleBinding).Subjects, user(name))
}

// objects names all that there is of tokens, sorted.
func (w *world) objects() (names []string) {
	for _, p := range allParts {
		list, err := w.client.Metadata.Resource(p.resource).Namespace(p.namespace).List(w.ctx(), metav1.ListOptions{})
		w.Must(err)
		for _, item := range list.Items {
			if strings.HasPrefix(item.Name, p.prefix) {
				names = append(names, p.resource.Resource+"/"+item.Name)
			}
		}
	}
	slices.Sort(names)
	return names
}

func (w *world) letAnyTokenBeAnyNode() {
	w.Add(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "wide"},
		RoleRef:    rbacv1.RoleRef{Name: constants.CSRAutoApprovalClusterRoleName},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:bootstrappers"}},
	})
}

func (w *world) require(holds bool, what string) {
	w.T.Helper()
	if !holds {
		w.T.Fatalf("want that %s; the cluster has %q", what, w.objects())
	}
}
