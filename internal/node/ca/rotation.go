package ca

import (
	"cmp"
	"context"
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
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// rotation is the state that a node keeps while a rotation is in progress. It is stored as JSON, so fields may be added
// but never renamed.
type rotation struct {
	api.Position
	// From is the stage from which the node entered the current one. Furthest is the highest stage that it has ever
	// entered.
	From     api.Stage `json:"from"`
	Furthest api.Stage `json:"furthest"`
	// Moves counts the stages that the node has entered. It distinguishes two moves into the same stage (see sameMove),
	// and gives the test CSR of each move a different name.
	Moves int `json:"moves"`
	// Handover is the path of the --out or --from file. MoreHandovers are the paths given to repeated "start" commands.
	// All of these files are deleted when the rotation ends.
	Handover      string   `json:"handover,omitempty"`
	MoreHandovers []string `json:"moreHandovers,omitempty"`
	// Shown lists what commands have shown the administrator about the next move. See checkConfirmed. It is nil only if
	// the stage was entered by the older release e97c7d6, which kept no such list. Everything then counts as shown.
	Shown []string `json:"shown,omitzero"`
	// Since is the value of Announcement.Since from before the rotation, or the old CA's NotBefore if there was no
	// announcement. Pods that started before this time may lack the old CA's current certificate. Going back to a
	// stage in which the workers trust only the old CA puts this value into the announcement again.
	Since time.Time    `json:"since,omitzero"`
	CAs   []succession `json:"cas"`
}

// succession is an old CA and the new CA that replaces it.
type succession struct {
	New newCA `json:"new"`
	Old newCA `json:"old"`
}

func (n *node) rotationPath() string {
	return filepath.Join(n.facts.Node.PKIDir, controlplane.RotationFile)
}

// rotation reads the stored rotation. It returns nil if no rotation is in progress on this node.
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
	// The decoder's error is not shown, because it could quote a key.
	if json.Unmarshal(hostfs.Text(content), &r) != nil || len(r.CAs) == 0 || r.Done && r.stage().ends || slices.ContainsFunc(r.CAs, broken) {
		return nil, remedy.With(fmt.Errorf("%s is damaged", n.rotationPath()), "copy it from another control-plane node that is at the same stage")
	}
	return &r, nil
}

// store returns the edit that writes the rotation's file. The file contains keys, so it is never backed up.
func (n *node) store(r *rotation) (change.Edit, error) {
	content, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return change.Edit{}, err
	}
	edit, err := change.Replace(n.root, n.rotationPath(), append(content, '\n'), 0o600)
	edit.After.Mode, edit.NoBackup = 0o600, true
	return edit, err
}

// entering returns a copy of the rotation in which the node has entered the stage but has not completed it.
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

// endorse cross-signs the new cluster CA with the old one. Each node creates its own endorsement. No node does so
// before the stage "trust", so that a rotation which is canceled in its first stage leaves nothing that anyone would
// trust. Workers do not use the other CAs, so those need no endorsement.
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
		return remedy.With(err, "check this machine's clock, or cancel the rotation:  "+moveCommand(r.From, api.StageNone))
	}
	ca.New.Endorsement = pki.Bundle{endorsement}
	return nil
}

// abandoned reports whether this node has gone back from the stage "trust" in a rotation of the cluster CA. The
// endorsement may already have been published, so the new key must not be used. The node can only leave the rotation,
// unless the old cluster CA or the old etcd CA has expired; see step.
func (r *rotation) abandoned() bool {
	return r.of(pki.ClusterCA) != nil && r.stage().trusts == oldCA && stages[r.Furthest].trusts != oldCA
}

// mustAnnounceAbandonment reports whether an endorsement exists for a key that will not be used. The older release
// e97c7d6 wrote the endorsement into the --out file, so a rotation that it started already has an endorsement in the
// stage "prepare".
func (r *rotation) mustAnnounceAbandonment() bool {
	ca := r.of(pki.ClusterCA)
	return r.abandoned() || ca != nil && r.Stage == api.StageNone && ca.New.Endorsement != nil
}

// abandonment returns a statement, signed by the old CA, that the new key must never be trusted. It returns nil if none
// is needed.
func (r *rotation) abandonment() (*api.Abandonment, error) {
	if !r.mustAnnounceAbandonment() {
		return nil, nil
	}
	ca := r.of(pki.ClusterCA)
	key := pki.KeyHash(ca.New.cert())
	signature, err := ca.Old.sign(pki.Abandons(key))
	return &api.Abandonment{KeyHash: key, Signature: signature}, err
}

// of returns the succession of the named CA, or nil if the rotation does not replace that CA.
func (r *rotation) of(name string) *succession {
	if at := slices.IndexFunc(r.CAs, func(ca succession) bool { return ca.New.Name == name }); at >= 0 {
		return &r.CAs[at]
	}
	return nil
}

// expired reports whether the old certificate of any of the named CAs has expired.
func (r *rotation) expired(now time.Time, names ...string) bool {
	return slices.ContainsFunc(r.CAs, func(ca succession) bool {
		return slices.Contains(names, ca.Old.Name) && now.After(ca.Old.cert().NotAfter)
	})
}

// dropped returns the CA that is not trusted at a stage, or nil if both are trusted.
func (s succession) dropped(stage api.Stage) *x509.Certificate {
	if _, other := s.roles(stage); len(s.trusted(stage)) == 1 {
		return other.cert()
	}
	return nil
}

