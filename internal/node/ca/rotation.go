package ca

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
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

	AfterLeak bool `json:"afterLeak,omitempty"`
	// LeftBehind are the workers that no check waits for.
	LeftBehind []string `json:"leftBehind,omitempty"`
	// OldKeys are the hashes of this node's keys that an old CA has certified. No new CA may certify one of them.
	OldKeys []string `json:"oldKeys,omitempty"`
	// StaleTokenRequests is what the API servers had counted when the rotation began. A restart resets their count.
	StaleTokenRequests int `json:"staleTokenRequests,omitempty"`
	// Rebuilt means that the rotation's file was lost, so that a CA that does not sign may lack its key. See rebuild.
	Rebuilt bool `json:"rebuilt,omitempty"`

	// silence is why the cluster could not be asked when the rotation was rebuilt. It may then lack sa.key.
	silence error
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
		damaged := func(c newCA) bool { return len(c.Certificate) == 0 || !c.hasKey() && (!r.Rebuilt || c.Key != "") }
		lacksEndorsement := ca.New.Name == pki.ClusterCA && r.stage().trusts != oldCA && len(ca.New.Endorsement) != 1 && !r.Rebuilt
		return damaged(ca.Old) || damaged(ca.New) || lacksEndorsement || !slices.Contains(rotatable, ca.New.Name)
	}
	// The decoder's error is not shown, because it could quote a key.
	if json.Unmarshal(hostfs.Text(content), &r) != nil || len(r.CAs) == 0 || r.Done && r.stage().ends || slices.ContainsFunc(r.CAs, broken) {
		return nil, remedy.With(fmt.Errorf("%s is damaged", n.rotationPath()), "copy that file from another control-plane node\nif there is none, move the file away; then, to see the next step:  kubeadm-finalize ca status")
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

// undoes reports whether a move to this stage takes back a forward move that the node has not completed.
func (r *rotation) undoes(to api.Stage) bool { return !r.Done && r.From < r.Stage && to < r.Stage }

// keys returns the names of what the rotation replaces.
func (r *rotation) keys() (names []string) {
	for _, ca := range r.CAs {
		names = append(names, ca.New.Name)
	}
	return names
}

// endorse cross-signs the new CAs with the old ones. Each node creates its own endorsements, and no earlier than they
// are needed, so that a rotation which is canceled early leaves nothing that anyone would trust. Workers need that of
// the cluster CA from the stage "trust" on. etcd's clients need that of etcd's CA once the new one signs.
func (r *rotation) endorse() error {
	r.CAs = slices.Clone(r.CAs)
	for name, needed := range map[string]bool{pki.ClusterCA: r.stage().trusts != oldCA, pki.EtcdCA: r.stage().signs != oldCA} {
		ca := r.of(name)
		if ca == nil || !needed || ca.New.Endorsement != nil || ca.Old.Key == "" {
			continue
		}
		old, err := ca.Old.pair()
		if err != nil {
			return err
		}
		// This CA cannot cross-sign. The start has refused such a cluster CA, and the rotation works without etcd's endorsement.
		if old.Leaf().MaxPathLenZero || name == pki.EtcdCA && !old.NotAfter().After(ca.New.cert().NotBefore) {
			continue
		}
		endorsement, err := pki.Endorse(old, ca.New.cert())
		if err != nil {
			return remedy.With(err, "check this machine's clock, or cancel the rotation:  "+moveCommand(r.From, api.StageNone))
		}
		ca.New.Endorsement = pki.Bundle{endorsement}
	}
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

// abandonment returns a statement that one of the two keys of the cluster CA must never be trusted again, signed by the
// other. It returns nil if none is needed.
func (r *rotation) abandonment() (*api.Abandonment, error) {
	ca := r.of(pki.ClusterCA)
	if ca == nil || !r.mustAnnounceAbandonment() && !r.distrustsOld() {
		return nil, nil
	}
	signer, key := ca.Old, r.Rotation
	if r.distrustsOld() {
		signer, key = ca.New, pki.KeyHash(ca.Old.cert())
	}
	signature, err := signer.sign(pki.Abandons(key))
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
		if r.stage().signs == nextCA {
			t.oldKeys = r.OldKeys
		}
		if t.signer, err = signer.pair(); err != nil {
			return nil, err
		}
		if t.name == pki.ClusterCA {
			t.signingFile, t.rotating = n.file(t.name).Path, !r.stage().ends
			if len(t.trusted) > 1 {
				t.signingFile = n.keyFile(t.name)
			}
		}
		targets = append(targets, t)
	}
	return targets, nil
}
