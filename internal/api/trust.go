package api

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	// AnnouncementKey is the key of the Announcement in kube-public/cluster-info. The bootstrap signer does not touch
	// it.
	AnnouncementKey = "kubeadm-finalize-ca"
	// TrustAnnotation holds a Node's TrustReport.
	TrustAnnotation = Domain + "/trust"

	// maxAnnounced bounds the signatures that a worker checks. It allows for 64 rotations.
	maxAnnounced = 64
)

// Stage is how far a CA rotation has progressed on one control-plane node.
type Stage int

// The stages, in order.
const (
	StageNone    Stage = iota
	StagePrepare       // the controller manager can sign under a bundle
	StageTrust         // both CAs are trusted, and the old CA signs
	StageSwitch        // the new CA signs
	StageReissue       // workers replace their certificates
	StageRetire        // the control plane no longer trusts the old CA
	StageFinish        // workers no longer trust the old CA, and its key is deleted
)

var stageNames = []string{"none", "prepare", "trust", "switch", "reissue", "retire", "finish"}

func (s Stage) String() string { return stageNames[s] }

// MarshalText implements encoding.TextMarshaler.
func (s Stage) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Stage) UnmarshalText(text []byte) error {
	at := slices.Index(stageNames, string(text))
	if at < 0 {
		return fmt.Errorf("there is no stage %q", Clip(string(text)))
	}
	*s = Stage(at)
	return nil
}

// Position is a control-plane node's progress in a rotation.
type Position struct {
	// Rotation identifies the rotation by the key hash of its first new CA.
	Rotation string `json:"rotation"`
	Stage    Stage  `json:"stage"`
	// Done is true once the stage is proven. Until then, the node may be anywhere between the previous stage and this
	// one.
	Done bool `json:"done"`
}

// UnderWay reports whether the node has begun a rotation, and has neither finished nor left it.
func (p Position) UnderWay() bool {
	return p.Rotation != "" && (!p.Done || p.Stage != StageNone && p.Stage != StageFinish)
}

// Announcement is the list of CAs in cluster-info, which tells workers about a change of the cluster's CA. Anyone who
// can edit cluster-info can write it, so a worker trusts nothing new in it without a signature: see pki.Follow.
type Announcement struct {
	// CAs are the CAs to trust. The first is the CA that signs.
	CAs pki.Bundle `json:"cas"`
	// Endorsements are the cross-signed certificates of every rotation so far: each has a new CA's key, signed by the
	// old CA.
	Endorsements pki.Bundle `json:"endorsements,omitempty"`
	// Retired are the key hashes of CAs to drop.
	Retired []string `json:"retired,omitempty"`
	// Abandoned are the new keys of rotations that were taken back. The cross-signed certificate for such a key is
	// public and cannot be revoked, so workers record these keys and never trust them again.
	Abandoned []Abandonment `json:"abandoned,omitempty"`
	// Reissue asks each worker to get a certificate from the first CA, if its current certificate is from another
	// listed CA.
	Reissue bool  `json:"reissue,omitempty"`
	Stage   Stage `json:"stage,omitempty"`
	// Serial goes up when the workers must report again, although nothing else has changed.
	Serial int `json:"serial,omitempty"`
	// Since is when every namespace was seen to have the newest CA certificate. A pod that started earlier may not
	// trust that certificate.
	Since time.Time `json:"since,omitzero"`
	// Superseded holds the expiry of each CA certificate that has been replaced. A pod that started before Since may
	// lose the API server at any of these times.
	Superseded []time.Time `json:"superseded,omitempty"`
	// Tokens is set once every API server signs with another sa.key.
	Tokens *TokenChange `json:"tokens,omitempty"`
	// AfterLeak marks a rotation that also ends all bootstrap and recovery tokens.
	AfterLeak bool `json:"afterLeak,omitempty"`
}

// TokenChange tells the nodes that the tokens of their pods must be replaced.
type TokenChange struct {
	// Replaced is the ID of the key that no longer signs.
	Replaced string `json:"replaced"`
	// Since is when the last API server stopped signing with it. A kubelet that started later has no such token.
	Since time.Time `json:"since"`
}

