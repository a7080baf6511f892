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
	Credential *ondisk.Credential // what it would present; nil if it exits or bootstraps
	Exit       error              // why it would exit
}

// Bootstraps reports whether the kubelet would ask for a certificate with its bootstrap kubeconfig.
func (s Start) Bootstraps() bool { return s.Credential == nil && s.Exit == nil }

// NextStart follows the kubelet's start-up, which checks nothing but expiry by its own clock.
func (f *Facts) NextStart() Start {
	own := &f.Node.Kubeconfig.Credential
	fault := f.Node.Kubeconfig.Err
	if fault == nil {
		fault = own.Err
	}
	bootstraps := false
	switch {
	case f.Kubelet.BootstrapKubeconfig == "":
		if fault != nil {
			return Start{Exit: fault}
		}
	case fault != nil || own.Pair.ExpiredAt(f.Now):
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
		return Start{Exit: stored.Err}
	case stored != nil && !stored.Pair.ExpiredAt(f.Now):
		return Start{Credential: stored}
	case bootstraps:
		return Start{}
	case stored != nil && f.Node.Kubeconfig.Form != ondisk.Embedded:
		return Start{Credential: stored}
	}
	return Start{Credential: own}
}

// storeSource returns the first place that the kubelet's store finds anything in, good or bad.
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

// StartFault returns why the kubelet would not get into the cluster after its next start, or nil.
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

// Fault is stricter than StartFault: the kubelet must have a certificate, and be able to renew it
// with the one in its kubeconfig.
func (f *Facts) Fault() error {
	if f.Node == nil {
		return nil // the kubelet has no credential that is ours to judge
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

// WouldBeWorseThan returns why the files of a backup, whose facts are f, must not take the place of the present ones, or nil.
func (f *Facts) WouldBeWorseThan(present *Facts) error {
	if err := f.Fault(); err != nil {
		return err
	}
	// Fault lets a credential pass that may be working. To go back to one, more than that is needed.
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
		return fmt.Errorf("the control plane's certificates in it have expired or cannot work: %s", strings.Join(expired, ", "))
	}
	return nil
}
