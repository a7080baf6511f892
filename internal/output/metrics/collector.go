package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const nodeLabel = "node"

// Dashboards and alerts rely on these names and labels.
var (
	expirationDesc = describe("certificate_expiration_timestamp_seconds", "When the kubelet's client certificate expires.", "credential")
	notBeforeDesc  = describe("certificate_not_before_timestamp_seconds", "When the kubelet's client certificate began.", "credential")
	// These have names of their own, since alerts on the two above take every series for the kubelet's.
	otherExpirationDesc = describe("other_certificate_expiration_timestamp_seconds", "When another certificate on the node expires.", "certificate")
	otherNotBeforeDesc  = describe("other_certificate_not_before_timestamp_seconds", "When another certificate on the node began.", "certificate")

	findingDesc     = describe("finding", "1 for each kind of finding that the node has.", "code", "severity")
	healthyDesc     = describe("healthy", "Whether the node was seen working, with no finding that needs action. Absent if it could not be checked.")
	lastCheckDesc   = describe("last_check_timestamp_seconds", "When the node was checked.")
	nextStartOKDesc = describe("next_start_ok", "Whether the kubelet would get back into the cluster after a restart.")
	protectedDesc   = describe("protected", "Whether the timer and the pre-start hook renew the node's certificates.")
	rotationDesc    = describe("rotation_enabled", "Whether the kubelet rotates its client certificate.")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("kubeadm_finalize_"+name, help, append(labels, nodeLabel), nil)
}

// collector exports the reading that it returns, which may be another at each scrape.
type collector func() Reading

// Describe implements prometheus.Collector.
func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		expirationDesc, notBeforeDesc, otherExpirationDesc, otherNotBeforeDesc,
		findingDesc, healthyDesc, lastCheckDesc, nextStartOKDesc, protectedDesc, rotationDesc,
	} {
		out <- desc
	}
}

// Collect implements prometheus.Collector. What cannot be determined is left out, and never shown as 0.
func (c collector) Collect(out chan<- prometheus.Metric) {
	r := c()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		// The node's name comes from its files. Line also makes it valid UTF-8, as a label must be.
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append(labels, api.Line(r.Node))...)
	}
	timestamp := func(desc *prometheus.Desc, t time.Time, labels ...string) { gauge(desc, float64(t.Unix()), labels...) }
	flag := func(desc *prometheus.Desc, value *bool) {
		switch {
		case value == nil:
		case *value:
			gauge(desc, 1)
		default:
			gauge(desc, 0)
		}
	}

	for credential, life := range map[string]*Validity{"in_use": r.InUse, "next_start": r.NextStart} {
		if life != nil {
			timestamp(expirationDesc, life.NotAfter, credential)
			timestamp(notBeforeDesc, life.NotBefore, credential)
		}
	}
	for name, life := range r.Others {
		timestamp(otherExpirationDesc, life.NotAfter, name)
		timestamp(otherNotBeforeDesc, life.NotBefore, name)
	}
	seen := map[api.Code]bool{} // a repeated series would void the whole scrape
	for _, found := range r.Findings {
		if !seen[found.Code] {
			seen[found.Code] = true
			gauge(findingDesc, 1, string(found.Code), string(found.Severity))
		}
	}
	if verdict := api.VerdictOf(r.Findings); verdict != api.VerdictNotChecked {
		flag(healthyDesc, new(verdict == api.VerdictHealthy))
	}
	timestamp(lastCheckDesc, r.Time)
	flag(nextStartOKDesc, r.NextStartOK)
	if r.Protection != nil {
		flag(protectedDesc, &r.Protection.Protected)
	}
	flag(rotationDesc, r.Rotation)
}
