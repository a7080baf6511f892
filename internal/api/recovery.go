package api

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
)

// RecoveringGroup is the only group in which a recovery token may impersonate its node. The group can request that
// node's client certificate, and nothing else.
const RecoveringGroup = "kubeadm-finalize:recovering"

// The values of Enrolment.Held that are not IDs.
const (
	// TokenLost means that the worker's token is no longer on its disk, and that it wants another.
	TokenLost = "none"
	// TokenDeclined means that the worker wants no token, because kubeadm-finalize has been uninstalled.
	TokenDeclined = "declined"
)

// RecoveryRolePrefix and a token's ID name the roles and bindings of that token.
const RecoveryRolePrefix = "kubeadm-finalize:recovery:"

// OfferReader returns the user who may read the Secret of a token that is on offer. The node may impersonate this user.
// The node's present token cannot, because it is already impersonating the node, and impersonation does not nest.
func OfferReader(id string) string { return "kubeadm-finalize:offer:" + id }

const (
	offeredAnnotation = Domain + "/recovery-offered"
	heldAnnotation    = Domain + "/recovery-held"
	untilAnnotation   = Domain + "/recovery-until"
	failedAnnotation  = Domain + "/recovery-offer-failed"
)

// EnrolmentAnnotations returns the names of the annotations that hold an Enrolment.
func EnrolmentAnnotations() []string {
	return []string{offeredAnnotation, heldAnnotation, untilAnnotation, failedAnnotation}
}

// Enrolment is what the cluster and a worker tell each other about the worker's recovery token, in the annotations of
// its Node. The node can write every field, so no field may grant a permission.
type Enrolment struct {
	// Offered is the ID of the node's newest token. The cluster writes it.
	Offered string
	// Held is the ID of the token on the worker's disk, TokenLost or TokenDeclined.
	Held string
	// Until is when that token or the cluster's CA expires, in RFC 3339. It is empty unless the worker would use it unattended.
	Until string
	// OfferFailed is when the cluster first failed to create a token for the node, in RFC 3339. The next offer clears it.
	OfferFailed string
}

// EnrolmentIn reads a Node's annotations.
func EnrolmentIn(annotations map[string]string) Enrolment {
	return Enrolment{annotations[offeredAnnotation], annotations[heldAnnotation], annotations[untilAnnotation], annotations[failedAnnotation]}
}

// ReturnsUntil returns the time until which the node says that it can rejoin by itself, or zero.
func (e Enrolment) ReturnsUntil() time.Time {
	until, err := time.Parse(time.RFC3339, e.Until)
	if err != nil || !tokenutil.IsValidBootstrapTokenID(e.Held) || until.UTC().Year() > 9999 {
		return time.Time{}
	}
	return until.UTC()
}

// PatchTo returns a merge patch that writes only the fields that differ, so that the cluster and the worker do not
// overwrite each other's fields. The patch includes the UID, so it fails on a different Node of the same name.
func (e Enrolment) PatchTo(next Enrolment, node types.UID) ([]byte, error) {
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = node, map[string]*string{}
	set := func(key, old, value string) {
		switch value {
		case old:
		case "":
			patch.Metadata.Annotations[key] = nil
		default:
			patch.Metadata.Annotations[key] = &value
		}
	}
	set(offeredAnnotation, e.Offered, next.Offered)
	set(heldAnnotation, e.Held, next.Held)
	set(untilAnnotation, e.Until, next.Until)
	set(failedAnnotation, e.OfferFailed, next.OfferFailed)
	return json.Marshal(patch)
}

// ClusterRecovery is the output of the "cluster recovery" commands.
type ClusterRecovery struct {
	Header

	DryRun  bool             `json:"dryRun"`
	Changed bool             `json:"changed"`
	Changes []RecoveryChange `json:"changes"` // the changes made, or with DryRun, planned
	// Workers counts the selected workers, and Holding counts the selected workers that hold a token.
	Workers int `json:"workers"`
	Holding int `json:"holding"`
	// Notes are further information for the administrator.
	Notes []string `json:"notes"`
	Error *Failure `json:"error,omitempty"`
}

// RecoveryChange is a change to one object, or to all objects of one token. For a token, Kind is RecoveryToken and Name
// is the token's public ID.
type RecoveryChange struct {
	ObjectChange
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// RecoveryToken describes the token that a worker holds, without its secret.
type RecoveryToken struct {
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
}
