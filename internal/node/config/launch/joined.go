package launch

import (
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// initTime is more than "kubeadm init" takes from writing kubelet.conf to writing config.yaml.
const initTime = 15 * time.Minute

// errConfigLost must not wrap fs.ErrNotExist, which means that the node has not joined a cluster.
var errConfigLost = errors.New("is missing, although this node has joined a cluster, and the kubelet does not start without it")

// HasJoined reports whether the kubelet with these files has been a member of a cluster. "kubeadm reset" removes them all.
func HasJoined(root hostfs.Root, kubeconfig, certDir string) bool {
	if root.Exists(path.Join(certDir, "kubelet-client-current.pem")) {
		return true
	}
	// "kubeadm init" writes the kubeconfig before it sets the kubelet up. A kubelet that has run has made its directory.
	info, err := root.Stat(kubeconfig)
	return err == nil && (root.Exists(certDir) || time.Since(info.ModTime()) > initTime)
}

// restoreConfig is the next step for a node that has joined, and whose --config is lost or damaged.
func restoreConfig(file, kubeconfig string) string {
	return fmt.Sprintf("restore the file from the ConfigMap kubelet-config:  kubectl --kubeconfig %s -n kube-system get cm kubelet-config -o 'jsonpath={.data.kubelet}' > %s\n",
		remedy.Quote(kubeconfig), remedy.Quote(file)) +
		"if that fails, copy the file from another node or from a backup\n" +
		"add any setting that only this node had, such as a patch or the containerRuntimeEndpoint of instance-config.yaml\n" +
		"then:  systemctl restart kubelet"
}
