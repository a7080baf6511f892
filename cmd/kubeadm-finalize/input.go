package main

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

// readInput reads a text file named on the command line, with any byte order mark taken into account.
// Standard input is read to its end, or until complete, which may be nil, says that it is enough.
func (a *app) readInput(ctx context.Context, root hostfs.Root, path string, complete func([]byte) bool) (data []byte, err error) {
	if path == standardInput {
		data, err = readStream(ctx, a.stdin, complete)
	} else {
		data, err = root.ReadFile(nodePath(root, path))
	}
	if err != nil {
		return nil, remedy.With(err, `name a regular file on the node, or "-" for standard input`)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// readStream gives up when ctx ends, since a stream may never.
func readStream(ctx context.Context, stream io.Reader, complete func([]byte) bool) ([]byte, error) {
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		data, err := hostfs.ReadLimited(&untilComplete{stream: stream, complete: complete})
		done <- result{data, hostfs.PathError("read", inputName(standardInput), err)}
	}()
	select {
	case read := <-done:
		return read.data, read.err
	case <-ctx.Done():
		return nil, fmt.Errorf("standard input has not ended: %w", context.Cause(ctx))
	}
}

// untilComplete ends a stream as soon as one read yields all that is needed.
type untilComplete struct {
	stream   io.Reader
	complete func([]byte) bool
}

func (u *untilComplete) Read(buffer []byte) (int, error) {
	n, err := u.stream.Read(buffer)
	if err == nil && u.complete != nil && u.complete(buffer[:n]) {
		err = io.EOF
	}
	return n, err
}
