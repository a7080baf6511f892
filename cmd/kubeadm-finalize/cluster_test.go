package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/status"
)

// uselessServer returns the address of a server of ours with which no TLS handshake succeeds.
func uselessServer(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "http:", "https:", 1)
}

func TestClusterCommandsExplainBadInput(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const secret = "s3cr3t"
	dir, server := t.TempDir(), uselessServer(t)
	file := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	empty := file("empty", "")
	t.Setenv("KUBECONFIG", empty)
	for complaint, args := range map[string][]string{
		"no cluster is configured in " + empty: nil,
		dir + "/absent does not exist":         {"--kubeconfig", dir + "/absent"},
		"corrupt cannot be read":               {"--kubeconfig", file("corrupt", "users: *"+secret)},
		dir + " cannot be read":                {"--kubeconfig", dir},
		`"elsewhere" does not exist`:           {"--context", "elsewhere"},
		" at " + server:                        {"-s", server, "--token", secret, "-n", "ignored"},
		"--rootfs applies only to":             {"--rootfs", dir},
		"--timeout must be more than zero":     {"--timeout", "0"},
		"use one of text, json":                {"-o", "wide"},
	} {
		for _, command := range []string{"status", "repair"} {
			result := invoke(t.Context(), t, append([]string{"kubeadm-finalize", "cluster", command}, args...)...).want(1, complaint, "\nto ")
			if result.stdout != "" || strings.Contains(result.stderr, secret) {
				t.Errorf("%s %q printed\n%s%s", command, args, result.stdout, result.stderr)
			}
		}
	}
}

func TestPluginHasOnlyTheClusterCommands(t *testing.T) {
	const plugin = "/usr/local/bin/kubectl-finalize"
	for _, args := range [][]string{{plugin, "--help"}, {plugin, "cluster", "--help"}, {plugin, "cluster", "repair", "--help"}} {
		if help := invoke(t.Context(), t, args...).want(0, "kubectl finalize cluster ").stdout; strings.Contains(help, "  kubeadm-finalize ") {
			t.Errorf("%q printed\n%s", args, help)
		}
	}
	invoke(t.Context(), t, plugin, "run", "--rootfs", t.TempDir()).want(1, `unknown command "run"`)
	server := uselessServer(t)
	invoke(t.Context(), t, plugin, "status", "w1", "--server", server).want(1, " at "+server)
	invoke(t.Context(), t, plugin, "__complete", "status", "--expiring").want(0, "--expiring-within")
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	now := time.Unix(0, 0)
	var terminal, pipe strings.Builder
	onTerminal, onPipe := newProgressLine(&terminal, func() time.Time { return now }), newProgressLine(&pipe, func() time.Time { return now })
	onTerminal.terminal = &terminal
	for i := range 5 {
		onTerminal.show(status.Progress{Nodes: i, CSRs: 10 * i})
		onPipe.show(status.Progress{Nodes: i})
		now = now.Add(60 * time.Millisecond)
	}
	onTerminal.erase()
	onPipe.erase()
	if want := "\rRead 2 Nodes and 20 CSRs\rRead 4 Nodes and 40 CSRs\r\x1b[K"; terminal.String() != want || pipe.Len() > 0 {
		t.Errorf("the terminal got %q, and the pipe %q", &terminal, &pipe)
	}
}
