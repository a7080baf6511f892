// Package metrics presents one check of a node to monitoring systems: Prometheus, Nagios and node-problem-detector.
package metrics

import (
	"errors"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Reading is the outcome of one check. It holds no key. What cannot be determined is nil.
type Reading struct {
	Node     string
	Time     time.Time
	Findings []api.Finding // most urgent first

	Rotation    *bool
	NextStartOK *bool
	InUse       *Validity
	// NextStart is the first to expire of the certificates that a restart depends on.
	NextStart *Validity
	// Others are all other certificates on the node, by name.
	Others map[string]Validity
	// Protection is filled in by "status". The agent leaves it nil, since its pod cannot see the units.
	Protection *api.Protection

	unobservable bool
}

// Validity is the validity period of a certificate.
type Validity struct{ NotBefore, NotAfter time.Time }

// NewReading sums up a survey, which gave either facts or an error.
func NewReading(facts *diagnosis.Facts, err error, now time.Time) Reading {
	if found, ok := errors.AsType[*diagnosis.FindingError](err); ok {
		return Reading{Node: found.Node, Time: now, Findings: []api.Finding{found.Finding}}
	}
	if err != nil {
		return Reading{Time: now, Findings: []api.Finding{diagnosis.Unobservable(err)}, unobservable: true}
	}
	reading := Reading{Node: facts.Name, Time: now, Findings: facts.Findings()}
	if facts.Node == nil && facts.EtcdHost == nil {
		return reading
	}
	reading.Others = map[string]Validity{}
	for _, found := range facts.OtherCertificates() {
		if cert := found.Cert(); cert != nil {
			reading.Others[found.Name] = Validity{cert.NotBefore, cert.NotAfter}
		}
	}
	if facts.Node == nil {
		return reading
	}
	startsOK := facts.StartFault() == nil
	reading.Rotation = new(facts.Kubelet.Rotation)
	if !startsOK || facts.Kubelet.Unchecked == nil {
		reading.NextStartOK = &startsOK
	}
	if inUse := facts.InUse(); inUse != nil {
		reading.InUse = validity(inUse.Pair)
	}
	if presented := facts.NextStart().Credential; presented != nil {
		reading.NextStart = validity(presented.Pair)
	}
	// The kubelet presents kubelet-client-current.pem, but it exits at startup if the certificate in its kubeconfig has
	// expired and it cannot bootstrap. So the next start depends on whichever of the two expires first.
	own := facts.Node.Kubeconfig.Credential.Pair
	if own == nil || startsOK && own.ExpiredAt(facts.Now) {
		return reading
	}
	if reading.NextStart == nil || own.NotAfter().Before(reading.NextStart.NotAfter) {
		reading.NextStart = validity(own)
	}
	return reading
}

func validity(pair *pki.Pair) *Validity { return &Validity{pair.NotBefore(), pair.NotAfter()} }

// Report returns the part of the reading that goes on the Node.
func (r Reading) Report() api.NodeReport {
	report := api.NodeReport{Rotation: r.Rotation, Certificates: map[string]time.Time{}}
	if r.InUse != nil {
		report.NotBefore, report.Expires = r.InUse.NotBefore, r.InUse.NotAfter
	}
	if r.NextStart != nil {
		report.NextStartExpires = r.NextStart.NotAfter
	}
	for name, other := range r.Others {
		report.Certificates[name] = other.NotAfter
	}
	for _, found := range r.Findings {
		report.Findings = append(report.Findings, api.ReportedFinding{Code: found.Code, Severity: found.Severity, Message: found.Message})
	}
	return report
}
