package survey

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// A kubelet on this very machine shakes hands at once.
const handshakeTimeout = 2 * time.Second

func readControlPlane(root hostfs.Root, files *ondisk.Snapshot, kubelet launch.Kubelet) (found diagnosis.ControlPlane, err error) {
	if !files.ControlPlane {
		return found, nil
	}
	found.SignsNothing = files.CA == nil && controlplane.SignsNothing(root, kubelet.StaticPodPath)
	found.Dependencies, found.Unchecked = controlplane.Dependencies(root, kubelet.StaticPodPath, files.PKIDir)
	found.Inventory, err = controlplane.Read(root, files.PKIDir)
	return found, err
}

// findOutdated looks for components that have not loaded their kubeconfig. The API server and etcd reload their certificates.
func findOutdated(root hostfs.Root, found *diagnosis.ControlPlane, kubelet launch.Kubelet, now time.Time) {
	if found.Leaves == nil || kubelet.Process == nil {
		return
	}
	running, err := proc.FindPrograms(root, constants.KubeControllerManager, constants.KubeScheduler)
	found.Unchecked = errors.Join(found.Unchecked, err)
	for _, component := range controlplane.Components {
		if process := running[component.Name]; process != nil && component.WrittenSince(found.Inventory, process.StartedAt, now) {
			found.Outdated = append(found.Outdated, diagnosis.OutdatedComponent{Component: component})
		}
	}
}

// askAboutLeaders tells an outdated component that is locked out already from one that still works.
// Without an answer it stays a warning.
func (s Surveyor) askAboutLeaders(ctx context.Context, facts *diagnosis.Facts) {
	if !facts.Server.Reachable() {
		return
	}
	for i := range facts.ControlPlane.Outdated {
		component := &facts.ControlPlane.Outdated[i]
		kubeconfig := ondisk.ReadKubeconfig(s.Root, filepath.Join(constants.KubernetesDir, component.Kubeconfig))
		if client, err := kube.New(kubeconfig.Endpoint, kubeconfig.Identity(), s.Now); err == nil {
			leader, err := kube.ReadLeader(ctx, client.API(), component.Name)
			component.Leaderless = err == nil && !leader.HeldAt(s.Now())
			client.Close()
		}
	}
}

// lookAtServing asks the kubelet for its certificate, if the file is newer than its start-up. Whether
// it reloads that depends on its version and feature gates, so only the handshake can tell.
func (s Surveyor) lookAtServing(ctx context.Context, facts *diagnosis.Facts) {
	serving, kubelet := facts.Node.Serving, facts.Kubelet
	if s.Offline || !facts.ServingReplaced() {
		return
	}
	host := kubelet.Address
	if ip := net.ParseIP(host); ip == nil || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	connection, err := machine.Dial(ctx, "tcp", net.JoinHostPort(host, cmp.Or(kubelet.Port, strconv.Itoa(constants.KubeletPort))))
	if err != nil {
		facts.Served.Err = err
		return
	}
	// Nothing is sent, and the certificate is only compared with the file.
	client := tls.Client(connection, &tls.Config{InsecureSkipVerify: true})
	defer client.Close()
	if facts.Served.Err = client.HandshakeContext(ctx); facts.Served.Err == nil {
		facts.Served.Outdated = !client.ConnectionState().PeerCertificates[0].Equal(serving.Cert())
	}
}
