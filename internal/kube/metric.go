package kube

import (
	"bytes"
	"context"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/kubernetes"
)

// Metric returns the sum of all series of one counter or gauge at the server's /metrics.
func Metric(ctx context.Context, server kubernetes.Interface, name string) (sum float64, found bool, err error) {
	reply, err := server.Discovery().RESTClient().Get().AbsPath("/metrics").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return 0, false, err
	}
	// An API server has tens of thousands of series, so only the wanted lines are parsed.
	var wanted bytes.Buffer
	for line := range bytes.Lines(reply) {
		if bytes.HasPrefix(line, []byte(name)) {
			wanted.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	for _, series := range families[name].GetMetric() {
		sum, found = sum+series.GetUntyped().GetValue(), true
	}
	return sum, found, err
}
