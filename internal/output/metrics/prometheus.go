package metrics

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const nodeLabel = "node"

// gauges is the content of one scrape. Dashboards and alerts rely on the names and labels.
type gauges struct {
	*prometheus.Registry
	prefix string
	byName map[string]*prometheus.GaugeVec
}

func newGauges(prefix string) gauges {
	return gauges{prometheus.NewRegistry(), "kubeadm_finalize_" + prefix, map[string]*prometheus.GaugeVec{}}
}

// set exports one series. Setting a series again replaces it, because a duplicate series would make the whole scrape
// invalid.
func (g gauges) set(name, help string, value float64, labels prometheus.Labels) {
	if g.byName[name] == nil {
		g.byName[name] = prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: g.prefix + name, Help: help}, slices.Sorted(maps.Keys(labels)))
		g.MustRegister(g.byName[name])
	}
	g.byName[name].With(labels).Set(value)
}

// timestamp exports a time, unless it is unknown.
func (g gauges) timestamp(name, help string, t time.Time, labels prometheus.Labels) {
	if !t.IsZero() {
		g.set(name+"_timestamp_seconds", help, float64(t.Unix()), labels)
	}
}

// flag exports a Boolean. An unknown value is left out, and is never shown as 0.
func (g gauges) flag(name, help string, value *bool, labels prometheus.Labels) {
	if value != nil {
		g.set(name, help, map[bool]float64{true: 1}[*value], labels)
	}
}

// Gather implements prometheus.Gatherer. It exports no metrics about this process.
func (r Reading) Gather() ([]*dto.MetricFamily, error) {
	// The node's name comes from its files. Line also makes it valid UTF-8, as a label must be.
	g, name := newGauges(""), api.Line(r.Node)
	node := prometheus.Labels{nodeLabel: name}
	for credential, life := range map[string]*Validity{"in_use": r.InUse, "next_start": r.NextStart} {
		if labels := (prometheus.Labels{nodeLabel: name, "credential": credential}); life != nil {
			g.timestamp("certificate_expiration", "When the kubelet's client certificate expires.", life.NotAfter, labels)
			g.timestamp("certificate_not_before", "When the kubelet's client certificate became valid.", life.NotBefore, labels)
		}
	}
	// Other certificates get separate metric names, because alerts on the two metrics above assume that every series is
	// the kubelet's.
	for certificate, life := range r.Others {
		labels := prometheus.Labels{nodeLabel: name, "certificate": certificate}
		g.timestamp("other_certificate_expiration", "When another certificate on the node expires.", life.NotAfter, labels)
		g.timestamp("other_certificate_not_before", "When another certificate on the node became valid.", life.NotBefore, labels)
	}
	var seen []api.Code
	for _, found := range r.Findings {
		if !slices.Contains(seen, found.Code) { // the first of each code is the worst
			seen = append(seen, found.Code)
			g.set("finding", "1 for each kind of finding that the node has.", 1, prometheus.Labels{nodeLabel: name, "code": string(found.Code), "severity": string(found.Severity)})
		}
	}
	if verdict := api.VerdictOf(r.Findings); verdict != api.VerdictNotChecked {
		g.flag("healthy", "Whether the node was seen working, with no finding that needs action. Absent if it could not be checked.", new(verdict == api.VerdictHealthy), node)
	}
	if r.Protection != nil {
		g.flag("protected", "Whether the timer and the pre-start hook renew the node's certificates.", &r.Protection.Protected, node)
	}
	g.timestamp("last_check", "When the node was checked.", r.Time, node)
	g.flag("next_start_ok", "Whether the kubelet would get back into the cluster after a restart.", r.NextStartOK, node)
	g.flag("rotation_enabled", "Whether the kubelet rotates its client certificate.", r.Rotation, node)
	return g.Gather()
}

// Prometheus writes the reading in the text exposition format.
func (r Reading) Prometheus(out io.Writer) error { return writeText(out, r) }

func writeText(out io.Writer, gatherer prometheus.Gatherer) error {
	families, err := gatherer.Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(out, family); err != nil {
			return err
		}
	}
	return nil
}

// WriteTextfile atomically replaces a file for node_exporter's textfile collector. prometheus.WriteToTextfile is not
// used, because it does not sync the file before renaming it, or keep the old file's mode.
func (r Reading) WriteTextfile(root hostfs.Root, path string) error {
	var text bytes.Buffer
	if err := r.Prometheus(&text); err != nil {
		return err
	}
	host, err := root.HostEntryPath(path)
	if err == nil {
		err = replace(host, text.Bytes())
	}
	if err != nil {
		return remedy.With(fmt.Errorf("cannot write the metrics: %w", hostfs.PathError("replace", path, err)),
			"give --metrics-file a name that ends in .prom, in node_exporter's --collector.textfile.directory")
	}
	return nil
}

func replace(path string, content []byte) error {
	// The path may be /dev/null or /dev/stdout, which a rename by root would destroy.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return hostfs.ErrNotRegular
	}
	// node_exporter runs as another user, so the file must be readable regardless of the umask.
	return renameio.WriteFile(path, content, 0o644, renameio.IgnoreUmask(), renameio.WithTempDir(filepath.Dir(path)))
}
