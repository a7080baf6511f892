package metrics

import (
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// Cluster writes the status of a whole cluster in the text exposition format. This covers nodes that are off, which
// export nothing themselves. Unknown values are left out.
func Cluster(out io.Writer, status api.ClusterStatus) error {
	g := newGauges("cluster_")
	g.timestamp("last_check", "When the cluster was read.", status.Time, nil)
	g.flag("safe_until_known", "Whether every node has a recent and complete report, without which the next metric is left out.", new(status.SafeUntil != nil), nil)
	g.timestamp("safe_until", "The first expiry in the cluster that nothing will renew by itself.", ptr.Deref(status.SafeUntil, time.Time{}), nil)
	for _, found := range status.Findings {
		g.set("finding", "1 for each kind of finding about the cluster as a whole.", 1, prometheus.Labels{"code": string(found.Code), "severity": string(found.Severity)})
	}
	for _, node := range status.Nodes {
		labels := prometheus.Labels{nodeLabel: api.Line(node.Name)}
		g.set("node_state", "1 for the node's current state, which the label names.", 1, prometheus.Labels{nodeLabel: api.Line(node.Name), "state": string(node.State)})
		g.flag("node_silent", "Whether the kubelet has stopped reporting, as on a node that is off.", &node.Silent, labels)
		g.flag("node_protected", "Whether the node's timer has recently reported that it renews the node's certificates.", &node.Protected, labels)
		g.timestamp("node_certificate_expiration", "When the kubelet's client certificate expires.", node.Expires, labels)
		g.timestamp("node_returns_until", "The time until which the node's recovery token lets it rejoin by itself.", node.ReturnsUntil, labels)
		g.timestamp("node_deadline", "The latest time at which a node that is off can start and still rejoin by itself, with or without a recovery token.", node.Deadline(), labels)
		g.timestamp("node_last_report", "When the node's timer or agent last reported.", node.Reported, labels)
	}
	return writeText(out, g)
}
