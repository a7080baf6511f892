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
	// Handover is the --out or --from file, which is deleted at the end.
	Handover string `json:"handover,omitempty"`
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
		return err != nil || !ca.New.hasKeyAndEndorsement() || !slices.Contains(names, ca.New.Name)
	}
	// The decoder's error could quote a key.
	if json.Unmarshal(content, &r) != nil || len(r.CAs) == 0 || slices.ContainsFunc(r.CAs, broken) {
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
	edit, err := replace(n.root, n.rotationPath(), append(content, '\n'), 0o600)
	edit.After.Mode, edit.NoBackup = 0o600, true
	return edit, err
}

// entering returns the rotation as it is once the node has begun a stage.
func (r rotation) entering(stage api.Stage) *rotation {
	r.From, r.Stage, r.Done = r.Stage, stage, false
	r.Furthest, r.Moves = max(r.Furthest, stage), r.Moves+1
	return &r
}

// over reports whether the stage is the last, in either direction.
func (r *rotation) over() bool { return r.Stage == api.StageNone || r.Stage == api.StageFinish }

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

// roles returns which of the two signs at a stage, and which does not.
func (s succession) roles(stage api.Stage) (signer, other newCA) {
	if stage < api.StageSwitch {
		return s.Old, s.New
	}
	return s.New, s.Old
}

// trusted returns the CAs that the control plane trusts at a stage. kubeadm signs with the first.
func (s succession) trusted(stage api.Stage) pki.Bundle {
	signer, other := s.roles(stage)
	if stage < api.StageTrust || stage > api.StageReissue {
		return signer.Certificate
	}
	return pki.Bundle{signer.cert(), other.cert()}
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
		case r.over():
			t.signingFile = n.file(t.name).Path
		default:
			t.signingFile = n.keyFile(t.name)
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// announced is what workers are told at the rotation's stage. They keep the old CA until the last,
// because nothing endorses it: they could not take it back.
func (r *rotation) announced(a *api.Announcement) {
	ca := r.of(pki.ClusterCA)
	oldKey, newKey := pki.KeyHash(ca.Old.cert()), pki.KeyHash(ca.New.cert())
	a.Stage, a.Reissue, a.CAs = r.Stage, r.Stage != api.StageSwitch, ca.trusted(r.Stage)
	a.Endorsements = a.Endorsements.Without(newKey)
	a.Retired = slices.DeleteFunc(a.Retired, func(key string) bool { return key == oldKey || key == newKey })
	switch {
	case r.Stage < api.StageTrust:
		a.Retired, a.Since = append(a.Retired, newKey), r.Since
		return
	case r.Stage == api.StageRetire:
		a.CAs = ca.trusted(api.StageReissue)
	case r.Stage == api.StageFinish:
		a.Retired = append(a.Retired, oldKey)
	}
	a.Endorsements = append(a.Endorsements, ca.New.Endorsement...)
}
