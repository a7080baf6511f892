package staticpod

import (
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

func TestALeadersLeaseNamesTheHostAndNotTheNode(t *testing.T) {
	facts := &diagnosis.Facts{}
	facts.Name, facts.Kubelet.Hostname = "cp1.example.com", "CP1"
	s := &Service{plan: &plan.Plan{Facts: facts}}
	if !s.holds(kube.Leader{Holder: "CP1_5f3c"}) || s.holds(kube.Leader{Holder: "CP10_5f3c"}) {
		t.Error("the holder is not recognized by its host name")
	}
}
