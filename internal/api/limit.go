package api

import (
	"fmt"
	"time"
)

// Limit is an expiry that nothing will prevent unless a person acts.
type Limit struct {
	Time  time.Time  `json:"time"`
	Cause LimitCause `json:"cause"`
	// Certificate is its name in the metrics, such as "apiserver". File is where it is on the node.
	Certificate string `json:"certificate"`
	File        string `json:"file,omitempty"`
}

// LimitCause says why a certificate will not be renewed.
type LimitCause string

// The causes.
const (
	LimitCA          LimitCause = "ca"          // only a person extends a CA
	LimitExternal    LimitCause = "external"    // the key of its CA is not on the node
	LimitUnprotected LimitCause = "unprotected" // the timer does not renew it
	LimitFault       LimitCause = "fault"       // the node has a problem, so renewal cannot be relied on
	LimitRestart     LimitCause = "restart"     // the renewal's restart will load settings that have never been tried
	LimitCSR         LimitCause = "csr"         // the cluster does not approve or sign the kubelet's request
	LimitOff         LimitCause = "off"         // the node is off
)

// The names of the kubelet's certificates in a Limit.
const (
	KubeletClient  = "kubelet-client"
	KubeletServing = "kubelet-serving"
)

// Earlier returns the limit that comes first. A limit without a time is ignored.
func (l Limit) Earlier(other Limit) Limit {
	if l.Time.IsZero() || !other.Time.IsZero() && other.Time.Before(l.Time) {
		return other
	}
	return l
}

// Event says what happens at the limit's time, in words that can follow "when".
func (l Limit) Event() string {
	switch l.Cause {
	case LimitCA:
		return fmt.Sprintf("the CA %q expires", l.Certificate)
	case LimitRestart:
		return fmt.Sprintf("the renewal of the certificate %q forces a restart with untested settings", l.Certificate)
	case LimitOff:
		return "a node that is off can no longer rejoin by itself"
	}
	return fmt.Sprintf("the certificate %q expires", l.Certificate)
}

// Remedy is the next step. It comes from here and not from the report, because a node must not be able to suggest
// commands to an administrator.
func (l Limit) Remedy() string {
	switch l.Cause {
	case LimitCA:
		return ExtendCA
	case LimitExternal:
		return "have the certificate's issuer renew it, and replace the file"
	case LimitUnprotected:
		return "on the node:  kubeadm-finalize install --renew-control-plane"
	case LimitRestart:
		return "restart the process whose settings have changed, at a time when you can watch it; to see which one, " + AskTheNode
	case LimitCSR:
		return "correct the finding about CSRs that this command shows:  kubeadm-finalize cluster status"
	case LimitOff:
		return "switch the node on before that date"
	}
	return "to see what may prevent the renewal, " + AskTheNode
}
