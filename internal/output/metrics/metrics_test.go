package metrics

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

func reading(findings ...api.Finding) Reading {
	return Reading{
		Node: "w1", Time: time.Unix(500, 0), Findings: findings, Rotation: new(true), NextStartOK: new(false),
		InUse: &Validity{time.Unix(100, 0), time.Unix(900, 0)}, NextStart: &Validity{time.Unix(0, 0), time.Unix(400, 0)},
	}
}

func finding(severity api.Severity, message string) api.Finding {
	return api.Finding{Code: "Code", Severity: severity, Message: message}
}

func exposition(t *testing.T, r Reading) string {
	var text strings.Builder
	if err := r.Prometheus(&text); err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if _, err := parser.TextToMetricFamilies(strings.NewReader(text.String())); err != nil {
		t.Fatalf("%v in\n%s", err, &text)
	}
	return regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(text.String(), "")
}

func TestPrometheus(t *testing.T) {
	const want = `kubeadm_finalize_certificate_expiration_timestamp_seconds{credential="in_use",node="w1"} 900
kubeadm_finalize_certificate_expiration_timestamp_seconds{credential="next_start",node="w1"} 400
kubeadm_finalize_certificate_not_before_timestamp_seconds{credential="in_use",node="w1"} 100
kubeadm_finalize_certificate_not_before_timestamp_seconds{credential="next_start",node="w1"} 0
kubeadm_finalize_finding{code="Code",node="w1",severity="error"} 1
kubeadm_finalize_healthy{node="w1"} 0
kubeadm_finalize_last_check_timestamp_seconds{node="w1"} 500
kubeadm_finalize_next_start_ok{node="w1"} 0
kubeadm_finalize_rotation_enabled{node="w1"} 1
`
	got := exposition(t, reading(finding(api.Error, "one file"), finding(api.Error, "another")))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	rules, err := os.ReadFile("../../../manifests/monitoring/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	got += exposition(t, Reading{Others: map[string]Validity{"ca": {time.Unix(1, 0), time.Unix(2, 0)}}, Protection: &api.Protection{}})
	var cluster strings.Builder
	if err := Cluster(&cluster, api.ClusterStatus{Safety: api.Safety{SafeUntil: new(time.Unix(7, 0))}}); err != nil || !strings.Contains(cluster.String(), "safe_until_timestamp_seconds 7\n") {
		t.Error(cluster.String(), err)
	}
	for _, name := range regexp.MustCompile(`kubeadm_finalize_\w+`).FindAllString(string(rules), -1) {
		if !strings.Contains(got, name+"{") && !strings.Contains(cluster.String(), "\n"+name+" ") {
			t.Errorf("an alert uses %s, which is not exported", name)
		}
	}
}

func TestWhatCannotBeToldIsLeftOut(t *testing.T) {
	unreadable := NewReading(nil, errors.New("no"), time.Unix(500, 0))
	unreadable.Node = "a\"} 1\nforged \xff"
	if got := exposition(t, unreadable); strings.Count(got, "\n") != 3 || !strings.Contains(got, `code="NodeUnreadable"`) {
		t.Errorf("want only the finding, healthy and the time:\n%s", got)
	}
}

func TestTextfileIsReadableWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := t.TempDir()
	path := filepath.Join(dir, "kubelet.prom")
	for range 2 {
		if err := reading().WriteTextfile(hostfs.Root{}, path); err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(dir)
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o644 || len(entries) != 1 {
		t.Errorf("the directory holds %v, and the file is %v, %v", entries, info, err)
	}
	fifo, link := filepath.Join(dir, "fifo"), filepath.Join(dir, "link")
	if err := errors.Join(syscall.Mkfifo(fifo, 0o600), os.Symlink(path, link)); err != nil {
		t.Fatal(err)
	}
	for _, unfit := range []string{filepath.Join(dir, "missing", "kubelet.prom"), dir, fifo, link} {
		if err := reading().WriteTextfile(hostfs.Root{}, unfit); err == nil || !strings.Contains(err.Error(), unfit) || remedy.Of(err) == "" {
			t.Errorf("for %s: %v", unfit, err)
		}
	}
}

func TestProbes(t *testing.T) {
	const performance = " | in_use=400s next_start=-100s"
	const lasts = "the kubelet's certificate is valid until 1970-01-01 00:06 UTC"
	for _, test := range []struct {
		reading          Reading
		nagios, detector Probe
	}{
		{reading(), Probe{"OK - " + lasts + performance, 0}, Probe{lasts, 0}},
		{reading(finding(api.Info, "aside")), Probe{"OK - " + lasts + performance, 0}, Probe{lasts, 0}},
		{reading(finding(api.Warning, "a|b\nc")), Probe{`WARNING - Code: a/b\nc` + performance, 1}, Probe{`Code: a|b\nc`, 1}},
		{reading(finding(api.Error, "gone")), Probe{"CRITICAL - Code: gone" + performance, 2}, Probe{"Code: gone", 1}},
		{NewReading(nil, errors.New("no"), time.Time{}), Probe{"UNKNOWN - NodeUnreadable: no", 3}, Probe{"NodeUnreadable: no", 2}},
	} {
		test.nagios.Line = "KUBELET CERTIFICATE " + test.nagios.Line
		if got := test.reading.Nagios(); got != test.nagios {
			t.Errorf("Nagios gets %+v, want %+v", got, test.nagios)
		}
		if got := test.reading.NodeProblemDetector(); got != test.detector {
			t.Errorf("node-problem-detector gets %+v, want %+v", got, test.detector)
		}
	}
}

func TestNodeProblemDetectorGetsAtMost80Bytes(t *testing.T) {
	for length := range 100 {
		for _, letter := range []string{"x", "é", "語"} {
			line := reading(finding(api.Error, strings.Repeat(letter, length))).NodeProblemDetector().Line + "\n"
			if len(line) > 80 || !utf8.ValidString(line) {
				t.Fatalf("%d bytes: %q", len(line), line)
			}
		}
	}
}
