package ondisk

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

var errNotAPath = errors.New("a field for a file name holds something else, such as the file's content")

func (k *Kubeconfig) readEndpoint(root hostfs.Root, server *clientcmdapi.Cluster) error {
	if server.CertificateAuthority != "" && len(server.CertificateAuthorityData) > 0 {
		return unreadable(fmt.Errorf("%s has both certificate-authority and certificate-authority-data", k.Path))
	}
	ca, err := k.field(root, server.CertificateAuthorityData, server.CertificateAuthority)
	if err != nil {
		return unreadable(fmt.Errorf("cannot read the CA that %s names: %w", k.Path, err))
	}
	k.Endpoint = kube.Endpoint{Server: server.Server, ServerName: server.TLSServerName, ProxyURL: server.ProxyURL, CA: ca}
	return nil
}

func (k *Kubeconfig) readUser(root hostfs.Root, user *clientcmdapi.AuthInfo, storePath string) (err error) {
	token, _ := k.field(root, []byte(user.Token), user.TokenFile)
	k.Token = strings.TrimSpace(string(token))

	embeds := len(user.ClientCertificateData) > 0
	hasCertificate := embeds || user.ClientCertificate != ""
	switch {
	case user.Exec != nil || user.AuthProvider != nil || !hasCertificate && (user.Token != "" || user.TokenFile != "" || user.Username != ""):
		k.Form = Foreign
		return nil
	case !hasCertificate:
		return nil
	case embeds:
		k.Form = Embedded
	case k.names(root, user.ClientCertificate, storePath) && k.names(root, user.ClientKey, storePath):
		k.Form = Pointer
	default:
		k.Form = Files
	}
	if embeds && user.ClientCertificate != "" || len(user.ClientKeyData) > 0 && user.ClientKey != "" {
		k.Err = fmt.Errorf("%s has both a file name and data for its certificate or key", k.Path)
	}

	path := k.Path
	if !embeds && looksLikePath(user.ClientCertificate) {
		path = k.absolute(user.ClientCertificate)
	}
	certPEM, certErr := k.field(root, user.ClientCertificateData, user.ClientCertificate)
	keyPEM, keyErr := k.field(root, user.ClientKeyData, user.ClientKey)
	if certErr == nil {
		certErr = keyErr
	}
	k.Credential, err = parsePair(path, certPEM, keyPEM, certErr)
	return err
}

// field returns a value that a kubeconfig gives either as data or as a file name.
func (k *Kubeconfig) field(root hostfs.Root, data []byte, path string) ([]byte, error) {
	switch {
	case len(data) > 0 || path == "":
		return data, nil
	case !looksLikePath(path):
		return nil, hostfs.PathError("read", k.Path, errNotAPath)
	}
	return root.ReadFile(k.absolute(path))
}

// looksLikePath keeps a key that was pasted into the wrong field out of error messages.
func looksLikePath(value string) bool {
	const pemStart, base64PEMStart = "-----", "LS0tLS"
	return !strings.Contains(value, pemStart) && !strings.Contains(value, base64PEMStart) && !strings.Contains(value, "\n") &&
		(len(value) < 100 || strings.Contains(value, "."))
}

func (k *Kubeconfig) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(k.Path), path)
}

// names reports whether a field names the entry at path, perhaps by way of a linked directory.
func (k *Kubeconfig) names(root hostfs.Root, field, path string) bool {
	named, err := root.HostEntryPath(k.absolute(field))
	wanted, _ := root.HostEntryPath(path)
	return err == nil && field != "" && named == wanted
}

// HasOnlyToken reports whether a bearer token is the file's whole credential, so that the API server can be asked about it.
func (k *Kubeconfig) HasOnlyToken() bool {
	if k.Form != Foreign || k.Token == "" {
		return false
	}
	user := k.user()
	return user.Exec == nil && user.AuthProvider == nil && user.Username == ""
}

// HasOnlyBootstrapToken is HasOnlyToken for a bootstrap token that is written in the file itself. Once the API server
// refuses such a token, it will never work again. Any other token might: another program may renew a token file, and an
// authentication webhook may only be down for a while.
func (k *Kubeconfig) HasOnlyBootstrapToken() bool {
	return k.HasOnlyToken() && k.user().TokenFile == "" && bootstraputil.IsValidBootstrapToken(k.Token)
}

// user returns the entry of the current context's user. The file must have one.
func (k *Kubeconfig) user() *clientcmdapi.AuthInfo {
	_, context := meantContext(k.config)
	return k.config.AuthInfos[context.AuthInfo]
}

// dropToken removes a token that a certificate replaces. A token beside a certificate is somebody's choice, and stays.
func (k *Kubeconfig) dropToken(user *clientcmdapi.AuthInfo) {
	if k.HasOnlyToken() {
		user.Token, user.TokenFile = "", ""
	}
}
