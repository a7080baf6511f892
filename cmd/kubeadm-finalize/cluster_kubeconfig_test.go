package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
)

func kubeconfigFor(server string) string {
	return `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
"clusters": [{"name": "c", "cluster": {"server": "` + server + `"}}]}`
}

// pipeOf returns what a shell's <(...) does: the name of a pipe from which content can be read once.
func pipeOf(t *testing.T, content string) string {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close() })
	go func() {
		defer writer.Close()
		_, _ = writer.WriteString(content) // fails if the content is refused
	}()
	return fmt.Sprintf("/dev/fd/%d", reader.Fd())
}

func fileOf(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAKubeconfigIsReadUpToTheLimit(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	server := uselessServer(t)
	small := kubeconfigFor(server)
	atLimit := small + strings.Repeat(" ", 4<<20-len(small))
	for name, source := range map[string]func(*testing.T, string) string{"file": fileOf, "pipe": pipeOf} {
		t.Run(name, func(t *testing.T) {
			status := func(args ...string) invocation {
				return invoke(t.Context(), t, append([]string{"kubeadm-finalize", "cluster", "status"}, args...)...)
			}
			status("--kubeconfig", source(t, atLimit)).want(1, " at "+server)
			status("--kubeconfig", source(t, strings.Repeat("[", 100)+strings.Repeat("]", 100))).want(1, "limit of 64 levels")

			large := source(t, atLimit+" ")
			status("--kubeconfig", large).want(1, large+" cannot be read", "limit of 4 MiB", "kubectl config view --minify")
			large = source(t, atLimit+" ")
			t.Setenv("KUBECONFIG", fileOf(t, small)+":"+large)
			status().want(1, "error: "+large+" cannot be read", "limit of 4 MiB")
		})
	}
}

func TestAPipeThatNeverEndsIsGivenUp(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	path := fmt.Sprintf("/dev/fd/%d", reader.Fd())
	invoke(t.Context(), t, "kubeadm-finalize", "cluster", "status", "--kubeconfig", path, "--timeout", "1ms").want(1, path, "--timeout of 1ms has passed")
}

func TestKubeconfigsAreMergedAsByKubectl(t *testing.T) {
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: []string{
		fileOf(t, `{"clusters": [{"name": "both", "cluster": {"certificate-authority": "first.crt"}}]}`),
		"",
		filepath.Join(t.TempDir(), "absent"),
		fileOf(t, `{"current-context": "second", "users": [{"name": "both", "user": {"client-key": "second.key"}}],
"contexts": [{"name": "both", "context": {"user": "second"}}],
"clusters": [{"name": "both", "cluster": {"tls-server-name": "second"}}, {"name": "second", "cluster": {}}]}`),
		fileOf(t, `{"current-context": "third", "contexts": [{"name": "both", "context": {"user": "third"}}],
"users": [{"name": "both", "user": {"username": "third"}}, {"name": "third", "user": {"exec": {"command": "./plugin"}}}]}`),
	}}
	want, err := rules.Load()
	if err != nil {
		t.Fatal(err)
	}
	for _, context := range want.Contexts {
		context.LocationOfOrigin = "" // only commands that edit a kubeconfig use it
	}
	got, err := loadKubeconfig(t.Context(), rules)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.config); diff != "" {
		t.Error(diff)
	}
}
