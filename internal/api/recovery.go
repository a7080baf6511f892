package api

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// RecoveringGroup is the only group in which a recovery token may act as its node. It can ask for
// that node's client certificate, and for nothing else.
const RecoveringGroup = "kubeadm-finalize:recovering"

// TokenLost is what a worker holds when the token that it had taken is no longer on its disk.
const TokenLost = "none"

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

// Enrolment is what the cluster and a worker tell each other about its recovery token, in the
// annotations of its Node. The node can write all of it, so none of it may grant anything.
type Enrolment struct {
	// Offered is the ID of the node's newest token. The cluster writes it.
	Offered string
	// Held is the ID of the token on the worker's disk, or TokenLost.
	Held string
	// Until is when that token expires, in RFC 3339. It is empty unless the worker would use it unattended.
	Until string
	// OfferFailed is when the cluster first failed to create a token for the node, in RFC 3339. The next offer clears it.
	OfferFailed string
}

// EnrolmentIn reads a Node's annotations.
func EnrolmentIn(annotations map[string]string) Enrolment {
	return Enrolment{annotations[offeredAnnotation], annotations[heldAnnotation], annotations[untilAnnotation], annotations[failedAnnotation]}
}

// ReturnsUntil is how long the node says that it can come back by itself, or zero.
func (e Enrolment) ReturnsUntil() time.Time {
	until, err := time.Parse(time.RFC3339, e.Until)
	if err != nil || e.Held == "" || e.Held == TokenLost || until.UTC().Year() > 9999 {
		return time.Time{}
	}
	return until.UTC()
}

// PatchTo returns a merge patch that writes only what differs, so that neither side undoes what the
// other has just written. It fails on another Node of the same name.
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
	Changes []RecoveryChange `json:"changes"` // made, or with DryRun, due
	// Workers counts the selected ones, and Holding those of them that have taken a token.
	Workers int `json:"workers"`
	Holding int `json:"holding"`
	// Notes are what an administrator should know besides.
	Notes []string `json:"notes"`
	Error *Failure `json:"error,omitempty"`
}

// RecoveryChange is about one object, or about all those of one token. Then its kind is RecoveryToken, and its name the token's public ID.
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
