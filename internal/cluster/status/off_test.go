package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/recovery"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// offFleet has nodes that are off, named after the days that their certificate and their token have left.
func offFleet(t *testing.T) *testcluster.Fixture {
	f := testcluster.New(t)
	f.Add(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: api.RecoveringGroup},
		RoleRef:    rbacv1.RoleRef{Name: constants.NodeSelfCSRAutoApprovalClusterRoleName},
		Subjects:   []rbacv1.Subject{{Name: api.RecoveringGroup}},
	})
	labels := map[string]string{recovery.NodeUIDLabel: "uid"}
	role := metav1.ObjectMeta{Name: api.RecoveryRolePrefix + "abcdef", Labels: labels}
	f.Add(&rbacv1.ClusterRole{ObjectMeta: role}, &rbacv1.ClusterRoleBinding{ObjectMeta: role},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-abcdef", Namespace: metav1.NamespaceSystem, Labels: labels}})
	for name, days := range map[string][2]int{
		"unknown": {}, "c2": {2}, "c200": {200}, "c200-t20": {200, 20}, "expired-t900": {-9, 900}, "expired-t20": {-9, 20}, "expired-t2": {-9, 2}, "both-expired": {-9, -1}, "t900": {0, 900},
	} {
		f.Node(name, "Unknown", time.Hour)
		if days[0] != 0 {
			f.Publish(name, testcluster.Lasting(time.Duration(days[0])*testpki.Day), time.Hour)
		}
		if days[1] != 0 {
			patch := fmt.Appendf(nil, `{"metadata": {"labels": {"enrolled": ""}, "annotations": {"%[1]s/recovery-held": "abcdef", "%[1]s/recovery-until": %q}}}`,
				api.Domain, testcluster.Now.Add(time.Duration(days[1])*testpki.Day).Format(time.RFC3339))
			_, err := f.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
			f.Must(err)
		}
	}
	return f
}

func TestNodesThatAreOff(t *testing.T) {
	f := offFleet(t)
	describe := func() map[string]string {
		all := map[string]string{}
		for _, node := range statusOf(f).Nodes {
			_, advice, _ := strings.Cut(node.Findings[0].Message, "; ")
			all[node.Name] = summarize(node.Findings) + advice
		}
		return all
	}
	got := describe()
	for name, want := range map[string]string{
		"unknown":      "[NodeSilent/warning]",
		"c2":           "[SwitchOnSoon/error NodeSilent/warning]",
		"c200":         "[NodeSilent/warning]switch the node on before 2026-12-18",
		"c200-t20":     "[NodeSilent/warning]switch the node on before 2026-12-18",
		"expired-t900": "[NodeSilent/info]the node can reconnect by itself until 2028-11-17",
		"expired-t20":  "[NodeSilent/warning]switch the node on before 2026-06-21",
		"expired-t2":   "[SwitchOnSoon/error NodeSilent/warning]",
		"both-expired": "[LastCertificateExpired/error]",
		"t900":         "[NodeSilent/info]the node can reconnect by itself until 2028-11-17",
	} {
		if got[name] != want {
			t.Errorf("%s: got %s, want %s", name, got[name], want)
		}
	}

	f.Unbind(api.RecoveringGroup)
	if got := summarize(statusOf(f).Findings) + describe()["expired-t900"]; got != "[RecoverySuspended/warning][LastCertificateExpired/error]" {
		t.Errorf("without the binding: %s", got)
	}
}

func TestFilter(t *testing.T) {
	f := offFleet(t)
	snapshot, err := Observe(t.Context(), f.Client(), func(Progress) {})
	f.Must(err)
	enrolled, err := labels.Parse("enrolled")
	f.Must(err)
	for want, filter := range map[string]Filter{
		"false t900": {Names: []string{"t900"}},
		"true both-expired expired-t2 c2 unknown":  {ExpiringWithin: 10 * testpki.Day},
		"true both-expired expired-t2 expired-t20": {ExpiringWithin: 30 * testpki.Day, Selector: enrolled},
	} {
		f.Must(snapshot.Check(filter))
		status := snapshot.Status(filter)
		got := fmt.Sprint(status.NeedsAction)
		for _, node := range status.Nodes {
			got += " " + node.Name
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if snapshot.Check(Filter{Names: []string{"t900", "typo"}}) == nil {
		t.Error("a Node that does not exist is passed over")
	}
	f.Forbid("list", "nodes")
	snapshot, err = Observe(t.Context(), f.Client(), func(Progress) {})
	if f.Must(err); snapshot.Check(Filter{Selector: enrolled}) == nil {
		t.Error("a selector is applied without labels")
	}
}
