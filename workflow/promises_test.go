package workflow_test

import (
	"context"
	"io"
	"slices"
	"testing"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

// hasType compiles only if its argument is of that type.
func hasType[T any](value T) T { return value }

// Every name that the release 9fd106f exported, with its exact type. Other programs are written
// against them, so this file must compile as it is. Pointers keep a type from merely converting.
var (
	_ = hasType[func() kubeadm.Phase](phases.Preflight)
	_ = hasType[func() kubeadm.Phase](phases.KubeletFinalize)

	_ = hasType[func(context.Context, workflow.Options, ...kubeadm.Phase) (workflow.Result, error)](workflow.Run)

	_ = hasType[*error](&workflow.ErrUnproven)

	_ = hasType[*string](&new(workflow.Options).Rootfs)
	_ = hasType[*string](&new(workflow.Options).Token)
	_ = hasType[*[]string](&new(workflow.Options).SkipPhases)
	_ = hasType[*bool](&new(workflow.Options).DryRun)
	_ = hasType[*bool](&new(workflow.Options).Offline)
	_ = hasType[*io.Writer](&new(workflow.Options).Progress)

	_ = hasType[*bool](&new(workflow.Result).Changed)
	_ = hasType[*bool](&new(workflow.Result).Verified)

	_ map[workflow.Result]bool // a Result can be compared with ==
)

// Callers pass these names in Options.SkipPhases, which the compiler cannot check.
func TestPromisedPhaseNames(t *testing.T) {
	var names []string
	for _, phase := range []kubeadm.Phase{phases.Preflight(), phases.KubeletFinalize()} {
		names = append(names, phase.Name)
		for _, child := range phase.Phases {
			names = append(names, phase.Name+"/"+child.Name)
		}
	}
	for _, promised := range []string{
		"preflight",
		"kubelet-finalize",
		"kubelet-finalize/all",
		"kubelet-finalize/remove-expired-cert",
		"kubelet-finalize/rebootstrap",
		"kubelet-finalize/enable-client-cert-rotation",
		"kubelet-finalize/embed-client-cert",
	} {
		if !slices.Contains(names, promised) {
			t.Errorf("the phase %s is gone; there are %q", promised, names)
		}
	}
}
