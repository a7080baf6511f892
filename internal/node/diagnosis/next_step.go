package diagnosis

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const (
	plainRun   = "kubeadm-finalize run"
	serverFlag = " --api-server https://HOST:6443"
)

// CredentialStep returns the next step if a plain "run" cannot repair the kubelet's credential, and otherwise "".
// Findings and the errors of a refused run both use it, so that they give the same advice.
func (f *Facts) CredentialStep() string {
	switch away := f.ServerFinding(); {
	case f.lacksSource():
		return f.NoSource().Remedy
	case f.ValidSoon() != nil:
		return "check the clocks, then run this when the certificate is valid, or run it now with a --timeout that lasts until then:  " + plainRun
	case f.renamed() || f.Node.Kubeconfig.Err != nil && (f.Node.Endpoint.Server == "" || len(f.Node.Roots) == 0):
		return f.completeStep(plainRun)
	case away != nil && f.Best() == nil && f.LocalCA() == nil: // every remaining source of a certificate needs the API server
		return away.Remedy
	}
	return ""
}

// lacksSource reports whether the node needs a new certificate, and cannot get one without an administrator.
func (f *Facts) lacksSource() bool {
	return f.Best() == nil && f.ValidSoon() == nil && f.LocalCA() == nil && !f.CanBootstrap() && !f.CanRecover()
}

// completeStep adapts a next step to this node. next must end in a command that repairs the credential. completeStep
// appends the flags that the command needs here, and puts any simpler or safer alternative first.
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
		next = fmt.Sprintf("correct or restore %s; if you cannot:\n%s", api.Line(kubeconfig.Path), next)
	}
	return next
}
