package diagnosis

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const (
	plainRun   = "kubeadm-finalize run"
	serverFlag = " --api-server https://HOST:6443"
)

// CredentialStep returns the next step for a kubelet whose credential a plain run cannot repair, and
// otherwise "". The findings about the credential and the errors of a run that refuses both take it from here.
func (f *Facts) CredentialStep() string {
	switch away := f.ServerFinding(); {
	case f.lacksSource():
		return f.NoSource().Remedy
	case f.ValidSoon() != nil:
		return "check the clocks; once the certificate is valid, or with a --timeout that lasts until then:  " + plainRun
	case f.renamed() || f.Node.Kubeconfig.Err != nil && (f.Node.Endpoint.Server == "" || len(f.Node.Roots) == 0):
		return f.completeStep(plainRun)
	case away != nil && f.Best() == nil && f.LocalCA() == nil: // every source that is left needs the API server
		return away.Remedy
	}
	return ""
}

// lacksSource reports whether the node needs a new certificate, and has no way of its own to get one.
func (f *Facts) lacksSource() bool {
	return f.Best() == nil && f.ValidSoon() == nil && f.LocalCA() == nil && !f.CanBootstrap() && !f.CanRecover()
}

// completeStep takes a step that ends in a command which repairs the credential. It adds the flags
// that the command needs on this node, and puts any cheaper or safer way in front.
func (f *Facts) completeStep(next string) string {
	if f.behindLocalProxy() || f.Node.Endpoint.Server == "" {
		next += serverFlag
	}
	if f.NameGiven || f.renamed() {
		next += " --node-name " + f.Name
	}
	kubeconfig := &f.Node.Kubeconfig
	if kubeconfig.Err != nil && len(f.Node.Roots) == 0 {
		next = "copy the cluster's ca.crt to " + api.Line(f.Node.CAFile()) + "\n" + next
	}
	if f.renamed() {
		next = f.renameStep(next)
	}
	// A damaged kubeconfig may still hold a good credential.
	if kubeconfig.Err != nil && len(kubeconfig.File.Data) > 0 {
		next = fmt.Sprintf("correct or restore %s; or else\n%s", api.Line(kubeconfig.Path), next)
	}
	return next
}
