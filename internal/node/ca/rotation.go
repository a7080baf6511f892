package ca

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// rotation is what a node stores for the length of one. Fields may be added, but never renamed.
type rotation struct {
	api.Position
	// From is the stage before this one, and Furthest the latest that this node has ever entered.
	From     api.Stage `json:"from"`
	Furthest api.Stage `json:"furthest"`
	// Moves counts the stages entered. It tells one gate's test CSR from an earlier one's.
	Moves int `json:"moves"`
	// Handover is the --out or --from file, and MoreHandovers are those of repeated starts. All are deleted at the end.
	Handover      string   `json:"handover,omitempty"`
	MoreHandovers []string `json:"moreHandovers,omitempty"`
	// Shown is what commands have told the administrator about the next move: see checkConfirmed. It is nil
	// only if e97c7d6 entered the stage, which kept no record, so that nothing is known to be unseen.
	Shown []string `json:"shown,omitzero"`
	// Since is the announcement's from before the rotation, to which going back returns.
	Since time.Time    `json:"since,omitzero"`
	CAs   []succession `json:"cas"`
}

// succession is one CA and the one that replaces it.
type succession struct {
	New newCA `json:"new"`
	Old newCA `json:"old"`
}

func (n *node) rotationPath() string {
	return filepath.Join(n.facts.Node.PKIDir, controlplane.RotationFile)
}

// rotation returns nil if none is under way here.
func (n *node) rotation() (*rotation, error) {
	content, err := n.root.ReadFile(n.rotationPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, remedy.With(err, "repair that file, then run this again")
	}
	var r rotation
	broken := func(ca succession) bool {
		_, err := ca.Old.pair()
		lacksEndorsement := ca.New.Name == pki.ClusterCA && r.stage().trusts != oldCA && len(ca.New.Endorsement) != 1
		return err != nil || !ca.New.hasKey() || lacksEndorsement || !slices.Contains(names, ca.New.Name)
	}
	// The decoder's error could quote a key.
	if json.Unmarshal(hostfs.Text(content), &r) != nil || len(r.CAs) == 0 || r.Done && r.stage().ends || slices.ContainsFunc(r.CAs, broken) {
		return nil, remedy.With(fmt.Errorf("%s is damaged", n.rotationPath()), "copy it from another control-plane node that is at the same stage")
	}
	return &r, nil
}

// store returns the edit that writes the rotation. It holds keys, so no backup gets it.
func (n *node) store(r *rotation) (change.Edit, error) {
	content, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return change.Edit{}, err
	}
	edit, err := change.Replace(n.root, n.rotationPath(), append(content, '\n'), 0o600)
	edit.After.Mode, edit.NoBackup = 0o600, true
	return edit, err
}

// entering returns the rotation as it is once the node has begun a stage.
func (r rotation) entering(stage api.Stage) *rotation {
	r.From, r.Stage, r.Done = r.Stage, stage, false
	r.Furthest, r.Moves = max(r.Furthest, stage), r.Moves+1
	r.Shown = []string{}
	return &r
}

// sameMove reports whether other, which may be nil, has entered the same stage of the same rotation by the same move.
func (r *rotation) sameMove(other *rotation) bool {
	return other != nil && other.Rotation == r.Rotation && other.Moves == r.Moves && other.Stage == r.Stage
}

// endorse has the old cluster CA sign for its successor, from the stage "trust" on. Each node does that itself, so
// a rotation that goes back from its first stage leaves nothing that anybody would accept. The other CAs need no endorsement.
func (r *rotation) endorse() error {
	r.CAs = slices.Clone(r.CAs)
	ca := r.of(pki.ClusterCA)
	if ca == nil || r.stage().trusts == oldCA || ca.New.Endorsement != nil {
		return nil
	}
	old, err := ca.Old.pair()
	if err != nil {
		return err
	}
	endorsement, err := pki.Endorse(old, ca.New.cert())
	if err != nil {
		return remedy.With(err, "check this machine's clock, or leave the rotation:  "+moveCommand(r.From, api.StageNone))
	}
	ca.New.Endorsement = pki.Bundle{endorsement}
	return nil
}

// abandoned reports whether this node has gone back from the stage "trust". The rotation can then only be left.
func (r *rotation) abandoned() bool {
	return r.of(pki.ClusterCA) != nil && r.stage().trusts == oldCA && stages[r.Furthest].trusts != oldCA
}

// mustAnnounceAbandonment reports whether an endorsement exists of a key that will not be used. e97c7d6 wrote the
// endorsement into the hand-over file, so one of its rotations has an endorsement from the start.
func (r *rotation) mustAnnounceAbandonment() bool {
	ca := r.of(pki.ClusterCA)
	return r.abandoned() || ca != nil && r.Stage == api.StageNone && ca.New.Endorsement != nil
}

// abandonment returns the old CA's word that the new key will never be a CA, or nil if none is due.
func (r *rotation) abandonment() (*api.Abandonment, error) {
	if !r.mustAnnounceAbandonment() {
		return nil, nil
	}
	ca := r.of(pki.ClusterCA)
	key := pki.KeyHash(ca.New.cert())
	signature, err := ca.Old.sign(pki.Abandons(key))
	return &api.Abandonment{KeyHash: key, Signature: signature}, err
}

