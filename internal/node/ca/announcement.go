package ca

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// concernsWorkers reports whether the rotation has anything to announce.
func (r *rotation) concernsWorkers() bool {
	return r.of(pki.ClusterCA) != nil || r.of(pki.TokenKey) != nil
}

// announcer returns the function that updates an announcement with what the workers must be told at the rotation's
// current stage.
func (n *node) announcer(r *rotation) (func(*api.Announcement), error) {
	abandonment, err := r.abandonment()
	return func(a *api.Announcement) {
		a.Stage, a.Reissue, a.AfterLeak = r.Stage, !r.stage().workersWait || r.distrustsOld(), r.AfterLeak
		if r.of(pki.ClusterCA) != nil {
			r.announceCAs(a, abandonment)
		} else if a.CAs == nil {
			a.CAs = n.onDisk(pki.ClusterCA)
			a.Since = a.CAs[0].NotBefore // every pod has this CA
		}
		if key := r.of(pki.TokenKey); key != nil && stages[r.Furthest].signs == nextCA {
			if _, other := key.roles(r.Stage); a.Tokens == nil || a.Tokens.Replaced != pki.KeyID(other.cert()) {
				a.Tokens = &api.TokenChange{Replaced: pki.KeyID(other.cert()), Since: n.now().UTC().Truncate(time.Second)}
			}
		}
	}, err
}

// announceCAs sets the CAs to trust. It lists the endorsement exactly while workers should trust the new CA. It lists a
// key as retired if workers should drop it, and adds the abandonment, if there is one. Entries from earlier rotations
// are kept for workers that have been off since then.
func (r *rotation) announceCAs(a *api.Announcement, abandonment *api.Abandonment) {
	ca := r.of(pki.ClusterCA)
	oldKey, newKey := pki.KeyHash(ca.Old.cert()), r.Rotation // a rebuilt rotation may know no more of the new key
	a.CAs = ca.pick(r.Stage, r.stage().workersTrust)
	// Each node signs its own endorsement and its own abandonment, so their bytes differ between nodes. The first that
	// was announced is kept, so that publishing again changes nothing.
	endorsed := slices.ContainsFunc(a.Endorsements, func(e *x509.Certificate) bool { return pki.Endorses(e, ca.Old.cert(), ca.New.cert()) })
	if !endorsed || r.stage().workersTrust == oldCA {
		a.Endorsements = a.Endorsements.Without(newKey)
	}
	if abandonment != nil && !slices.Contains(a.AbandonedFor(a.CAs), abandonment.KeyHash) {
		a.Abandoned = append(a.Abandoned, *abandonment)
	}
	a.Retired = slices.DeleteFunc(a.Retired, func(key string) bool { return key == oldKey || key == newKey })
	switch trusts := r.stage().workersTrust; {
	// The workers do not trust the new CA yet, or must stop trusting it because the rotation has gone back.
	case trusts == oldCA:
		a.Retired, a.Since = append(a.Retired, newKey), r.Since
		return
	case trusts == nextCA || r.distrustsOld():
		a.Retired = append(a.Retired, oldKey)
	}
	if !endorsed {
		a.Endorsements = append(a.Endorsements, ca.New.Endorsement...)
	}
	// Workers must now trust the new key, so it must not be listed as abandoned. A rotation continues with an abandoned
	// key only if the old cluster CA or the old etcd CA has expired, which leaves no alternative.
	a.Abandoned = slices.DeleteFunc(a.Abandoned, func(entry api.Abandonment) bool { return entry.KeyHash == newKey })
}
