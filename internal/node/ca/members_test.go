package ca

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

func TestAControlPlaneWithoutItsLabelOrItsNodeIsWaitedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.etcd = []staticpod.StackedMember{{Name: "cp1", Host: "127.0.0.1"}, {Name: "cp2", Host: "127.0.0.2"}}
	w.start(pki.EtcdCA)
	nodes := w.objects.CoreV1().Nodes()
	w.check(nodes.Delete(t.Context(), "cp2", metav1.DeleteOptions{}))
	wantError(t, w.try(0, next), "cp2 is listed as an etcd member or API server, but has no control-plane Node")
	if got := w.status(0).Next; !strings.Contains(got, "control-plane: cp2; register and label") {
		t.Error(got)
	}

	// Its kubelet registers it again, with no label and no report.
	must(nodes.Create(t.Context(), newNode("cp2", nil), metav1.CreateOptions{}))
	wantError(t, w.try(0, next), "cp2 has not started")
	w.check(w.try(1, next))
	w.check(w.try(0, next))
	w.check(w.try(0, next))
	wantError(t, w.try(0, next), `cp2 is at the stage "trust"`)
}