// of returns one CA's succession, or nil if that CA stays.
func (r *rotation) of(name string) *succession {
	if at := slices.IndexFunc(r.CAs, func(ca succession) bool { return ca.New.Name == name }); at >= 0 {
		return &r.CAs[at]
	}
	return nil
}

// expired reports whether the old one of any of the named CAs has expired.
func (r *rotation) expired(now time.Time, names ...string) bool {
	return slices.ContainsFunc(r.CAs, func(ca succession) bool {
		return slices.Contains(names, ca.Old.Name) && now.After(ca.Old.cert().NotAfter)
	})
}

// dropped returns the one of the two that is not trusted at a stage, or nil.
func (s succession) dropped(stage api.Stage) *x509.Certificate {
	if _, other := s.roles(stage); len(s.trusted(stage)) == 1 {
		return other.cert()
	}
	return nil
}

// targets depend on nothing but the stage, so going back is going to the stage before.
func (n *node) targets(r *rotation) (targets []target, err error) {
	for _, ca := range r.CAs {
		signer, other := ca.roles(r.Stage)
		t := target{name: signer.Name, trusted: ca.trusted(r.Stage), other: other.cert(), endorsement: signer.Endorsement}
		if t.signer, err = signer.pair(); err != nil {
			return nil, err
		}
		switch {
		case t.name != pki.ClusterCA:
		case r.stage().ends:
			t.signingFile = n.file(t.name).Path
		default:
			t.signingFile = n.keyFile(t.name)
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// announced is what workers are told at the rotation's stage.
func (r *rotation) announced(a *api.Announcement, abandonment *api.Abandonment) {
	ca := r.of(pki.ClusterCA)
	oldKey, newKey := pki.KeyHash(ca.Old.cert()), pki.KeyHash(ca.New.cert())
	a.Stage, a.Reissue, a.CAs = r.Stage, !r.stage().workersWait, ca.pick(r.Stage, r.stage().workersTrust)
	// Each node has an endorsement and a signature of its own. The first to be announced stays, so that a repeat changes nothing.
	endorsed := slices.ContainsFunc(a.Endorsements, func(e *x509.Certificate) bool { return pki.Endorses(e, ca.Old.cert(), ca.New.cert()) })
	if !endorsed || r.stage().workersTrust == oldCA {
		a.Endorsements = a.Endorsements.Without(newKey)
	}
	if abandonment != nil && !slices.Contains(a.AbandonedFor(ca.Old.Certificate), newKey) {
		a.Abandoned = append(a.Abandoned, *abandonment)
	}
	a.Retired = slices.DeleteFunc(a.Retired, func(key string) bool { return key == oldKey || key == newKey })
	switch r.stage().workersTrust {
	case oldCA:
		a.Retired, a.Since = append(a.Retired, newKey), r.Since
		return
	case nextCA:
		a.Retired = append(a.Retired, oldKey)
	}
	if !endorsed {
		a.Endorsements = append(a.Endorsements, ca.New.Endorsement...)
	}
	// An abandoned key comes this far only if the old CA has expired, which left no other way.
	a.Abandoned = slices.DeleteFunc(a.Abandoned, func(entry api.Abandonment) bool { return entry.KeyHash == newKey })
}

const (
	day = 24 * time.Hour

	// MinLifetime is the shortest lifetime of a new CA certificate. "status" warns about a CA that has less left.
	MinLifetime = 90 * day
	// minRemaining is what a new CA must have left when a node takes it from a file, and before each stage of a
	// rotation. It leaves time to bring the change to every node, and then to extend the CA.
	minRemaining = 30 * day
)

// expiry returns when a CA that is made now expires.
func (n *node) expiry(lifetime time.Duration) time.Time {
	return n.now().Add(cmp.Or(lifetime, constants.CACertificateValidityPeriod)).Truncate(time.Second)
}

func (c newCA) expiresSoon(now time.Time) bool { return c.cert().NotAfter.Sub(now) < minRemaining }

// checkRemaining refuses a rotation's next stage if a new CA could expire before the rotation ends. If the old
// CAs would last no longer, going on is still the best course.
func (r *rotation) checkRemaining(now time.Time) error {
	for _, ca := range r.CAs {
		if ca.New.expiresSoon(now) && ca.Old.cert().NotAfter.After(ca.New.cert().NotAfter) && !r.expired(now, names...) {
			return fmt.Errorf("the new %s lasts only until %s, and a rotation needs %d days; the old one lasts until %s",
				ca.New.Name, pki.Moment(ca.New.cert().NotAfter), minRemaining/day, pki.Moment(ca.Old.cert().NotAfter))
		}
	}
	return nil
}

// newCAExpired reports whether the cluster cannot work with the new CAs any more.
func (r *rotation) newCAExpired(now time.Time) bool {
	return slices.ContainsFunc(r.CAs, func(ca succession) bool { return ca.New.Name != pki.FrontProxyCA && now.After(ca.New.cert().NotAfter) })
}
