package main

import (
	"context"
	"fmt"
	"os"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const standardInput = "-"

func inputName(path string) string {
	if path == standardInput {
		return "standard input"
	}
	return path
}

// readInput reads all of a file that is named on the command line, or all of standard input.
func (a *app) readInput(ctx context.Context, root hostfs.Root, path string) (data []byte, err error) {
	if path == standardInput {
		data, err = awaitRead(ctx, inputName(standardInput), func() ([]byte, error) { return hostfs.ReadLimited(a.stdin) })
	} else {
		data, err = root.ReadFile(root.Abs(path))
	}
	if err != nil {
		return nil, remedy.With(err, `name a regular file on the node, or "-" for standard input`)
	}
	return hostfs.Text(data), nil
}

// readPipeOrFile reads path, which may be a pipe, without applying --rootfs. It can block, so call it through
// awaitRead.
func readPipeOrFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return hostfs.ReadUpTo(file, limit)
}

// awaitRead runs read, and gives up when ctx ends, because the writer of a pipe may never open or close it.
func awaitRead(ctx context.Context, name string, read func() ([]byte, error)) ([]byte, error) {
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		data, err := read()
		done <- result{data, hostfs.PathError("read", name, err)}
	}()
	select {
	case read := <-done:
		return read.data, read.err
	case <-ctx.Done():
		return nil, fmt.Errorf("still waiting for %s: %w", name, context.Cause(ctx))
	}
}
