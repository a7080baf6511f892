package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// loopbackName is the server name for which an API server presents the certificate that it created for itself.
const loopbackName = "apiserver-loopback-client"

// inventoryRead checks a control plane's certificates and keys in the background. That is the slowest computation of a
// run, so it starts on the default directory before the kubelet's settings are known.
type inventoryRead struct {
	pkiDir string
	result func() (controlplane.Inventory, error)
}

func startInventory(root hostfs.Root, pkiDir string) inventoryRead {
	result := sync.OnceValues(func() (controlplane.Inventory, error) { return controlplane.Read(root, pkiDir) })
	go result() //nolint:errcheck // whoever needs the result calls it again
	return inventoryRead{pkiDir, result}
}

func readControlPlane(root hostfs.Root, files *ondisk.Snapshot, kubelet launch.Kubelet, inventory inventoryRead) (found diagnosis.ControlPlane, err error) {
	if !files.ControlPlane {
		return found, nil
	}
	if inventory.pkiDir != files.PKIDir {
		inventory = startInventory(root, files.PKIDir)
	}
	found.Rotating = root.Exists(filepath.Join(files.PKIDir, controlplane.RotationFile))
	found.SignsNothing = files.CA == nil && controlplane.SignsNothing(root, kubelet.StaticPodPath)
	found.Pods, found.Unchecked = controlplane.ReadPods(root, kubelet.StaticPodPath)
	found.Dependencies = controlplane.Dependencies(root, found.Pods, files.PKIDir)
	found.Inventory, err = inventory.result()
	return found, err
}

// findOutdated looks for components that started before their certificates were written.
func findOutdated(root hostfs.Root, found *diagnosis.ControlPlane, kubelet launch.Kubelet, hasKubelet bool, now time.Time) {
	if found.Leaves == nil || !hasKubelet {
		return
	}
	running, err := proc.FindPrograms(root, constants.Etcd, constants.KubeAPIServer, constants.KubeControllerManager, constants.KubeScheduler)
	found.Unchecked, found.Processes = errors.Join(found.Unchecked, err), running
	findStagedCAs(root, found, now)
	if kubelet.Process == nil {
		return
	}
	if process := running[constants.KubeAPIServer]; process != nil {
		found.APIServerStart = process.StartedAt
	}
	for _, component := range controlplane.Components {
		switch process := running[component.Name]; {
		case process == nil || !component.WrittenSince(found.Inventory, process.StartedAt, now):
		case component.Kubeconfig == "":
			found.Reloading = append(found.Reloading, diagnosis.ReloadingComponent{Component: component})
		default:
			found.Outdated = append(found.Outdated, diagnosis.OutdatedComponent{Component: component})
		}
	}
}

// lookAtReloading checks which certificate each server presents, if the file was written after the server started.
func (s Surveyor) lookAtReloading(ctx context.Context, facts *diagnosis.Facts) {
	for i := range facts.ControlPlane.Reloading {
		component := &facts.ControlPlane.Reloading[i]
		pod, err := component.ReadPod(s.Root, facts.Kubelet.StaticPodPath)
		if err == nil {
			component.Err = pod.CheckServed(ctx, s.Root, facts.ControlPlane.Inventory)
		} // otherwise it is not a static pod, or Unchecked already has the error
	}
}

// askAboutLeaders checks whether each outdated component still has a leader, which shows whether its old certificate
// still works. Without an answer, the finding stays a warning.
func (s Surveyor) askAboutLeaders(ctx context.Context, facts *diagnosis.Facts) {
	if !facts.Server.Reachable() {
		return
	}
	for i := range facts.ControlPlane.Outdated {
		component := &facts.ControlPlane.Outdated[i]
		if pod, err := component.ReadPod(s.Root, facts.Kubelet.StaticPodPath); err == nil && !pod.Elects() {
			continue
		}
		leader, err := component.ReadLeader(ctx, s.Root, s.Now)
		component.Leaderless = err == nil && !leader.HeldAt(s.Now())
	}
}

// lookAtServing checks which certificate the kubelet presents, if the file was written after it started. Whether the
// kubelet reloads the file depends on its version and feature gates, so only a handshake can tell.
func (s Surveyor) lookAtServing(ctx context.Context, facts *diagnosis.Facts) {
	if s.Offline || !facts.ServingReplaced() {
		return
	}
	served, err := kube.Served(ctx, kubeletAddress(facts.Kubelet), "")
	facts.Served = diagnosis.Served{Outdated: err == nil && !served.Equal(facts.Node.Serving.Cert()), Err: err}
}

// kubeletAddress returns where the kubelet is reached from its own node.
func kubeletAddress(kubelet launch.Kubelet) string {
	host := kubelet.Address
	if ip := net.ParseIP(host); ip == nil || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, cmp.Or(kubelet.Port, strconv.Itoa(constants.KubeletPort)))
}

// lookAtLoopback reads the certificate that the API server uses to connect to itself. The server creates it in memory
// at each start, valid for one year up to Kubernetes 1.32 and for three years since. A server that started recently is
// therefore not checked.
func (s Surveyor) lookAtLoopback(ctx context.Context, facts *diagnosis.Facts) {
	found := &facts.ControlPlane
	shortest := pki.Life{Start: found.APIServerStart, End: found.APIServerStart.Add(constants.CertificateValidityPeriod)}
	if s.Offline || found.APIServerStart.IsZero() || facts.Now.Before(shortest.DueAt(pki.Margin{Before: s.RenewBefore})) {
		return
	}
	pod, err := controlplane.APIServer.ReadPod(s.Root, facts.Kubelet.StaticPodPath)
	if err == nil {
		found.Loopback, err = kube.Served(ctx, pod.Command.LocalAddress(), loopbackName)
	}
	if err != nil {
		found.Unchecked = errors.Join(found.Unchecked, fmt.Errorf("the API server's loopback certificate cannot be read: %w", err))
	} else if !slices.Contains(found.Loopback.DNSNames, loopbackName) {
		found.Loopback = nil // the server has no loopback certificate, and presented apiserver.crt
	}
}

// The functions below find files that changed after a process started, and so have never been seen to work.

// changedInputs lists the kubelet's input files that the running process has not loaded. A file that cannot be
// examined counts as changed.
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
