// Command skewed is "status -o json" and "run -o json" with a clock that is off, since containers cannot set theirs.
//
//	skewed -by 15m -rootfs /mnt [-token TOKEN] status|run
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"time"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

func main() {
	by := flag.Duration("by", 0, "how far the clock is ahead")
	rootfs := flag.String("rootfs", "", "the node's files")
	token := flag.String("token", "", "a bootstrap token")
	flag.Parse()
	if *rootfs == "" {
		log.Fatal("-rootfs is required: a kubelet with the true time would seem to be silent")
	}
	root, err := hostfs.New(*rootfs)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	surveyor := survey.Surveyor{Root: root, Now: func() time.Time { return time.Now().Add(*by) }}

	if flag.Arg(0) == "status" {
		err = report.JSON(os.Stdout, report.NewStatus(surveyor.Take(ctx)))
	} else {
		err = run(ctx, repair.Options{
			Surveyor: surveyor,
			Policy:   plan.Policy{Token: *token},
			Phases:   []kubeadm.Phase{phases.Preflight(), phases.KubeletFinalize()},
			Say:      api.Progress{Out: os.Stderr}.Say,
		})
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, options repair.Options) error {
	outcome, failure := workflow.Repair(ctx, ctx, options)
	if err := report.JSON(os.Stdout, report.NewOutcome(outcome, false, failure)); err != nil {
		return err
	}
	return failure
}
