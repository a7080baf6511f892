package status

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/recovery"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const tokenMissing, tokenAwaited = "[RecoveryTokenMissing/warning]", "[RecoveryTokenMissing/info]"

func ago(age time.Duration) metav1.Time { return metav1.NewTime(testcluster.Now.Add(-age)) }

func recoverySettings(age time.Duration, selector string) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{
		Name: api.RecoveringGroup, CreationTimestamp: ago(age),
		Annotations: map[string]string{api.Domain + "/recovery-selector": selector, api.Domain + "/recovery-lifetime": "48h"},
	}}
}

func poolWorker(edit func(*metav1.ObjectMeta)) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "w1", CreationTimestamp: ago(testpki.Day), Labels: map[string]string{"pool": "a"}, Annotations: map[string]string{}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	edit(&node.ObjectMeta)
	return node
}

func justJoined(meta *metav1.ObjectMeta) { meta.CreationTimestamp = ago(3 * time.Hour) }

func TestASelectedWorkerWithoutAToken(t *testing.T) {
	says := func(key, value string) func(*metav1.ObjectMeta) {
		return func(meta *metav1.ObjectMeta) { meta.Annotations[api.Domain+"/recovery-"+key] = value }
	}
	justLabelled := func(key string) func(*metav1.ObjectMeta) {
		return func(meta *metav1.ObjectMeta) {
			meta.ManagedFields = []metav1.ManagedFieldsEntry{{Time: new(ago(time.Minute)), FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:` + key + `":{}}}}`)}}
		}
	}
	asItIs := func(*metav1.ObjectMeta) {}
	for name, test := range map[string]struct {
		enabled time.Duration
		edit    func(*metav1.ObjectMeta)
		want    string
	}{
		"nothing is offered":     {testpki.Day, asItIs, tokenMissing},
		"the offer is not taken": {testpki.Day, says("offered", "abcdef"), tokenMissing},
		"the token is lost":      {testpki.Day, says("held", api.TokenLost), tokenMissing},
		"another label is new":   {testpki.Day, justLabelled("zone"), tokenMissing},
		"it has just joined":     {testpki.Day, justJoined, tokenAwaited},
		"it was just selected":   {testpki.Day, justLabelled("pool"), tokenAwaited},
		"recovery is new":        {time.Minute, asItIs, tokenAwaited},
		"it holds a token":       {testpki.Day, says("held", "abcdef"), "[]"},
		"it is not selected":     {testpki.Day, func(meta *metav1.ObjectMeta) { meta.Labels["pool"] = "b" }, "[]"},
		"it is a control plane":  {testpki.Day, func(meta *metav1.ObjectMeta) { meta.Labels["node-role.kubernetes.io/control-plane"] = "" }, "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			f := testcluster.New(t)
			f.Add(recoverySettings(test.enabled, "pool=a"), poolWorker(test.edit))
			status := statusOf(f)
			if got := summarize(status.Nodes[0].Findings); got != test.want || status.NeedsAction != (got == tokenMissing) {
				t.Errorf("findings are %s, want %s; needsAction is %t", got, test.want, status.NeedsAction)
			}
		})
	}
}

func TestAFailedSyncIsReportedAtOnce(t *testing.T) {
	f := testcluster.New(t)
	f.Add(recoverySettings(time.Minute, ""), poolWorker(justJoined))
	refusal := errors.New("denied by a policy")
	f.PrependReactor("create", "clusterroles", func(clienttesting.Action) (bool, runtime.Object, error) { return refusal != nil, nil, refusal })
	for _, want := range []string{tokenMissing, tokenAwaited} {
		if _, err := recovery.Sync(t.Context(), f.Client(), recovery.Options{}); !errors.Is(err, refusal) {
			t.Fatalf("sync gives %v, want %v", err, refusal)
		}
		if got := summarize(statusOf(f).Nodes[0].Findings); got != want {
			t.Errorf("findings are %s, want %s", got, want)
		}
		refusal = nil
	}
}

func TestRecoverySettingsThatCannotBeUsed(t *testing.T) {
	f := testcluster.New(t)
	f.Add(recoverySettings(time.Minute, "pool in ("))
	if got := summarize(statusOf(f).Findings); got != tokenMissing {
		t.Errorf("with a malformed selector, findings are %s", got)
	}

	// A cluster that does not use recovery needs no right to read its settings.
	f = testcluster.New(t)
	f.Forbid("get", "clusterroles")
	if got := summarize(statusOf(f).Findings); got != "[]" {
		t.Errorf("without recovery, findings are %s", got)
	}
	f = offFleet(t)
	f.Forbid("get", "clusterroles")
	if findings := statusOf(f).Findings; len(findings) != 1 || !strings.Contains(findings[0].Message, recovery.GetSettings) {
		t.Errorf("with recovery, findings are %v", findings)
	}
}
