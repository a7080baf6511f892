package ondisk

import (
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"
)

// HasOnlyToken reports whether a bearer token is the file's whole credential, so that the API server can be asked about it.
func (k *Kubeconfig) HasOnlyToken() bool {
	if k.Form != Foreign || k.Token == "" {
		return false
	}
	user := k.user()
	return user.Exec == nil && user.AuthProvider == nil && user.Username == ""
}

// HasOnlyBootstrapToken is HasOnlyToken for a bootstrap token that is written in the file itself. Once the
// API server refuses such a token, it stays dead. Any other may work again: another program may renew a
// token file, and an authentication webhook may only be down.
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
