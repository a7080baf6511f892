package survey

import (
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

// These find what has been put in place since a process started, and so has never been shown to work.

// changedInputs lists the kubelet's inputs that the running process has not loaded. One that cannot be examined counts as changed.
func changedInputs(root hostfs.Root, facts *diagnosis.Facts) []string {
	changed := slices.Clone(facts.Kubelet.NewFlagsIn)
	for _, path := range facts.Kubelet.Inputs {
		isNew, err := root.ChangedBetween(path, diagnosis.InputsReadAt(facts.Kubelet.Process), facts.Now)
		if (isNew || err != nil && !root.OutOfView(path)) && !slices.Contains(changed, path) {
			changed = append(changed, path)
		}
	}
	return changed
}

func findChangedPodInputs(root hostfs.Root, found *diagnosis.ControlPlane, now time.Time) {
	for _, pod := range found.Pods {
		process := found.Processes[pod.Name]
		if process == nil {
			continue
		}
		if files := pod.ChangedInputs(root, found.Inventory, diagnosis.InputsReadAt(process), now); files != nil {
			found.ChangedInputs = append(found.ChangedInputs, diagnosis.ChangedInputs{Reader: pod.Name, Files: files})
		}
	}
}

func findStagedCAs(root hostfs.Root, found *diagnosis.ControlPlane, now time.Time) {
	for _, pod := range found.Pods {
		if process := found.Processes[pod.Name]; process != nil {
			found.StagedCAs = append(found.StagedCAs, pod.StagedCAs(root, found.Inventory, diagnosis.InputsReadAt(process), now)...)
		}
	}
}
