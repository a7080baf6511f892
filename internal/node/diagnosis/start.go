package diagnosis

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Start is what the kubelet would do if it started now.
type Start struct {
	Credential *ondisk.Credential // the credential that it would present; nil if it would exit or bootstrap
	Exit       error              // why it would exit
}

// Bootstraps reports whether the kubelet would ask for a certificate with its bootstrap kubeconfig.
func (s Start) Bootstraps() bool { return s.Credential == nil && s.Exit == nil }

// NextStart predicts which credential the kubelet would use if it started now, by repeating the kubelet's own startup
// logic. The kubelet checks only whether a certificate can be loaded and whether it has expired by the node's clock,
// so it may choose a certificate that the API server rejects. StartFault checks for that.
//
// The kubelet first loads its kubeconfig, and falls back to the bootstrap kubeconfig if there is one. With rotation
// on, it then looks in its certificate directory, and prefers an unexpired certificate from there.
func (f *Facts) NextStart() Start {
	own := &f.Node.Kubeconfig.Credential
	fault := f.Node.Kubeconfig.Err
	if fault == nil {
		fault = own.Err
	}
	bootstraps := false
	switch {
	case f.Kubelet.BootstrapKubeconfig == "":
		// Without --bootstrap-kubeconfig there is no fallback. The kubeconfig must load, but its expiry is not
		// checked.
		if fault != nil {
			return Start{Exit: fault}
		}
	case fault != nil || own.Pair.ExpiredAt(f.Now):
		// The kubeconfig is unusable or expired, so the kubelet needs its bootstrap kubeconfig.
		if fault == nil {
			fault = fmt.Errorf("the certificate in %s has expired", own.Path)
		}
		if f.Node.Bootstrap.Err != nil {
			return Start{Exit: fmt.Errorf("%w, and %w", fault, f.Node.Bootstrap.Err)}
		}
		bootstraps = true
	}

	stored := f.storeSource(bootstraps)
	switch {
	case stored != nil && stored.Pair == nil:
		// The kubelet exits on a damaged file in its certificate directory. It does not try the next file.
		return Start{Exit: stored.Err}
	case stored != nil && !stored.Pair.ExpiredAt(f.Now):
		// An unexpired certificate in the directory overrides the kubeconfig, whoever signed it.
		return Start{Credential: stored}
	case bootstraps:
		return Start{}
	case stored != nil && f.Node.Kubeconfig.Form != ondisk.Embedded:
		// The certificate has expired, but the kubeconfig embeds no other certificate to fall back on.
		return Start{Credential: stored}
	}
	return Start{Credential: own}
}

// storeSource returns the first certificate file that the kubelet's rotation would find, whether or not it is usable.
// It returns nil if there is no such file, or if rotation is off.
func (f *Facts) storeSource(bootstraps bool) *ondisk.Credential {
	if !f.Kubelet.Rotation {
		return nil
	}
	sources := []*ondisk.Credential{&f.Node.Store.Current, &f.Node.Store.Updated}
	if f.Node.Kubeconfig.Form == ondisk.Files && !bootstraps {
		sources = append(sources, &f.Node.Kubeconfig.Credential)
	}
	for _, source := range append(sources, &f.Node.Store.Legacy) {
		if !source.Missing() {
			return source
		}
	}
	return nil
}

// CanBootstrap reports whether the bootstrap kubeconfig holds a credential that is not known to be bad.
func (f *Facts) CanBootstrap() bool {
	bootstrap := &f.Node.Bootstrap
	pair := bootstrap.Credential.Pair
	return bootstrap.Err == nil && f.Server.AcceptsBootstrap != kube.No &&
		(bootstrap.Token != "" || pair != nil && !pair.ExpiredAt(f.ServerNow()))
}

// StartFault returns why the kubelet would not be able to connect to the cluster after its next start, or nil.
func (f *Facts) StartFault() error {
	start, other := f.NextStart(), f.OtherStartFault()
	switch {
	case other != nil:
		return fmt.Errorf("the kubelet would exit at its next start: %w", other)
	case f.Node.StaleCAs != nil && f.Now.After(pki.LastToExpire(f.Node.StaleCAs).NotAfter):
		return fmt.Errorf("the copy of the CA in %s has expired", f.Node.Kubeconfig.Path)
	case start.Exit != nil:
		return fmt.Errorf("the kubelet would exit at its next start: %w", start.Exit)
	case start.Bootstraps() && !f.CanBootstrap():
		return fmt.Errorf("the kubelet would bootstrap from %s, whose credential does not work", f.Node.Bootstrap.Path)
	case !start.Bootstraps() && !f.Usability(start.Credential.Pair).MayWork():
		return errors.New(f.Describe(start.Credential))
	}
	return nil
}

// Fault returns what is wrong with the kubelet's files or settings, or nil. It is stricter than StartFault: the
// certificate in the kubeconfig must work too, because the kubelet uses it to request renewals.
func (f *Facts) Fault() error {
	if f.Node == nil {
		return nil // this tool does not manage the kubelet's credential
	}
	if err := f.StartFault(); err != nil {
		return err
	}
	if err := f.Node.Kubeconfig.Err; err != nil {
		return err
	}
	if own := &f.Node.Kubeconfig.Credential; !f.Usability(own.Pair).MayWork() {
		return errors.New(f.Describe(own))
	}
	return nil
}

// WouldBeWorseThan returns an error if a backup must not replace the current files. f describes the node with the
// backup restored, and present describes the node as it is.
func (f *Facts) WouldBeWorseThan(present *Facts) error {
	if err := f.Fault(); err != nil {
		return err
	}
	// Fault also accepts a Doubtful or Disputed credential. A restored credential must be Usable.
	var credentials []*ondisk.Credential
	if f.Node != nil {
		credentials = append(credentials, &f.Node.Kubeconfig.Credential, f.NextStart().Credential)
	}
	for _, found := range credentials {
		if found != nil && f.Usability(found.Pair) != Usable {
			return errors.New(f.Describe(found))
		}
	}
	stillBroken := present.BrokenLeaves()
	if expired := slices.DeleteFunc(f.BrokenLeaves(), func(name string) bool { return slices.Contains(stillBroken, name) }); len(expired) > 0 {
		return fmt.Errorf("these control-plane certificates in the backup are expired or unusable: %s", strings.Join(expired, ", "))
	}
	if fault := f.ControlPlane.Broken; fault != nil {
		return fmt.Errorf("the connection %s would not work: %s", fault.Connection, fault.Problem)
	}
	return nil
}
