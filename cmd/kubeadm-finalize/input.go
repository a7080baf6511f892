package main

import (
	"context"
	"fmt"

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

// readInput reads the whole of a file named on the command line, or of standard input.
func (a *app) readInput(ctx context.Context, root hostfs.Root, path string) (data []byte, err error) {
	if path == standardInput {
		data, err = awaitInput(ctx, func() ([]byte, error) { return hostfs.ReadLimited(a.stdin) })
	} else {
		data, err = root.ReadFile(nodePath(root, path))
	}
	if err != nil {
		return nil, remedy.With(err, `name a regular file on the node, or "-" for standard input`)
	}
	return hostfs.Text(data), nil
}

// awaitInput runs a read of standard input, and gives up when ctx ends, since the read may never.
func awaitInput(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	return awaitRead(ctx, inputName(standardInput), read)
}

// awaitRead is awaitInput for any pipe.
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
