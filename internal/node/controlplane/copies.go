package controlplane

import (
	"bytes"
	"encoding/base64"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// maxHomes limits the search. More home directories than this suggest that /home is on a file server, so it is not
// searched.
const maxHomes = 200

// rootsKubeconfig is where "kubeadm init" tells root to copy admin.conf.
var rootsKubeconfig = path.Join("/root", clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)

// withRootsCopy returns the edit of admin.conf or super-admin.conf, and before it the same change in root's
// .kube/config, if that file holds exactly the credential that the edit starts from. Only the encoded values are
// replaced, so comments, layout and other clusters stay as they are.
//
// A copy that cannot be updated must not stop a renewal. It is skipped, and StaleCopies reports it later.
func (c Certificate) withRootsCopy(root hostfs.Root, original change.Edit) []change.Edit {
	edits := []change.Edit{original}
	if !c.IsAdministrator() {
		return edits
	}
	edit, err := change.Replace(root, rootsKubeconfig, nil, 0o600)
	// A link out of root's home, or another owner, would hand the new key to somebody else.
	home, _ := root.Resolve("/root")
	if err != nil || !strings.HasPrefix(edit.Path, home+"/") || edit.Path == original.Path || ptr.Deref(edit.Before.Owner, hostfs.Owner{}).UID != ptr.Deref(original.Before.Owner, hostfs.Owner{}).UID {
		return edits
	}
	before, after := embeddedIn(original.Before.Data), embeddedIn(original.After.Data)
	// One run cannot edit a file twice, so admin.conf's entry has precedence.
	if admin, _ := root.ReadFile(AdminKubeconfig); !before.isIn(edit.Before.Data) || c.Path != AdminKubeconfig && embeddedIn(admin).isIn(edit.Before.Data) {
		return edits
	}
	replacements := []string{before.certificate, after.certificate, before.key, after.key}
	if before.ca != "" && after.ca != "" {
		replacements = append(replacements, before.ca, after.ca)
	}
	// A bundle's encoding may begin with that of its first CA, so only whole values are replaced.
	edit.After.Data = base64Value().ReplaceAllFunc(edit.Before.Data, func(value []byte) []byte {
		if at := slices.Index(replacements, string(value)); at >= 0 && at%2 == 0 {
			return []byte(replacements[at+1])
		}
		return value
	})
	// A rollback would undo whatever root has changed in the file since, and the new credential works after one too.
	edit.NoBackup = true
	if _, err := change.Preview(root, []change.Edit{edit}); err != nil || change.CheckWritable(root, edit.Path) != nil || edit.Before.SameContent(edit.After) {
		return edits
	}
	return []change.Edit{edit, original}
}

var base64Value = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/]{64,}=*`) })

// embedded holds the encoded values of a kubeconfig's current context. They are "" if the file does not have them.
type embedded struct{ certificate, key, ca string }

func embeddedIn(kubeconfig []byte) (values embedded) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return values
	}
	current, encode := config.Contexts[config.CurrentContext], base64.StdEncoding.EncodeToString
	if user := config.AuthInfos[current.AuthInfo]; user != nil {
		values.certificate, values.key = encode(user.ClientCertificateData), encode(user.ClientKeyData)
	}
	if cluster := config.Clusters[current.Cluster]; cluster != nil {
		values.ca = encode(cluster.CertificateAuthorityData)
	}
	return values
}

func (e embedded) isIn(file []byte) bool {
	return e.certificate != "" && e.key != "" && bytes.Contains(file, []byte(e.certificate)) && bytes.Contains(file, []byte(e.key))
}

// StaleCopy is a kubeconfig that holds an earlier certificate of admin.conf or super-admin.conf.
type StaleCopy struct {
	Path, Original string
	Expires        time.Time
	// User names the entry if the file has other users too, and is otherwise "".
	User string
}

// StaleCopies finds outdated copies in ~/.kube/config, where kubeadm tells users to put one. Unreadable files are
// skipped. Only a certificate that the cluster's CA has signed counts, so that no user can raise a false alert.
func (i Inventory) StaleCopies(root hostfs.Root) (stale []StaleCopy) {
	for file, config := range UserKubeconfigs(root) {
		for _, name := range slices.Sorted(maps.Keys(config.AuthInfos)) {
			chain, err := certutil.ParseCertsPEM(config.AuthInfos[name].ClientCertificateData)
			for _, original := range i.Leaves {
				own := original.Cert()
				if err != nil || own == nil || !original.IsAdministrator() || chain[0].Subject.CommonName != own.Subject.CommonName ||
					!chain[0].NotAfter.Before(own.NotAfter) || pki.IssuerOf(chain, i.CA(pki.ClusterCA).Chain) == nil {
					continue
				}
				found := StaleCopy{Path: file, Original: original.Path, Expires: chain[0].NotAfter}
				if len(config.AuthInfos) > 1 {
					found.User = name
				}
				stale = append(stale, found)
			}
		}
	}
	return stale
}

// UserKubeconfigs yields the path and content of .kube/config in each home directory. It never opens a file that a
// kubeconfig refers to, because any user can write such a kubeconfig and we run as root.
func UserKubeconfigs(root hostfs.Root) iter.Seq2[string, *clientcmdapi.Config] {
	homes := []string{"/root"}
	entries, _ := root.ReadDir("/home", maxHomes)
	for _, entry := range entries {
		homes = append(homes, path.Join("/home", entry.Name()))
	}
	return func(yield func(string, *clientcmdapi.Config) bool) {
		for _, home := range homes {
			file := path.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)
			data, err := root.ReadFile(file)
			if err != nil || yamllimit.Check(data) != nil {
				continue
			}
			if config, err := clientcmd.Load(data); err == nil && !yield(file, config) {
				return
			}
		}
	}
}
