package diagnosis

import (
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Standing is what a credential is worth to this node now.
type Standing string

// The standings. They appear in JSON.
const (
	Usable        Standing = "usable"
	Doubtful      Standing = "unknown-issuer" // and the API server could not be asked
	Disputed      Standing = "disputed"       // expired by the node's clock alone
	Early         Standing = "valid-soon"     // worth waiting for
	Future        Standing = "not-yet-valid"
	Expired       Standing = "expired"
	Rejected      Standing = "rejected"
	WrongIdentity Standing = "wrong-identity"
	Unreadable    Standing = "unreadable"
)

// worthWaiting is how soon a certificate must start to be waited for rather than replaced.
const worthWaiting = time.Hour

// Holds reports whether the credential may be working, and so must not be retired.
func (s Standing) Holds() bool { return s == Usable || s == Doubtful || s == Disputed }

// Judge returns the standing of a pair, which may be nil.
func (f *Facts) Judge(pair *pki.Pair) Standing {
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
	case !f.Node.Vouches(pair, f.ServerNow()):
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
	switch f.Judge(own.Pair) {
	case Usable:
		if f.Due(own.Pair) && f.Judge(other.Pair) == Usable && other.Pair.NotAfter().After(own.Pair.NotAfter()) {
			return other
		}
		return own
	case Doubtful, Disputed:
		return own
	}
	if usable := f.first(Usable); usable != nil {
		return usable
	}
	if f.Judge(other.Pair).Holds() {
		return other
	}
	return nil
}

// Awaited returns a credential that will be valid soon, on a node that has no other.
func (f *Facts) Awaited() *ondisk.Credential {
	if f.Best() != nil {
		return nil
	}
	return f.first(Early)
}

func (f *Facts) first(standing Standing) *ondisk.Credential {
	for _, found := range f.Node.Credentials() {
		if f.Judge(found.Pair) == standing {
			return found
		}
	}
	return nil
}

// StoreDead reports whether the store offers the kubelet something that cannot work.
func (f *Facts) StoreDead() bool {
	store := &f.Node.Store
	if store.CurrentFile.Exists() {
		return !f.Judge(store.Current.Pair).Holds()
	}
	return f.Kubelet.Rotation && slices.ContainsFunc([]*ondisk.Credential{&store.Updated, &store.Legacy}, func(c *ondisk.Credential) bool {
		return !c.Missing() && !f.Judge(c.Pair).Holds()
	})
}

// PivotRisky reports whether pointing at the store would trade a sound credential for a doubtful one.
func (f *Facts) PivotRisky() bool {
	own, stored := f.Node.Kubeconfig.Credential.Pair, f.Node.Store.Current.Pair
	return f.Judge(stored) == Doubtful && f.Judge(own) == Usable && f.Node.Kubeconfig.Err == nil
}
