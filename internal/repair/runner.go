package repair

import (
	"errors"

	"github.com/spf13/cobra"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// With returns the Planner in which kubeadm's runner runs the phases. start calls the runner,
// directly or through the command of one phase. A runner serves one Run, since it keeps the plan.
func With(runner *kubeadm.Runner, start func() error) Planner {
	return func(p *plan.Plan) error {
		runner.SetDataInitializer(func(*cobra.Command, []string) (kubeadm.RunData, error) { return p, nil })
		err := start()
		if err != nil && remedy.Of(err) == "" {
			return remedy.With(err, "name a sub-phase in full, as in kubelet-finalize/rebootstrap; --help lists the phases")
		}
		// The runner's "error execution phase" adds nothing to an error that says what to do.
		for inner := errors.Unwrap(err); remedy.Of(inner) != ""; inner = errors.Unwrap(inner) {
			err = inner
		}
		return err
	}
}
