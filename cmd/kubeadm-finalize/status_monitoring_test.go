package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// invocation is a finished call of the program, made in this process.
type invocation struct {
	t              *testing.T
	exit           int
	stdout, stderr string
}

func invoke(ctx context.Context, t *testing.T, args ...string) invocation {
	var stdout, stderr bytes.Buffer
	exit := execute(ctx, process{args: args, stdin: strings.NewReader(""), stdout: &stdout, stderr: &stderr, now: time.Now})
	return invocation{t, exit, stdout.String(), stderr.String()}
}

func (i invocation) want(exit int, texts ...string) invocation {
	i.t.Helper()
	for _, text := range texts {
		if i.exit != exit || !strings.Contains(i.stdout+i.stderr, text) {
			i.t.Errorf("want exit %d and %q, got exit %d and\n%s%s", exit, text, i.exit, i.stdout, i.stderr)
		}
	}
	return i
}

// monitoredNode makes the files of a node with rotation on and a good store. Unless embeddedEnd
// is zero, kubelet.conf embeds a certificate that ends then. It names no server that answers.
func monitoredNode(t *testing.T, storedEnd, embeddedEnd time.Time) string {
	n := testnode.New(t.TempDir(), testpki.NewCA(testpki.Spec{}), uselessServer(t))
	mint := func(end time.Time) testpki.Pair {
		return n.CA.Issue(testpki.Node(testnode.Name, end.Add(-testpki.Year), end))
	}
	n.Store(mint(storedEnd).PEM())
	if !embeddedEnd.IsZero() {
		n.Embed(mint(embeddedEnd))
	}
	return n.Dir
}

func TestStatusForMonitoring(t *testing.T) {
	in := func(days int) time.Time { return time.Now().AddDate(0, 0, days).Truncate(time.Second) }
	stored, soon, past := in(300), in(200), in(-1)
	for name, test := range map[string]struct {
		embedded, nextStart       time.Time
		startOK                   int
		exit, nagios, detector    int
		nagiosLine, detectorStart string
	}{
		"not checked":      {time.Time{}, stored, 1, 3, 3, 2, "UNKNOWN - NotChecked", "NotChecked: "},
		"embedded":         {soon, soon, 1, 2, 1, 1, "WARNING - KubeconfigNotRotating", "KubeconfigNotRotating: "},
		"embedded expired": {past, past, 0, 2, 2, 1, "CRITICAL - CertificateExpired", "CertificateExpired: "},
	} {
		t.Run(name, func(t *testing.T) {
			root := monitoredNode(t, stored, test.embedded)
			status := func(args ...string) invocation {
				return invoke(t.Context(), t, append([]string{"kubeadm-finalize", "status", "--offline", "--rootfs", root}, args...)...)
			}
			printed := status("-o", "prometheus", "--metrics-file", "/etc/kubelet.prom").want(test.exit,
				`expiration_timestamp_seconds{credential="next_start",node="w1"} `+strconv.FormatFloat(float64(test.nextStart.Unix()), 'g', -1, 64)+"\n",
				fmt.Sprintf(`next_start_ok{node="w1"} %d`, test.startOK))
			if written, err := os.ReadFile(root + "/etc/kubelet.prom"); err != nil || string(written) != printed.stdout {
				t.Errorf("the file holds %q, %v", written, err)
			}
			status("-o", "nagios").want(test.nagios, "KUBELET CERTIFICATE "+test.nagiosLine, "| next_start=")
			if line := status("-o", "node-problem-detector").want(test.detector, test.detectorStart).stdout; len(line) > 80 {
				t.Errorf("%q is over 80 bytes", line)
			}
			status("--metrics-file", "/missing/kubelet.prom").want(1, "Status:", "cannot write the metrics", "/missing/kubelet.prom")
		})
	}
}

func TestMonitoringIsToldWhenStatusCannotTell(t *testing.T) {
	root := monitoredNode(t, time.Now().Add(testpki.Year), time.Time{})
	status := func(args ...string) invocation {
		return invoke(t.Context(), t, append([]string{"kubeadm-finalize", "status", "--offline", "--rootfs", root}, args...)...)
	}
	status("-o", "nagios", "--no-such-flag").want(3, "UNKNOWN")
	status("-o", "nagios", "--metrics-file", "/missing/kubelet.prom").want(3, "UNKNOWN")
	if err := os.WriteFile(root+"/var/lib/kubelet/config.yaml", []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	status("-o", "nagios").want(3, "UNKNOWN - NodeUnreadable")
	status("-o", "node-problem-detector").want(2, "NodeUnreadable")
	status("--metrics-file", "/etc/kubelet.prom").want(1, "config.yaml")
	if written, _ := os.ReadFile(root + "/etc/kubelet.prom"); !bytes.Contains(written, []byte(`code="NodeUnreadable"`)) {
		t.Errorf("the file holds %q", written)
	}
}
