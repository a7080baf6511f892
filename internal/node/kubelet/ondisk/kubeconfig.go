package ondisk

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// Form is how a kubeconfig holds its credential.
type Form string

// The forms. They appear in JSON.
const (
	None     Form = "none"
	Embedded Form = "embedded"
	Pointer  Form = "pointer" // it points at kubelet-client-current.pem
	Files    Form = "files"   // it names other files
	Foreign  Form = "foreign" // a token, exec plugin or the like
)

// Kubeconfig is a kubeconfig file, seen through its current context.
type Kubeconfig struct {
	Path string // as the kubelet is told
	File File   // the file itself, after any links
	Err  error  // why the kubelet cannot load it, other than a fault in Credential

	Endpoint   kube.Endpoint
	Form       Form
	Credential Credential
	Token      string

	config *clientcmdapi.Config // nil if it cannot be decoded

	root        hostfs.Root
	notOurs     error // why the file must not be overwritten; set only for the kubelet's
	serverGiven bool  // the operator has named the server to use if the file is rebuilt

	newServer string // see Reconnected
	newCA     []byte
}

// Identity returns the credential that the kubeconfig presents.
func (k *Kubeconfig) Identity() kube.Identity {
	return kube.Identity{Pair: k.Credential.Pair, Token: k.Token}
}

// readKubeconfig records damage in the result. It returns an error only for a file that cannot be examined, and so must
// not be replaced, or for a fault that a new credential cannot fix.
func readKubeconfig(root hostfs.Root, path, storePath string) (Kubeconfig, error) {
	k := Kubeconfig{Path: path, Form: None, root: root}
	k.Credential = Credential{Path: path, Err: fmt.Errorf("%s names no client certificate and key: %w", path, fs.ErrNotExist)}
	resolved, err := root.Resolve(path)
	if err != nil {
		return k, unreadable(err)
	}
	if k.File, err = readFile(root, resolved); err != nil {
		return k, err
	}
	switch k.File.Kind {
	case hostfs.Absent:
		k.Err = fmt.Errorf("%s is missing", path)
		return k, nil
	case hostfs.Special, hostfs.Link:
		return k, unreadable(hostfs.PathError("read", path, hostfs.ErrNotRegular))
	}
	if err := yamllimit.Check(k.File.Data); err != nil {
		return k, unreadable(hostfs.PathError("read", path, err))
	}
	if k.config, err = clientcmd.Load(k.File.Data); err != nil {
		k.Err = fmt.Errorf("%s %w", path, yamllimit.Redact(err))
		k.Endpoint.Server = salvageServer(k.File.Data)
		return k, nil
	}

	_, context := meantContext(k.config)
	server, user := k.config.Clusters[context.Cluster], k.config.AuthInfos[context.AuthInfo]
	stated := k.config.Contexts[k.config.CurrentContext]
	switch {
	case stated == nil || stated.Cluster != context.Cluster || server == nil || server.Server == "":
		k.Err = fmt.Errorf("%s has no current context with a server", path)
	case stated.AuthInfo != context.AuthInfo || user == nil:
		k.Err = fmt.Errorf("%s has no entry for the user of its current context", path)
	}
	if server != nil {
		if err := k.readEndpoint(root, server); err != nil {
			return k, err
		}
	}
	if user != nil {
		err = k.readUser(root, user, storePath)
	}
	return k, err
}

// ReadKubeconfig reads a kubeconfig other than the kubelet's. Whatever is wrong with it is in Err.
func ReadKubeconfig(root hostfs.Root, path string) Kubeconfig {
	k, err := readKubeconfig(root, path, "")
	if err != nil {
		k.Err = err
	}
	return k
}

// meantContext returns the current context. If the file omits a name, or names an entry that does not exist, the only
// entry of that kind is used. Otherwise it returns the kubelet's default name, for an entry that is still to be
// created.
func meantContext(config *clientcmdapi.Config) (name string, context clientcmdapi.Context) {
	name = meantName(config.Contexts, config.CurrentContext, kubeletContext)
	if found := config.Contexts[name]; found != nil {
		context = *found
	}
	context.Cluster = meantName(config.Clusters, context.Cluster, kubeletCluster)
	if context.AuthInfo == "" { // a named but missing user is created, since the only other user may be anyone
		context.AuthInfo = meantName(config.AuthInfos, "", kubeletUser)
	}
	return name, context
}

func meantName[T any](entries map[string]*T, stated, otherwise string) string {
	switch {
	case entries[stated] != nil:
		return stated
	case len(entries) == 1:
		return slices.Collect(maps.Keys(entries))[0]
	}
	return otherwise
}

// serverLine matches only a complete line, because a truncated file may end in the middle of an address.
var serverLine = regexp.MustCompile(`(?m)^[ \t]+server: +(https://[\w.:\[\]-]+)\r?\n`)

func salvageServer(data []byte) string {
	if found := serverLine.FindAllSubmatch(data, 2); len(found) == 1 {
		return string(found[0][1])
	}
	return ""
}
