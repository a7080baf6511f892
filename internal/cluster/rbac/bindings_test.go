package rbac

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	tokenphase "k8s.io/kubernetes/cmd/kubeadm/app/phases/bootstraptoken/node"
)

func TestTheBindingsAreWhatKubeadmCreates(t *testing.T) {
	ours := map[grant][]runtime.Object{}
	for _, b := range kubeadmBindings() {
		if b.role != nil {
			ours[b.grant] = append(ours[b.grant], b.role)
		}
		ours[b.grant] = append(ours[b.grant], b.binding)
	}

	kubeadms := map[grant][]runtime.Object{}
	for g, phase := range map[grant]func(kubernetes.Interface) error{
		rotationApproved:  tokenphase.AutoApproveNodeCertificateRotation,
		bootstrapPosts:    tokenphase.AllowBootstrapTokensToPostCSRs,
		bootstrapApproved: tokenphase.AutoApproveNodeBootstrapTokens,
		bootstrapGetsNode: tokenphase.AllowBootstrapTokensToGetNodes,
	} {
		api := fake.NewSimpleClientset()
		if err := phase(api); err != nil {
			t.Fatal(err)
		}
		for _, action := range api.Actions() {
			if write, ok := action.(clienttesting.CreateAction); ok {
				kubeadms[g] = append(kubeadms[g], write.GetObject())
			}
		}
	}
	if diff := cmp.Diff(kubeadms, ours); diff != "" {
		t.Errorf("-kubeadm's +ours:\n%s", diff)
	}
}
