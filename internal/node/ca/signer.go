package ca

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// signingFlag must name a file with exactly one certificate, or the controller manager stops signing. In some stages
// ca.crt contains two. So during a rotation the flag names ca.key, and the signer's certificate is added to that file.
const signingFlag = "cluster-signing-cert-file"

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
	edit, err := pod.SetFlag(n.root, signingFlag, t.signingFile)
	return c.add(edit, remedy.With(err, next))
}

// storeSigningFile sets signingFlag in kubeadm-config, so that manifests which kubeadm writes later keep it. If file is
// "", it removes the flag.
func (n *node) storeSigningFile(ctx context.Context, cluster kubernetes.Interface, file string) error {
	return n.editConfigMap(ctx, cluster, metav1.NamespaceSystem, constants.KubeadmConfigConfigMap, func(data map[string]string) (err error) {
		data[constants.ClusterConfigurationConfigMapKey], err = withSigningFile(data[constants.ClusterConfigurationConfigMapKey], file)
		return err
	})
}

// object is a JSON object that preserves the fields which we do not edit.
type object map[string]json.RawMessage

func withSigningFile(text, file string) (string, error) {
	var config object
	var known struct {
		APIVersion        string
		ControllerManager object
	}
	if err := errors.Join(yaml.Unmarshal([]byte(text), &config), yaml.Unmarshal([]byte(text), &known)); err != nil || config == nil {
		return text, fmt.Errorf("it contains no ClusterConfiguration: %w", cmp.Or(err, fs.ErrNotExist))
	}
	var present kubeadmconfig.ExtraArgs
	if err := yaml.Unmarshal(known.ControllerManager["extraArgs"], &present); err != nil {
		return text, err
	}
	args, err := present.With(signingFlag, file, known.APIVersion)
	if err != nil || args == nil {
		return text, err
	}
	manager := object{}
	maps.Copy(manager, known.ControllerManager)
	manager["extraArgs"] = args
	if slices.Contains([]string{"{}", "[]"}, string(args)) {
		delete(manager, "extraArgs")
	}
	if config["controllerManager"], err = json.Marshal(manager); err != nil {
		return text, err
	}
	edited, err := yaml.Marshal(config)
	return string(edited), err
}