// UnderWay reports whether a rotation has begun and not ended. The receiver may be nil.
func (a *Announcement) UnderWay() bool {
	return a != nil && a.Stage != StageNone && a.Stage != StageFinish
}

// PausesRecovery reports whether no recovery token may be created now. Whoever has the leaked keys could read it.
func (a *Announcement) PausesRecovery() bool {
	return a.UnderWay() && a.AfterLeak && a.Stage < StageRetire
}

// ForServers returns the CAs with which a worker should verify the API server. After a leak, CAs also lists a retired CA
// for a while, so that workers recognize its certificates and replace them.
func (a *Announcement) ForServers() pki.Bundle { return a.CAs.Without(a.Retired...) }

// ForClients returns the CAs whose clients a kubelet should accept. From the stage "retire" on, that is only the signer.
func (a *Announcement) ForClients() pki.Bundle {
	if a.Stage == StageRetire {
		return a.CAs[:1]
	}
	return a.ForServers()
}

// Clone returns a copy that can be edited.
func (a Announcement) Clone() *Announcement {
	a.CAs, a.Endorsements, a.Retired = slices.Clone(a.CAs), slices.Clone(a.Endorsements), slices.Clone(a.Retired)
	a.Abandoned, a.Superseded = slices.Clone(a.Abandoned), slices.Clone(a.Superseded)
	return &a
}

// OldPodsExpiry returns the first time after from at which a pod that started before Since may lose the API server. It
// returns zero if there is none.
func (a *Announcement) OldPodsExpiry(from time.Time) (first time.Time) {
	ends := slices.Clone(a.Superseded)
	for _, endorsement := range a.Endorsements {
		ends = append(ends, endorsement.NotAfter)
	}
	for _, end := range ends {
		if end.After(from) && (first.IsZero() || end.Before(first)) {
			first = end
		}
	}
	return first
}

// Replaces reports whether certificates from the CA with this common name should now be replaced, because another CA
// of the cluster signs. That is false for a separate signer. The receiver may be nil.
func (a *Announcement) Replaces(issuer string) bool {
	if a == nil || !a.Reissue && len(a.CAs) > 1 {
		return false
	}
	signer := a.CAs[0].Subject.CommonName
	return issuer != "" && issuer != signer && pki.OfSameLineage(issuer, signer)
}

// Abandonment names a key that must never be trusted as a CA. It is signed by the CA that stayed in use: see
// pki.Abandons.
type Abandonment struct {
	KeyHash   string `json:"keyHash"`
	Signature []byte `json:"signature"`
}

// Abandons reports whether the announcement lists the key as abandoned. It checks no signature. The receiver may be
// nil.
func (a *Announcement) Abandons(keyHash string) bool {
	return a != nil && slices.ContainsFunc(a.Abandoned, func(entry Abandonment) bool { return entry.KeyHash == keyHash })
}

// AbandonedFor returns the abandoned keys that a node with the held CAs must accept as abandoned. An entry counts only
// if it is signed by a CA that the node trusts.
func (a *Announcement) AbandonedFor(held pki.Bundle) (keys []string) {
	trusted := pki.Follow(held, a.CAs, a.Endorsements)
	for _, entry := range a.Abandoned {
		signed := func(ca *x509.Certificate) bool { return pki.Abandons(entry.KeyHash).SignedBy(ca, entry.Signature) }
		if slices.ContainsFunc(trusted, signed) {
			keys = append(keys, entry.KeyHash)
		}
	}
	return keys
}

