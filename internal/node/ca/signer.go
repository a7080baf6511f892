package ca

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// signingFlag must name a file with exactly one certificate, or the controller manager stops signing. In some stages
// ca.crt contains two. So in those stages the flag names ca.key, and the signer's certificate is added to that file.
const signingFlag = "cluster-signing-cert-file"

// editBundleAndFlag changes the CA's file and signingFlag in such an order that the flag never names a file with two
// certificates.
func (c *Change) editBundleAndFlag(t target) error {
	first, second := c.editBundle, c.editManifest
	if len(t.trusted) > 1 {
		first, second = second, first
	}
	if err := first(t); err != nil {
		return err
	}
	return second(t)
}

// editManifest sets the controller manager's signingFlag to the target's signing file.
func (c *Change) editManifest(t target) error {
	if t.signingFile == "" {
		return nil
	}
	n := c.node
	const next = "restore the controller manager's --cluster-signing-* flags, or select only the other CAs with --ca"
	pod, err := controlplane.Component{Name: constants.KubeControllerManager}.ReadPod(n.root, n.facts.Kubelet.StaticPodPath)
	if err != nil {
		return err
	}
	present, key := pod.Command.Flag(signingFlag), n.keyFile(pki.ClusterCA)
	ownSigners := slices.ContainsFunc(pod.Command, func(arg string) bool {
		return strings.HasPrefix(arg, "--cluster-signing-kube") || strings.HasPrefix(arg, "--cluster-signing-legacy")
	})
	if !n.root.SameFile(present, key) && !n.root.SameFile(present, n.file(pki.ClusterCA).Path) || !n.root.SameFile(pod.Command.Flag("cluster-signing-key-file"), key) || ownSigners {
		return remedy.With(fmt.Errorf("%s does not configure the controller manager to sign with ca.crt and ca.key, as kubeadm does", pod.Manifest), next)
	}
	// With one CA, both files work. kubeadm takes the flag from kubeadm-config, so it may have set it to ca.key. That is
	// left until the pod has to restart anyway, or the rotation ends.
	if t.rotating && len(t.trusted) == 1 && n.onDisk(t.name).Equal(t.trusted) {
		_, err := pod.SetFlag(n.root, signingFlag, key) // a manifest that cannot be edited must stop the first stage
		return remedy.With(err, next)
	}
	edit, err := pod.SetFlag(n.root, signingFlag, t.signingFile)
	return c.add(edit, remedy.With(err, next))
}

// storeSigningFile sets signingFlag in kubeadm-config, so that manifests which kubeadm writes later keep it. If file is
// "", it removes the flag.
func (n *node) storeSigningFile(ctx context.Context, cluster kubernetes.Interface, file string) error {
	return n.editConfigMap(ctx, cluster, metav1.NamespaceSystem, constants.KubeadmConfigConfigMap, func(data map[string]string) (err error) {
		data[constants.ClusterConfigurationConfigMapKey], err = kubeadmconfig.WithControllerManagerFlag(data[constants.ClusterConfigurationConfigMapKey], signingFlag, file)
		return err
	})
}
