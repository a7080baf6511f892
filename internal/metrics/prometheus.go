package metrics

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/report"
)

// ContentType is that of what Prometheus writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Prometheus writes the reading in the text exposition format.
func (r Reading) Prometheus(out io.Writer) error {
	for _, family := range r.families() {
		if len(family.Metric) == 0 {
			continue
		}
		if _, err := expfmt.MetricFamilyToText(out, family); err != nil {
			return err
		}
	}
	return nil
}

// WriteTextfile replaces a file for node_exporter's textfile collector, which never sees it half written.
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
			"give --metrics-file a name that ends in .prom, in the folder that is node_exporter's --collector.textfile.directory")
	}
	return nil
}

func replace(path string, content []byte) error {
	// Such as /dev/null or /dev/stdout, which a rename by root would destroy.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return hostfs.ErrNotRegular
	}
	// node_exporter runs as another user, whatever our umask is.
	return renameio.WriteFile(path, content, 0o644, renameio.IgnoreUmask(), renameio.WithTempDir(filepath.Dir(path)))
}

func (r Reading) families() []*dto.MetricFamily {
	var families []*dto.MetricFamily
	gauge := func(name, help string) func(value float64, labels ...*dto.LabelPair) {
		family := &dto.MetricFamily{Name: new("kubeadm_finalize_" + name), Help: &help, Type: dto.MetricType_GAUGE.Enum()}
		families = append(families, family)
		return func(value float64, labels ...*dto.LabelPair) {
			family.Metric = append(family.Metric, &dto.Metric{Label: append(labels, label("node", r.Node)), Gauge: &dto.Gauge{Value: &value}})
		}
	}
	flag := func(name, help string, value *bool) {
		switch set := gauge(name, help); {
		case value == nil:
		case *value:
			set(1)
		default:
			set(0)
		}
	}

	expiration := gauge("certificate_expiration_timestamp_seconds", "When the kubelet's client certificate ends.")
	notBefore := gauge("certificate_not_before_timestamp_seconds", "When the kubelet's client certificate began.")
	certificate := func(credential string, life *Validity) {
		if life != nil {
			expiration(float64(life.NotAfter.Unix()), label("credential", credential))
			notBefore(float64(life.NotBefore.Unix()), label("credential", credential))
		}
	}
	certificate("in_use", r.InUse)
	certificate("next_start", r.NextStart)

	finding := gauge("finding", "1 for each kind of finding that the node has.")
	seen := map[diagnosis.Code]bool{} // a repeated series would void the whole scrape
	for _, found := range r.Findings {
		if !seen[found.Code] {
			seen[found.Code] = true
			finding(1, label("code", string(found.Code)), label("severity", string(found.Severity)))
		}
	}

	flag("healthy", "Whether no finding needs action.", new(diagnosis.Healthy(r.Findings)))
	gauge("last_check_timestamp_seconds", "When the node was checked.")(float64(r.Time.Unix()))
	flag("next_start_ok", "Whether the kubelet would get back into the cluster after a restart.", r.NextStartOK)
	flag("rotation_enabled", "Whether the kubelet rotates its client certificate.", r.Rotation)
	return families
}

func label(name, value string) *dto.LabelPair {
	return &dto.LabelPair{Name: &name, Value: new(report.Line(value))}
}
