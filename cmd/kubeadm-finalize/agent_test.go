package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestAgentExplainsBadInput(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for complaint, args := range map[string][]string{
		"--interval must be":                {"--interval", "0"},
		"--max-concurrent-repairs must be":  {"--max-concurrent-repairs", "0"},
		"kubectl apply -k manifests/repair": {"--repair"},
		"address already in use":            {"--metrics-address", strings.TrimPrefix(uselessServer(t), "https://")},
		"unknown flag: --offline":           {"--offline"},
	} {
		invoke(t.Context(), t, append([]string{"kubeadm-finalize", "agent", "--rootfs", t.TempDir()}, args...)...).want(1, complaint)
	}
}

func TestAgentServesMetricsWithoutAnAPIServerAndStopsCleanly(t *testing.T) {
	root := monitoredNode(t, time.Now().Add(testpki.Year), time.Now().Add(-testpki.Day))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	output, log := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer log.Close()
		args := []string{"kubeadm-finalize", "agent", "--rootfs", root, "--metrics-address", "127.0.0.1:0"}
		exit <- execute(ctx, process{args: args, stdout: log, stderr: log, now: time.Now})
	}()

	var address, scraped string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if rest, ok := strings.CutPrefix(lines.Text(), "[metrics] Serving "); ok {
			address = rest
		}
		if strings.HasPrefix(lines.Text(), "[publish] cannot report") {
			if response, err := http.Get(address); err == nil {
				body, _ := io.ReadAll(response.Body)
				response.Body.Close()
				scraped = string(body)
			}
			stop()
		}
	}
	if code := <-exit; code != 0 || !strings.Contains(scraped, `kubeadm_finalize_next_start_ok{node="w1"} 0`) {
		t.Errorf("exit %d after serving\n%s", code, scraped)
	}
}

func TestAReportingPodDoesNotRunBesideTheClustersKeys(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	node := testnode.New(t.TempDir(), testpki.NewCA(testpki.Spec{}), uselessServer(t))
	node.GiveCAKey()
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Second)
	defer stop()
	result := invoke(ctx, t, "kubeadm-finalize", "agent", "--rootfs", node.Dir, "--metrics-address", "127.0.0.1:0")
	if result.want(1, "could read /etc/kubernetes/pki/ca.key"); result.stdout != "" {
		t.Errorf("it did something first:\n%s", result.stdout)
	}
}
