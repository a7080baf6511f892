package ondisk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/kubernetes/cmd/kubeadm/app/phases/certs"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// ErrNotOurs marks the refusal to overwrite a file that also serves another purpose.
var ErrNotOurs = errors.New("must not be overwritten")

var (
	kubeadmKubeletConf   = filepath.Join(constants.KubernetesDir, constants.KubeletKubeConfigFileName)
	kubeadmBootstrapConf = filepath.Join(constants.KubernetesDir, constants.KubeletBootstrapKubeConfigFileName)
)

// kubeadmFiles lists the certificates, keys and kubeconfigs that kubeadm writes, whether or not
// the node has them, apart from the one at the path own.
func kubeadmFiles(pkiDir, own string) []string {
	files := []string{kubeadmKubeletConf, kubeadmBootstrapConf}
	for _, name := range []string{
		constants.AdminKubeConfigFileName, constants.SuperAdminKubeConfigFileName,
		constants.ControllerManagerKubeConfigFileName, constants.SchedulerKubeConfigFileName,
	} {
		files = append(files, filepath.Join(constants.KubernetesDir, name))
	}
	for _, cert := range certs.GetDefaultCertList() {
		files = append(files, filepath.Join(pkiDir, cert.BaseName+".crt"), filepath.Join(pkiDir, cert.BaseName+".key"))
	}
	files = append(files, filepath.Join(pkiDir, constants.ServiceAccountPrivateKeyName), filepath.Join(pkiDir, constants.ServiceAccountPublicKeyName))
	return slices.DeleteFunc(files, func(file string) bool { return file == own })
}

// CheckUnshared returns ErrNotOurs if path, which is one of kubeadm's files, leads to the same file
// as another of them. It does not matter which of the two is the link.
func CheckUnshared(root hostfs.Root, path, pkiDir string) error {
	resolved, err := root.Resolve(path)
	if err != nil {
		return unreadable(err)
	}
	other, err := findSame(root, resolved, kubeadmFiles(pkiDir, path))
	if err != nil || other == "" {
		return err
	}
	return remedy.With(NotOurs(path, resolved, "it is the same file as "+other), "replace the link between the two paths with a copy of the file, then run this again")
}

// NotOurs returns ErrNotOurs for a path that leads to the file resolved, with the cause.
func NotOurs(path, resolved, cause string) error {
	if resolved != path {
		path = fmt.Sprintf("%s (which leads to %s)", path, resolved)
	}
	return fmt.Errorf("%s %w: %s", path, ErrNotOurs, cause)
}

// findSame returns the first of the paths whose content would change if resolved were replaced,
// or "". A hard link does not count: a file is replaced by a rename, which affects only one name.
func findSame(root hostfs.Root, resolved string, paths []string) (string, error) {
	for _, path := range paths {
		same, err := leadsTo(root, path, resolved)
		if err != nil && !isDamage(err) { // a broken link leads to no file
			return "", unreadable(fmt.Errorf("cannot determine whether %s is also used under another name: %w", resolved, err))
		}
		if same {
			return path, nil
		}
	}
	return "", nil
}

func leadsTo(root hostfs.Root, path, resolved string) (bool, error) {
	// Almost every path is ruled out here. After an error, Resolve decides.
	if name, err := root.TargetName(path); err == nil && name != filepath.Base(resolved) {
		return false, nil
	}
	target, err := root.Resolve(path)
	if err != nil || filepath.Base(target) != filepath.Base(resolved) {
		return false, err
	}
	if target == resolved {
		return true, nil
	}
	// A bind mount gives one directory two paths.
	var dirs [2]fs.FileInfo
	for i, file := range []string{target, resolved} {
		if dirs[i], err = root.Stat(filepath.Dir(file)); err != nil {
			return false, err
		}
	}
	return os.SameFile(dirs[0], dirs[1]), nil
}

// checkKubeconfigIsOurs returns ErrNotOurs unless the file that the kubelet's kubeconfig leads to
// is the kubelet's kubeconfig and nothing else.
func (s *Snapshot) checkKubeconfigIsOurs(root hostfs.Root, kubelet launch.Settings) error {
	k := &s.Kubeconfig
	others := append(kubeadmFiles(s.PKIDir, kubeadmKubeletConf),
		kubelet.BootstrapKubeconfig, kubelet.ClientCAFile, kubelet.ServingCertFile, s.Store.Current.Path)
	// A kubelet that is given one path for both of its kubeconfigs overwrites that file itself.
	shared := k.Path == kubelet.BootstrapKubeconfig
	others = slices.DeleteFunc(others, func(path string) bool { return path == "" || shared && path == k.Path })
	other, err := findSame(root, k.File.Path, others)
	if err != nil {
		return err
	}

	// The file is none of the known other files, so only its content can show that it is not ours. If the file itself
	// is named kubelet.conf, unexpected content counts as damage, unless it is the kubelet's configuration.
	named := filepath.Base(k.File.Path) == constants.KubeletKubeConfigFileName
	linked := filepath.Base(k.File.Path) != filepath.Base(k.Path)
	var cause string
	switch pair := k.Credential.Pair; {
	case other != "":
		cause = "it is the same file as " + other
	case k.config == nil && isKubeletConfiguration(k.File.Data):
		cause = "it is the kubelet's configuration"
	case named:
		return nil
	case !k.resemblesKubeconfig():
		cause = "it is not a kubeconfig"
	case linked && k.Form != Pointer && pair != nil && pair.NodeName() == "":
		cause = fmt.Sprintf("it holds the certificate of %q", pair.Leaf().Subject.CommonName)
	default:
		return nil
	}
	return remedy.With(NotOurs(k.Path, k.File.Path, cause),
		"give the kubelet a separate kubeconfig: remove the link, or correct the kubelet's --kubeconfig flag or this command's --kubelet-kubeconfig flag\n"+
			"if the file is only a damaged kubeconfig, move it away\n"+
			"then run this again, adding --api-server https://HOST:6443 on a worker")
}

// isKubeletConfiguration recognizes the kubelet's --config and its drop-ins, which must all state their kind.
func isKubeletConfiguration(data []byte) bool {
	var header metav1.TypeMeta
	return yaml.Unmarshal(data, &header) == nil && header.Kind == "KubeletConfiguration"
}

var kubeconfigKey = regexp.MustCompile(`(?m)^(clusters|current-context):|"(clusters|current-context)"\s*:`)

// resemblesKubeconfig reports whether the file is a kubeconfig, or what a crash can leave of one.
// Decoding proves nothing, since client-go accepts any YAML that states no kind.
func (k *Kubeconfig) resemblesKubeconfig() bool {
	const opening = "apiVersion: v1\nclusters:"
	return k.config != nil && len(k.config.Clusters) > 0 || kubeconfigKey.Match(k.File.Data) ||
		bytes.HasPrefix([]byte(opening), bytes.Trim(k.File.Data, "\x00 \t\r\n"))
}
