package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func TestConfigFromAPipe(t *testing.T) {
	const dryRun = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\ndryRun: true\n"
	root := monitoredNode(t, time.Now().Add(300*day), time.Now().Add(200*day))
	run := func(stdin io.Reader, args ...string) invocation {
		var stdout, stderr bytes.Buffer
		args = append([]string{"kubeadm-finalize", "--rootfs", root, "init", "--offline", "-o", "json"}, args...)
		exit := execute(t.Context(), process{args, stdin, &stdout, &stderr, time.Now})
		return invocation{t, exit, stdout.String(), stderr.String()}
	}
	newPipe := func() (path string, writer *os.File) {
		reader, writer, err := os.Pipe()
		orFail(t, err)
		t.Cleanup(func() { reader.Close(); writer.Close() })
		return fmt.Sprintf("/dev/fd/%d", reader.Fd()), writer
	}

	for _, path := range []string{"/dev/stdin", "-"} {
		run(strings.NewReader(dryRun), "--config", path).want(0, `"dryRun": true`)
	}

	path, writer := newPipe()
	_, err := writer.WriteString(dryRun)
	orFail(t, err)
	orFail(t, writer.Close())
	run(nil, "--config", path).want(0, `"dryRun": true`)

	orFail(t, syscall.Mkfifo(root+"/fifo", 0o600))
	written := make(chan error, 1)
	go func() { written <- os.WriteFile(root+"/fifo", []byte(dryRun), 0o600) }()
	run(nil, "--config", "/fifo").want(0, `"dryRun": true`)
	orFail(t, <-written)

	silent, _ := newPipe()
	run(nil, "--config", silent, "--timeout", "50ms").want(1, `"message": "still waiting for `+silent, "--timeout of 50ms")
	run(strings.NewReader(dryRun+strings.Repeat(" ", hostfs.MaxFileSize)), "--config", "/dev/stdin").want(1, "larger than the limit")
	run(strings.NewReader(""), "--config", "/dev/stdin").want(1, "no document", "the command that writes to the pipe")
	run(strings.NewReader(dryRun), "--config", "/dev/stdin", "--token-file", "-").want(1, "both --config and --token-file")
	run(nil, "--config", "/dev/fd/999999").want(1, "sudo closes")
}
