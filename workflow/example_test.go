package workflow_test

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

// An installer finalizes the kubelet once "kubeadm join" has returned.
func ExampleRun() {
	options := workflow.Options{Progress: os.Stdout}
	result, err := workflow.Run(context.Background(), options, phases.Preflight(), phases.KubeletFinalize())
	switch {
	case errors.Is(err, workflow.ErrUnproven):
		log.Printf("try again when the API server is up: %v", err)
	case err != nil:
		log.Fatalf("nothing was changed: %v", err)
	default:
		log.Printf("changed: %t, verified: %t", result.Changed, result.Verified)
	}
}