// Without returns the announcement as a node with the held CAs must read it, given that these keys are abandoned. The
// keys count as retired, and every certificate that cross-signs them or that they have cross-signed is dropped.
func (a Announcement) Without(abandoned []string, held pki.Bundle) *Announcement {
	a.Retired = slices.Concat(a.Retired, abandoned)
	a.Reissue = a.Reissue && !slices.Contains(abandoned, pki.KeyHash(a.CAs[0]))
	a.Endorsements = a.Endorsements.Without(abandoned...)
	for _, ca := range held {
		if slices.Contains(abandoned, pki.KeyHash(ca)) {
			a.Endorsements = slices.DeleteFunc(a.Endorsements, func(endorsement *x509.Certificate) bool { return pki.Endorses(endorsement, ca, endorsement) })
		}
	}
	return &a
}

// AnnouncementIn reads the announcement from the data of cluster-info. It returns nil if there is none.
func AnnouncementIn(data map[string]string) (*Announcement, error) {
	text, found := data[AnnouncementKey]
	if !found {
		return nil, nil
	}
	return ParseAnnouncement([]byte(text), "the key "+AnnouncementKey+" of kube-public/cluster-info")
}

// ParseAnnouncement reads an announcement. place says where the text is from, for the error.
func ParseAnnouncement(text []byte, place string) (*Announcement, error) {
	var read Announcement
	err := json.Unmarshal(text, &read)
	if err == nil && (len(read.CAs) == 0 || max(len(read.CAs), len(read.Endorsements), len(read.Retired), len(read.Abandoned)) > maxAnnounced) {
		err = fmt.Errorf("it must list between 1 and %d CAs", maxAnnounced)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %s", place, Clip(err.Error()))
	}
	return &read, nil
}

// HeldCA identifies a CA certificate without including it.
type HeldCA struct {
	KeyHash string    `json:"keyHash"`
	Expires time.Time `json:"expires"`
}

// Held returns a HeldCA for each certificate.
func Held(cas pki.Bundle) (held []HeldCA) {
	for _, ca := range cas {
		held = append(held, HeldCA{pki.KeyHash(ca), ca.NotAfter.UTC()})
	}
	return held
}

// OtherCAs returns the value of TrustReport.OtherCAs for these certificates.
func OtherCAs(cas pki.Bundle) (names []string) {
	const most = 5 // it keeps the report small
	for _, ca := range cas {
		if name := Clip(ca.Subject.CommonName); !slices.Contains(names, name) && len(names) < most {
			names = append(names, name)
		}
	}
	return names
}

// TrustReport is what a node says about the CAs that its running programs hold.
type TrustReport struct {
	// CAs are the cluster's CAs, and on a control-plane node also the CAs of etcd and the front proxy.
	CAs []HeldCA `json:"cas"`
	// Issuer is the key hash of the CA that has signed the kubelet's certificate.
	Issuer string `json:"issuer,omitempty"`
	// ServingIssuer is the common name of the CA that has signed a worker's serving certificate. It is set only under
	// serverTLSBootstrap.
	ServingIssuer string `json:"servingIssuer,omitempty"`
	// Serial is the serial number of the last announcement that the worker has read.
	Serial int `json:"serial,omitempty"`
	// OtherCAs are the common names of the CAs that the node trusts although the cluster does not ask it to.
	OtherCAs []string `json:"otherCAs,omitempty"`
	// BootID is set by a worker. Its files may have been restored while it was off, so a report ends with the boot.
	BootID string `json:"bootID,omitempty"`
	// Tokens is set during a change of sa.key, once the kubelet has replaced the tokens of its pods.
	Tokens *TokenReport `json:"tokens,omitempty"`

	// Only a control-plane node sets the remaining fields.
	Position Position `json:"position,omitzero"`
	Move     Move     `json:"move,omitzero"`
}

// HasReplaced reports whether the node's pods were seen to have new tokens after this change. The receiver may be nil.
func (r *TrustReport) HasReplaced(change *TokenChange) bool {
	return r != nil && r.Tokens != nil && r.Tokens.Replaced == change.Replaced && !r.Tokens.At.Before(change.Since)
}

// Move says how a control-plane node has reached its position.
type Move struct {
	// Number is higher than that of every earlier move in the cluster, so the highest shows where the rotation is going.
	Number int       `json:"number"`
	Back   bool      `json:"back,omitempty"`
	At     time.Time `json:"at"`
	// Keys names what the rotation replaces, as --ca does.
	Keys      []string `json:"keys"`
	AfterLeak bool     `json:"afterLeak,omitempty"`
}

