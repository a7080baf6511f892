package workflow_test

import (
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

func TestRunRepairsOnceWithThePhasesItIsGiven(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{})
	server := testnode.NewServer(ca, ca.Server())
	defer server.Close()
	node := testnode.New(t.TempDir(), ca, server.URL)
	node.Store(node.Mint(-400*testpki.Day, testpki.Year).PEM())

	options := workflow.Options{Rootfs: node.Dir, Token: testnode.Token, SkipPhases: []string{"kubelet-finalize/rebootstrap"}}
	if _, err := workflow.Run(t.Context(), options, phases.KubeletFinalize()); err == nil || !strings.Contains(err.Error(), "no usable certificate") {
		t.Errorf("without rebootstrap: got %v", err)
	}
	options.SkipPhases = nil
	for _, want := range []workflow.Result{{Changed: true}, {}} {
		if got, err := workflow.Run(t.Context(), options, phases.KubeletFinalize()); got != want || err != nil {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	}
}