// targets returns what the CAs' files should contain. The result depends only on the stage, so going back needs no
// separate code.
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

// announced updates the announcement with what the workers must be told at the rotation's current stage.
//
// It sets the CAs to trust, and whether workers should replace their certificates. It lists the endorsement exactly
// while workers should trust the new CA. It lists a key as retired if workers should drop it, and adds the abandonment,
// if there is one. Entries from earlier rotations are kept for workers that have been off since then.
func (r *rotation) announced(a *api.Announcement, abandonment *api.Abandonment) {
	ca := r.of(pki.ClusterCA)
	oldKey, newKey := pki.KeyHash(ca.Old.cert()), pki.KeyHash(ca.New.cert())
	a.Stage, a.Reissue, a.CAs = r.Stage, !r.stage().workersWait, ca.pick(r.Stage, r.stage().workersTrust)
	// Each node signs its own endorsement and its own abandonment, so their bytes differ between nodes. The first that
	// was announced is kept, so that publishing again changes nothing.
	endorsed := slices.ContainsFunc(a.Endorsements, func(e *x509.Certificate) bool { return pki.Endorses(e, ca.Old.cert(), ca.New.cert()) })
	if !endorsed || r.stage().workersTrust == oldCA {
		a.Endorsements = a.Endorsements.Without(newKey)
	}
	if abandonment != nil && !slices.Contains(a.AbandonedFor(ca.Old.Certificate), newKey) {
		a.Abandoned = append(a.Abandoned, *abandonment)
	}
	a.Retired = slices.DeleteFunc(a.Retired, func(key string) bool { return key == oldKey || key == newKey })
	switch r.stage().workersTrust {
	// The workers do not trust the new CA yet, or must stop trusting it because the rotation has gone back.
	case oldCA:
		a.Retired, a.Since = append(a.Retired, newKey), r.Since
		return
	case nextCA:
		a.Retired = append(a.Retired, oldKey)
	}
	if !endorsed {
		a.Endorsements = append(a.Endorsements, ca.New.Endorsement...)
	}
	// Workers must now trust the new key, so it must not be listed as abandoned. A rotation continues with an abandoned
	// key only if the old cluster CA or the old etcd CA has expired, which leaves no alternative.
	a.Abandoned = slices.DeleteFunc(a.Abandoned, func(entry api.Abandonment) bool { return entry.KeyHash == newKey })
}

const (
	day = 24 * time.Hour

	// MinLifetime is the shortest allowed lifetime of a new CA certificate. "status" warns about a CA that expires
	// sooner than this.
	MinLifetime = 90 * day
	// minRemaining is how long a new CA must still be valid when a node reads it from a file, and before each forward
	// move of a rotation. It leaves time to finish the change on every node, and then to extend the CA.
	minRemaining = 30 * day
)

// withLifetime fills in kubeadm's caCertificateValidityPeriod if the operator has given no lifetime. A cluster that
// is down cannot be asked, and its CAs must still be extended, so kubeadm's default is then used.
func (n *node) withLifetime(ctx context.Context, source Source) Source {
	if source.Out == "" || source.Lifetime != 0 {
		return source
	}
	err := n.withCluster(ctx, func(cluster Cluster) error {
		text, err := kube.ReadKubeadmConfig(ctx, cluster.API())
		if err != nil {
			return err
		}
		config, err := kubeadmconfig.Parse(text)
		if config.CAValidity != 0 {
			source.Lifetime = max(config.CAValidity, MinLifetime)
		}
		return err
	})
	if err != nil {
		n.say("The CAs get kubeadm's default lifetime of ten years, because caCertificateValidityPeriod cannot be read from kubeadm-config: %s", api.Clip(err.Error()))
	}
	return source
}

// expiry returns when a CA that is created now expires.
func (n *node) expiry(lifetime time.Duration) time.Time {
	return n.now().Add(cmp.Or(lifetime, constants.CACertificateValidityPeriod)).Truncate(time.Second)
}

func (c newCA) expiresSoon(now time.Time) bool { return c.cert().NotAfter.Sub(now) < minRemaining }

// checkRemaining refuses the next stage if a new CA could expire before the rotation ends. It allows the stage if the
// old CA expires even sooner, or if any old CA has already expired, because continuing is then still the best choice.
func (r *rotation) checkRemaining(now time.Time) error {
	for _, ca := range r.CAs {
		if ca.New.expiresSoon(now) && ca.Old.cert().NotAfter.After(ca.New.cert().NotAfter) && !r.expired(now, names...) {
			return fmt.Errorf("the new %s expires on %s, but a rotation needs it to be valid for %d more days; the old CA is valid until %s",
				ca.New.Name, pki.Moment(ca.New.cert().NotAfter), minRemaining/day, pki.Moment(ca.Old.cert().NotAfter))
		}
	}
	return nil
}

// newCAExpired reports whether the new cluster CA or the new etcd CA has expired. The cluster cannot run on an expired
// one.
func (r *rotation) newCAExpired(now time.Time) bool {
	return slices.ContainsFunc(r.CAs, func(ca succession) bool { return ca.New.Name != pki.FrontProxyCA && now.After(ca.New.cert().NotAfter) })
}
