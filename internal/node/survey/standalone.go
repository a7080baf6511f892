package survey

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// takeStandalone completes the facts about a kubelet that has no --kubeconfig. That is an external etcd
// host, a node of a cluster whose unit has lost the flag, or a machine that is not kubeadm's.
func (s Surveyor) takeStandalone(ctx context.Context, facts *diagnosis.Facts) error {
	kubelet, kubeconfig := facts.Kubelet, constants.GetKubeletKubeConfigPath()
	pkiDir := ondisk.PKIDir(s.Root, kubelet.Settings, s.Node.PKIDir)
	joined := launch.HasJoined(s.Root, kubeconfig, kubelet.CertDir)
	facts.ManagedBy = "the kubelet runs standalone, without --kubeconfig"

	runsEtcd := kubelet.StaticPodPath != "" && s.Root.Exists(constants.GetStaticPodFilepath(constants.Etcd, kubelet.StaticPodPath))
	hasEtcdFiles := s.Root.Exists(filepath.Join(pkiDir, constants.EtcdServerCertName)) || runsEtcd && s.Root.Exists(filepath.Join(pkiDir, constants.EtcdCACertName))
	switch {
	// People copy the whole pki directory to workers, so a node that has joined counts as an etcd host only if it has
	// an etcd manifest.
	case hasEtcdFiles && (runsEtcd || !joined) && !ondisk.IsControlPlane(s.Root, kubelet.Settings, pkiDir):
		facts.EtcdHost = &diagnosis.EtcdHost{PKIDir: pkiDir}
		return s.takeEtcdHost(ctx, facts)
	case joined:
		message := fmt.Sprintf("this node has joined a cluster, but the kubelet's unit does not pass --kubeconfig=%s, as kubeadm's drop-in 10-kubeadm.conf does", kubeconfig)
		return &diagnosis.FindingError{Node: facts.Name, Finding: api.KubeconfigFlagMissing.Finding(message)}
	}
	return nil
}

func (s Surveyor) takeEtcdHost(ctx context.Context, facts *diagnosis.Facts) (err error) {
	if facts.ControlPlane, err = s.readEtcd(s.Root, facts); err != nil {
		return err
	}
	if err := s.readHistory(facts, facts.EtcdCA().Chain); err != nil {
		return err
	}
	facts.ControlPlane.Connections = s.JudgeConnections(facts)
	if !s.Offline && facts.HasKubelet() {
		lookAtEtcd(ctx, s.Root, facts)
	}
	s.explainExit(ctx, facts)
	if errors.Is(ctx.Err(), context.Canceled) {
		return context.Cause(ctx)
	}
	return nil
}

// readEtcd reads an etcd host's certificates and manifest under root, which may be a preview.
func (s Surveyor) readEtcd(root hostfs.Root, facts *diagnosis.Facts) (found diagnosis.ControlPlane, err error) {
	if found.Inventory, err = controlplane.Read(root, facts.EtcdHost.PKIDir); err != nil {
		return found, err
	}
	// An etcd host does not renew copies of admin.conf or of other CAs.
	foreign := func(cert controlplane.Certificate) bool { return !cert.OfEtcd() }
	found.Leaves, found.CAs = slices.DeleteFunc(found.Leaves, foreign), slices.DeleteFunc(found.CAs, foreign)
	if s.ConfiguredValidity > 0 {
		found.Configure(s.ConfiguredValidity)
	}
	found.Pods, found.Unchecked = controlplane.ReadPods(root, facts.Kubelet.StaticPodPath)
	found.Dependencies = controlplane.Dependencies(root, found.Pods, facts.EtcdHost.PKIDir)
	if facts.HasKubelet() {
		found.Processes, err = proc.FindPrograms(s.Root, constants.Etcd)
		found.Unchecked = errors.Join(found.Unchecked, err)
		findStagedCAs(root, &found, facts.Now)
	}
	return found, nil
}

// lookAtEtcd makes a TLS handshake with etcd, if etcd is a static pod that serves kubeadm's certificate.
func lookAtEtcd(ctx context.Context, root hostfs.Root, facts *diagnosis.Facts) {
	host := facts.EtcdHost
	for _, pod := range facts.ControlPlane.Pods {
		serves := pod.Command.Names(root, filepath.Join(host.PKIDir, constants.EtcdServerCertName)) && pod.Command.FirstAddress("listen-client-urls", "https") != ""
		if pod.Name == constants.Etcd && serves {
			host.Asked, host.ServeErr = true, pod.CheckServed(ctx, root, facts.ControlPlane.Inventory)
		}
	}
}