// TokenReport says what is left on a node of the tokens that a replaced sa.key has signed.
type TokenReport struct {
	// Replaced is TokenChange.Replaced.
	Replaced string `json:"replaced"`
	// At is when the pods were first seen to have their new tokens.
	At time.Time `json:"at"`
	// Files are some of the files that still hold such a token, and that the kubelet will not update.
	Files []string `json:"files,omitempty"`
}

// TrustReportIn reads a Node's annotations. A report that is damaged counts as none, and the node writes it again.
func TrustReportIn(annotations map[string]string) *TrustReport {
	var read TrustReport
	if json.Unmarshal([]byte(annotations[TrustAnnotation]), &read) != nil {
		return nil
	}
	return &read
}

// Holds reports whether the node has this certificate, or a later one with its key. The report may be nil.
func (r *TrustReport) Holds(ca *x509.Certificate) bool {
	return r != nil && slices.ContainsFunc(r.CAs, func(held HeldCA) bool { return held.KeyHash == pki.KeyHash(ca) && !held.Expires.Before(ca.NotAfter) })
}

// Equal reports whether other, which may be nil, says the same.
func (r *TrustReport) Equal(other *TrustReport) bool {
	ours, err := json.Marshal(r)
	theirs, otherErr := json.Marshal(other)
	return err == nil && otherErr == nil && bytes.Equal(ours, theirs)
}

// CAStatus is the output of "ca status".
type CAStatus struct {
	Header
	NodeName string `json:"nodeName"`
	// Stage is this node's stage. Unfinished is true if that stage is not proven yet.
	Stage      Stage       `json:"stage"`
	Unfinished bool        `json:"unfinished,omitempty"`
	CAs        []CA        `json:"cas"`
	Nodes      []NodeTrust `json:"nodes"`
	// OldPods are the pods, as NAMESPACE/NAME, that started before the newest CA certificate reached them.
	OldPods []string `json:"oldPods"`
	// OldCopies are the kubeconfigs in this node's home directories that lack the newest CA certificate.
	OldCopies []string `json:"oldCopies"`
	// OldBundles are the webhook configurations, APIServices and CRDs, as RESOURCE/NAME, with a caBundle that holds an
	// earlier CA certificate of the cluster and lacks the newest. They are not listed during a rotation.
	OldBundles []string `json:"oldBundles"`
	// Waiting lists what blocks the next stage. ToConfirm lists what the operator must confirm for that stage with
	// --confirm.
	Waiting   []string `json:"waiting"`
	ToConfirm []string `json:"toConfirm"`
	// Next is what to do, or "" if there is nothing.
	Next string `json:"next,omitempty"`
	// Error is why the cluster's state could not be read. If it is set, the other fields show only what is in this
	// node's files.
	Error *Failure `json:"error,omitempty"`
}

// CA is one certificate in one of a control plane's CA files.
type CA struct {
	Name        string    `json:"name"` // as for --ca
	Subject     string    `json:"subject"`
	Expires     time.Time `json:"expires"`
	Fingerprint string    `json:"fingerprint"` // SHA-256 of the certificate
	KeyHash     string    `json:"keyHash"`
	// Signs is true if this node signs with this CA's key.
	Signs bool `json:"signs"`
}

// NodeTrust says whether a Node has followed the CAs.
type NodeTrust struct {
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Ready        bool   `json:"ready"`
	Stage        Stage  `json:"stage,omitempty"`
	// Behind says what the node still lacks. It is empty if the node is up to date.
	Behind string `json:"behind,omitempty"`
	// OtherCAs are the common names of the CAs that it trusts besides the cluster's.
	OtherCAs []string `json:"otherCAs,omitempty"`
	// ReturnsUntil is when its recovery token expires. It is set only for a node that is off and can use that token.
	ReturnsUntil time.Time `json:"returnsUntil,omitzero"`
}
