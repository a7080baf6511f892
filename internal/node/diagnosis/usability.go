package diagnosis

import (
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Usability says whether this node can use a credential now, and if not, why not.
type Usability string

// The values of Usability. They appear in JSON output, so they must not change.
const (
	Usable        Usability = "usable"
	Doubtful      Usability = "unknown-issuer" // not signed by the cluster's CA, and the API server could not be asked
	Disputed      Usability = "disputed"       // expired by the node's clock, but not by the API server's
	Early         Usability = "valid-soon"     // becomes valid soon enough to wait for
	Future        Usability = "not-yet-valid"
	Expired       Usability = "expired"
	Rejected      Usability = "rejected"
	WrongIdentity Usability = "wrong-identity"
	Unreadable    Usability = "unreadable"
)

// A certificate that becomes valid within worthWaiting is waited for instead of being replaced.
const worthWaiting = time.Hour

// MayWork reports whether the credential may be working, and so must not be removed.
func (s Usability) MayWork() bool { return s == Usable || s == Doubtful || s == Disputed }

// Usability classifies a certificate and key. A nil pair is Unreadable.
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
	case answer == kube.Yes: // the kubelet itself never checks NotBefore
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

// Accepted returns Best if the API server has accepted it, and otherwise nil.
func (f *Facts) Accepted() *ondisk.Credential {
	if best := f.Best(); best != nil && f.Server.Accepts[best.Pair.Fingerprint()] == kube.Yes {
		return best
	}
	return nil
}

// Best returns the credential on disk that the kubelet should use, or nil if a new one is needed.
func (f *Facts) Best() *ondisk.Credential {
	// own is the credential that the kubelet prefers: the one in its certificate directory if rotation is on, and
	// otherwise the one in its kubeconfig.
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

// ValidSoon returns a credential that will soon be valid, if the node has no credential that may work now.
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

// StoreDead reports whether kubelet-client-current.pem exists and is unusable, even if rotation is off. If that file
// does not exist and rotation is on, it checks the other files in the directory that the kubelet would read instead.
func (f *Facts) StoreDead() bool {
	store := &f.Node.Store
	if store.CurrentFile.Exists() {
		return !f.Usability(store.Current.Pair).MayWork()
	}
	return f.Kubelet.Rotation && slices.ContainsFunc([]*ondisk.Credential{&store.Updated, &store.Legacy}, func(c *ondisk.Credential) bool {
		return !c.Missing() && !f.Usability(c.Pair).MayWork()
	})
}

// StoreIsLessTrusted reports whether pointing the kubeconfig at kubelet-client-current.pem would replace a usable
// credential with one from an unknown issuer.
func (f *Facts) StoreIsLessTrusted() bool {
	own, stored := f.Node.Kubeconfig.Credential.Pair, f.Node.Store.Current.Pair
	return f.Usability(stored) == Doubtful && f.Usability(own) == Usable && f.Node.Kubeconfig.Err == nil
}
