package survey

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

// probeTimeout is longer than the two seconds for which an API server waits for etcd before it answers a probe.
const probeTimeout = 5 * time.Second

// lookAtStaticPods checks that each static pod runs and passes its own health check. It asks the node and not the API
// server, which may be the pod that has failed.
func (s Surveyor) lookAtStaticPods(ctx context.Context, facts *diagnosis.Facts) {
	found, controlPlane, dir := &facts.StaticPods, &facts.ControlPlane, facts.Kubelet.StaticPodPath
	found.Duplicates, found.Err = controlplane.FindDuplicates(s.Root, dir)
	addOns, _ := controlplane.ReadAddOns(s.Root, dir) // FindDuplicates has read the same files
	if !facts.HasKubelet() || len(addOns) == 0 && !facts.Node.ControlPlane {
		return
	}
	containers, err := proc.ListContainers(s.Root)
	if err != nil {
		found.Err = errors.Join(found.Err, err)
		return
	}
	controlPlane.StaleMounts = containers.StaleMounts(s.certificatePaths(facts))
	if facts.Kubelet.Process == nil { // the kubelet's own finding comes first
		return
	}

	for _, component := range controlplane.Components {
		process := controlPlane.Processes[component.Name]
		switch pod := facts.Pod(component.Name); {
		case controlPlane.Unchecked != nil && process == nil:
		case pod != nil:
			found.Pods = append(found.Pods, diagnosis.StaticPod{Pod: *pod, Process: process})
		// A manifest that was moved away for a restart is easily forgotten. etcd may have moved to other machines.
		case process == nil && len(controlPlane.Pods) > 0 && component.Name != constants.Etcd && hasCertificateOf(controlPlane.Inventory, component):
			found.Pods = append(found.Pods, diagnosis.StaticPod{Pod: controlplane.Pod{Component: component}})
		}
	}
	for _, pod := range addOns {
		uids, _ := pod.Logs(s.Root, facts.Name)
		found.Pods = append(found.Pods, diagnosis.StaticPod{Pod: pod, Process: containers.Static(pod.Container, uids)})
	}
	errs := make([]error, len(found.Pods))
	var looking sync.WaitGroup
	for i := range found.Pods {
		if pod := &found.Pods[i]; pod.Manifest != "" {
			looking.Go(func() { errs[i] = s.lookAtPod(ctx, facts, pod) })
		}
	}
	looking.Wait()
	found.Err = errors.Join(append(errs, found.Err)...)
}

func hasCertificateOf(inventory controlplane.Inventory, component controlplane.Component) bool {
	return slices.ContainsFunc(inventory.Leaves, func(leaf controlplane.Certificate) bool { return leaf.Cert() != nil && component.Reads(leaf) })
}

// certificatePaths returns the resolved paths of the control plane's certificates.
func (s Surveyor) certificatePaths(facts *diagnosis.Facts) (paths []string) {
	for _, certificate := range slices.Concat(facts.ControlPlane.Leaves, facts.ControlPlane.CAs) {
		if path, err := s.Root.Resolve(certificate.Path); err == nil && certificate.Cert() != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// lookAtPod fills in one pod's state. It only reads facts, so it can run for several pods at once.
func (s Surveyor) lookAtPod(ctx context.Context, facts *diagnosis.Facts, pod *diagnosis.StaticPod) error {
	pod.Since = facts.Kubelet.Process.StartedAt
	if info, err := s.Root.Stat(pod.Manifest); err == nil && info.ModTime().After(pod.Since) && !info.ModTime().After(facts.Now) {
		pod.Since = info.ModTime()
	}
	if url := pod.ProbeURL(internalIP(facts)); url != "" && pod.Process != nil && !s.Offline {
		pod.Probed, pod.ProbeErr = true, probe(ctx, url)
	}
	fails := pod.Process == nil || pod.ProbeErr != nil
	if fails || facts.Now.Sub(pod.Process.StartedAt) < 2*diagnosis.ShortRun {
		_, logs := pod.Logs(s.Root, facts.Name)
		if len(logs) > 0 {
			pod.Restarts = logs[len(logs)-1].Restarts
		}
		switch {
		case fails && len(logs) > 0:
			pod.Last = s.readRun(logs[len(logs)-1])
		case pod.Restarts > 0 && len(logs) > 1:
			pod.Last = s.readRun(logs[len(logs)-2])
		}
	}
	if pod.Process == nil && pod.Last == nil {
		pod.Waiting = s.askWhyWaiting(ctx, facts, pod.Pod)
	}
	if pod.IsAddOn() { // it may be waiting for a virtual address
		return nil
	}

	addresses := pod.Command.ListenIPs()
	// An API server that works may advertise an address that a router translates.
	if advertised := net.ParseIP(pod.Command.Flag("advertise-address")); advertised != nil && fails {
		addresses = append(addresses, advertised)
	}
	for _, ip := range addresses {
		if err := machine.Of(ctx).Bind(ip); errors.Is(err, syscall.EADDRNOTAVAIL) {
			pod.MissingAddresses = append(pod.MissingAddresses, ip.String())
		} else if err != nil {
			return fmt.Errorf("cannot check whether this machine has the address %s: %w", ip, err)
		}
	}
	return nil
}

func internalIP(facts *diagnosis.Facts) string {
	for _, address := range facts.Server.Node.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

// probe sends a pod's health check as the kubelet does, and so does not verify the certificate.
func probe(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	code, body, err := kube.Get(ctx, url, &tls.Config{InsecureSkipVerify: true})
	// A server that refuses anonymous requests has answered, and says nothing about its health.
	if err != nil || code < http.StatusBadRequest || code == http.StatusUnauthorized || code == http.StatusForbidden {
		return err
	}
	failed := slices.DeleteFunc(strings.Split(body, "\n"), func(line string) bool { return line == "" || strings.HasPrefix(line, "[+]") })
	return fmt.Errorf("%s answers %d: %s", url, code, strings.Join(failed, "; "))
}

// readRun returns nil for a log that cannot be read. The pod's verdict does not depend on its log.
func (s Surveyor) readRun(log controlplane.Log) *diagnosis.PodRun {
	text, span, err := log.Read(s.Root)
	info, statErr := s.Root.Stat(log.Path)
	if err != nil || statErr != nil {
		return nil
	}
	run := &diagnosis.PodRun{Span: span, Ended: info.ModTime()}
	run.Line, run.IsError = lastError(text)
	return run
}

// askWhyWaiting reads from the mirror pod why the kubelet has not started a container. It returns "" without an answer.
func (s Surveyor) askWhyWaiting(ctx context.Context, facts *diagnosis.Facts, pod controlplane.Pod) string {
	best := facts.Best()
	if best == nil || !facts.Server.Reachable() {
		return ""
	}
	mirror, err := kube.Ask(facts.Node.Endpoint, kube.Identity{Pair: best.Pair}, s.Now, func(client *kube.Client) (*corev1.Pod, error) {
		return client.API().CoreV1().Pods(pod.Object.Namespace).Get(ctx, pod.Object.Name+"-"+facts.Name, metav1.GetOptions{})
	})
	if err != nil {
		return ""
	}
	for _, container := range mirror.Status.ContainerStatuses {
		if waiting := container.State.Waiting; container.Name == pod.Container && waiting != nil {
			return api.Clip(strings.TrimSpace(waiting.Reason + " " + waiting.Message))
		}
	}
	return ""
}
