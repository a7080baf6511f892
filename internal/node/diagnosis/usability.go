package diagnosis

import (
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Usability is what a credential is worth to this node now.
type Usability string

// The standings. They appear in JSON.
const (
	Usable        Usability = "usable"
	Doubtful      Usability = "unknown-issuer" // and the API server could not be asked
	Disputed      Usability = "disputed"       // expired by the node's clock alone
	Early         Usability = "valid-soon"     // worth waiting for
	Future        Usability = "not-yet-valid"
	Expired       Usability = "expired"
	Rejected      Usability = "rejected"
	WrongIdentity Usability = "wrong-identity"
	Unreadable    Usability = "unreadable"
)

// worthWaiting is how soon a certificate must start to be waited for rather than replaced.
const worthWaiting = time.Hour

// MayWork reports whether the credential may be working, and so must not be retired.
func (s Usability) MayWork() bool { return s == Usable || s == Doubtful || s == Disputed }

// Usability returns the usability of a pair, which may be nil.
func (f *Facts) Usability(pair *pki.Pair) Usability {
	if pair == nil {
		return Unreadable
	}
	answer := f.Server.Accepts[pair.Fingerprint()]
	startsIn := pair.NotBefore().Sub(f.ServerNow())
	switch {
	case pair.NodeName() != f.Name:
		return WrongIdentity
	case pair.ExpiredAt(f.ServerNow()):
		return Expired
	case pair.ExpiredAt(f.Now):
		return Disputed
	case answer == kube.Yes: // the kubelet itself never looks at the start
		return Usable
	case startsIn > worthWaiting:
		return Future
	case startsIn > 0:
		return Early
	case answer == kube.No:
		return Rejected
	case !f.Node.IsFromClusterCA(pair, f.ServerNow()):
		return Doubtful
	}
	return Usable
}

// Best returns the credential on disk that the kubelet should use, or nil if a new one is needed.
func (f *Facts) Best() *ondisk.Credential {
	own, other := &f.Node.Kubeconfig.Credential, &f.Node.Store.Current
	if f.Kubelet.Rotation {
		own, other = other, own
	}
	switch f.Usability(own.Pair) {
	case Usable:
		if f.Due(own.Pair) && f.Usability(other.Pair) == Usable && other.Pair.NotAfter().After(own.Pair.NotAfter()) {
			return other
		}
		return own
	case Doubtful, Disputed:
		return own
	}
	if usable := f.first(Usable); usable != nil {
		return usable
	}
	if f.Usability(other.Pair).MayWork() {
		return other
	}
	return nil
}

// ValidSoon returns a credential that will be valid soon, on a node that has no other.
func (f *Facts) ValidSoon() *ondisk.Credential {
	if f.Best() != nil {
		return nil
	}
	return f.first(Early)
}

func (f *Facts) first(usability Usability) *ondisk.Credential {
	for _, found := range f.Node.Credentials() {
		if f.Usability(found.Pair) == usability {
			return found
		}
	}
	return nil
}

// StoreDead reports whether the store offers the kubelet something that cannot work.
func (f *Facts) StoreDead() bool {
	store := &f.Node.Store
	if store.CurrentFile.Exists() {
		return !f.Usability(store.Current.Pair).MayWork()
	}
	return f.Kubelet.Rotation && slices.ContainsFunc([]*ondisk.Credential{&store.Updated, &store.Legacy}, func(c *ondisk.Credential) bool {
		return !c.Missing() && !f.Usability(c.Pair).MayWork()
	})
}

// StoreIsLessTrusted reports whether pointing at the store would trade a sound credential for a doubtful one.
func (f *Facts) StoreIsLessTrusted() bool {
	own, stored := f.Node.Kubeconfig.Credential.Pair, f.Node.Store.Current.Pair
	return f.Usability(stored) == Doubtful && f.Usability(own) == Usable && f.Node.Kubeconfig.Err == nil
}
