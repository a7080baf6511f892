package diagnosis

import (
	"slices"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Renewers says which certificates a timer or an agent is set up to renew.
type Renewers struct{ Kubelet, ControlPlane bool }

var (
	// These findings only say that a date is near. Any other finding that needs action may prevent a renewal.
	aboutDates = []api.Kind{api.CAExpiring, api.ControlPlaneExpiring, api.RenewalDue, api.AdminCopyStale, api.OldPodsExpiring}
	// With these findings, a process may hold a certificate that is no longer on disk.
	aboutMemory = []api.Kind{api.KubeletOutdated, api.ControlPlaneOutdated, api.MountOutdated, api.ProofOwed}
)

// FirstLimit returns the node's first expiry that nothing will renew, or the zero value if that cannot be known.
// In doubt it assumes that a certificate will not be renewed.
func (f *Facts) FirstLimit(renewers Renewers) api.Limit {
	if f.Node == nil {
		return api.Limit{}
	}
	l := limits{Facts: f, renewers: renewers}
	for _, found := range f.Findings() {
		is := func(kind api.Kind) bool { return kind.Code == found.Code }
		if found.LeavesUnchecked() || slices.ContainsFunc(aboutMemory, is) {
			return api.Limit{}
		}
		l.faulty = l.faulty || found.NeedsAction() && !slices.ContainsFunc(aboutDates, is)
	}
	// A certificate that expires with its CA is reported as that CA, so the CAs come first.
	l.addCAs()
	l.addKubeletClient()
	l.addKubeletServing()
	l.addControlPlane()
	l.addPodFiles()
	return l.first
}

type limits struct {
	*Facts
	renewers Renewers
	faulty   bool
	first    api.Limit
}

// add ignores an empty cause, which means that the certificate will be renewed.
func (l *limits) add(cause api.LimitCause, at time.Time, name, file string) {
	if cause != "" {
		l.first = l.first.Earlier(api.Limit{Time: at, Cause: cause, Certificate: name, File: file})
	}
}

// unless returns why a certificate will not be renewed, or "" if it will be.
func (l *limits) unless(renewed bool) api.LimitCause {
	switch {
	case !renewed:
		return api.LimitUnprotected
	case l.faulty:
		return api.LimitFault
	}
	return ""
}

func (l *limits) addCAs() {
	for _, ca := range l.ControlPlane.CAs {
		l.addBundle(ca.Examined)
	}
	l.addBundle(l.Node.ClientCA)
	l.addBundle(pki.Examined{Name: pki.ClusterCA, Path: l.Node.Kubeconfig.Path, Chain: l.Node.Roots})
}

// addBundle skips a CA that is only left over in the file.
func (l *limits) addBundle(bundle pki.Examined) {
	for _, ca := range bundle.Chain {
		if ca == pki.LastToExpire(bundle.Chain) || l.dependsOn(ca, bundle) {
			name := bundle.Name
			if slices.ContainsFunc(l.Node.Roots, ca.Equal) {
				name = pki.ClusterCA
			}
			l.add(api.LimitCA, ca.NotAfter, name, bundle.Path)
		}
	}
}

func (l *limits) addKubeletClient() {
	own := &l.Node.Kubeconfig
	byItself := l.Kubelet.Rotation && own.Form == ondisk.Pointer && !l.RestartPostponed() && !l.RestartPending()
	cause := l.unless(byItself || l.renewers.Kubelet)
	for _, held := range []*ondisk.Credential{l.InUse(), l.NextStart().Credential, &own.Credential} {
		if held != nil && held.Pair != nil {
			l.add(cause, held.Pair.NotAfter(), api.KubeletClient, held.Path)
		}
	}
	switch {
	case byItself:
	case l.renewers.Kubelet && l.ChangedInputs != nil:
		l.add(api.LimitRestart, l.RestartDeadline(), api.KubeletClient, l.ChangedInputs[0])
	case l.RestartPostponed() || l.RestartPending():
		// The kubelet still holds a certificate that is no longer on disk.
		l.add(cause, l.RestartDeadline(), api.KubeletClient, own.Path)
	}
}

func (l *limits) addKubeletServing() {
	serving := l.Node.Serving
	switch cert := serving.Cert(); {
	case cert == nil:
	case serving.Source == ondisk.SelfSigned && pki.MadeByKubelet(cert): // no client can verify it, so its dates do not matter
	case serving.Source == ondisk.Requested:
		l.add(l.unless(true), cert.NotAfter, api.KubeletServing, serving.Path)
	default:
		l.add(api.LimitExternal, cert.NotAfter, api.KubeletServing, serving.Path)
	}
}

func (l *limits) addControlPlane() {
	plane, cause := l.ControlPlane, l.unless(l.renewers.ControlPlane)
	for _, leaf := range plane.Leaves {
		switch {
		case leaf.Cert() == nil:
		case leaf.CAKeyMissing || leaf.Issuer == nil && l.leafFlaw(leaf) == pki.NoFlaw:
			l.add(api.LimitExternal, leaf.NotAfter(), leaf.Name, leaf.Path)
		case cause == "" && plane.ChangedInputs != nil:
			l.add(api.LimitRestart, leaf.Life().UrgentAt(), leaf.Name, plane.ChangedInputs[0].Files[0])
		default:
			l.add(cause, leaf.NotAfter(), leaf.Name, leaf.Path)
		}
		if ca := pki.LastToExpire(leaf.CACopy); ca != nil {
			l.add(cause, ca.NotAfter, leaf.Name+"/ca", leaf.Path)
		}
	}
	// The loopback certificate is read only once it may be due. Until then it is known to last at least a year.
	if start := plane.APIServerStart; !start.IsZero() {
		end := start.Add(constants.CertificateValidityPeriod).Truncate(24 * time.Hour)
		if plane.Loopback != nil {
			end = plane.Loopback.NotAfter
		}
		// An unprotected node's own certificates have the same next step, and their dates are exact.
		if plane.Loopback != nil || end.Add(24*time.Hour).Before(l.first.Time) {
			l.add(cause, end, "apiserver-loopback", "")
		}
	}
}

// addPodFiles adds the certificates and CAs that the static pods' flags name, and that are not kubeadm's.
func (l *limits) addPodFiles() {
	if l.ControlPlane.Connections == nil {
		return
	}
	for _, c := range l.ControlPlane.Connections.Connections {
		for _, presented := range []pki.Examined{c.Client.Presents, c.Server.Presents} {
			cert := presented.Cert()
			isIt := func(leaf controlplane.Certificate) bool { return cert.Equal(leaf.Cert()) }
			if cert != nil && !cert.Equal(l.Node.Serving.Cert()) && !slices.ContainsFunc(l.ControlPlane.Leaves, isIt) {
				l.add(api.LimitExternal, cert.NotAfter, cert.Subject.CommonName, presented.Path)
			}
		}
		for _, trusted := range []pki.Examined{c.Client.Trusts, c.Server.Trusts} {
			if ca := pki.LastToExpire(trusted.Chain); ca != nil {
				l.add(api.LimitExternal, ca.NotAfter, ca.Subject.CommonName, trusted.Path)
			}
		}
	}
}
