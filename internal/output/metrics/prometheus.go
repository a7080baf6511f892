package metrics

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// NewGatherer exports whatever latest returns at the time, and no metrics about this process.
func NewGatherer(latest func() Reading) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(latest))
	return registry
}

// Prometheus writes the reading in the text exposition format.
func (r Reading) Prometheus(out io.Writer) error {
	return writeText(out, NewGatherer(func() Reading { return r }))
}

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

// WriteTextfile replaces a file for node_exporter's textfile collector, which never sees it half written.
// prometheus.WriteToTextfile would not sync the file before renaming it, or keep the mode of the old one.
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
			"give --metrics-file a name that ends in .prom, in the directory that is node_exporter's --collector.textfile.directory")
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
