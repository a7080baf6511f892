package metrics

import (
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// Cluster writes the view of a whole cluster in the text exposition format, since a node that is off exports nothing itself.
// What is not known is left out.
func Cluster(out io.Writer, status api.ClusterStatus) error {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "kubeadm_finalize_cluster_" + name, Help: help}, labels)
		registry.MustRegister(vector)
		return vector
	}
	timestamp := func(vector *prometheus.GaugeVec, t time.Time, labels ...string) {
		if !t.IsZero() {
			vector.WithLabelValues(labels...).Set(float64(t.Unix()))
		}
	}
	timestamp(gauge("last_check_timestamp_seconds", "When the cluster was read."), status.Time)
	findings := gauge("finding", "1 for each kind of finding about the cluster as a whole.", "code", "severity")
	for _, found := range status.Findings {
		findings.WithLabelValues(string(found.Code), string(found.Severity)).Set(1)
	}

	var (
		state    = gauge("node_state", "1 for the state that the node is in.", nodeLabel, "state")
		silent   = gauge("node_silent", "Whether the kubelet has stopped reporting, as on a node that is off.", nodeLabel)
		expires  = gauge("node_certificate_expiration_timestamp_seconds", "When the kubelet's client certificate expires.", nodeLabel)
		returns  = gauge("node_returns_until_timestamp_seconds", "Until when the node's recovery token lets it come back by itself.", nodeLabel)
		deadline = gauge("node_deadline_timestamp_seconds", "When a node that is off must be switched on, with or without a recovery token.", nodeLabel)
		reported = gauge("node_last_report_timestamp_seconds", "When the node's agent last reported.", nodeLabel)
	)
	for _, node := range status.Nodes {
		name := api.Line(node.Name)
		state.WithLabelValues(name, string(node.State)).Set(1)
		if isSilent := silent.WithLabelValues(name); node.Silent {
			isSilent.Set(1)
		}
		timestamp(expires, node.Expires, name)
		timestamp(returns, node.ReturnsUntil, name)
		timestamp(deadline, node.Deadline(), name)
		timestamp(reported, node.Reported, name)
	}
	return writeText(out, registry)
}
