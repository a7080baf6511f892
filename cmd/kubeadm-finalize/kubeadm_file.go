package main

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const configFlag = "config"

// kubeadmFile is the value of --config. Unlike the node's own files, it may be a pipe.
type kubeadmFile struct {
	path string
	// A pipe can be read only once, so the result of that read is kept here. waited is how much of --timeout the read
	// took.
	piped  bool
	data   []byte
	err    error
	waited time.Duration
}

func (f *kubeadmFile) String() string { return f.path }

func (f *kubeadmFile) Type() string { return "string" }

func (f *kubeadmFile) Set(path string) error {
	f.path = path
	return nil
}

func (f *kubeadmFile) read(root hostfs.Root) (kubeadmconfig.Config, error) {
	switch {
	case !f.piped:
		return kubeadmconfig.Read(root, root.Abs(f.path))
	case f.err != nil:
		return kubeadmconfig.Config{}, f.err
	}
	config, err := kubeadmconfig.Parse(f.data)
	return config, remedy.With(hostfs.PathError("read", inputName(f.path), err), "correct the command that writes to the pipe, or leave out --config")
}

// readPipedConfig reads cmd's --config if it is a pipe. An error is stored, so that the command can report it later in
// the requested output format.
func (a *app) readPipedConfig(cmd *cobra.Command) {
	flag := cmd.Flag(configFlag)
	if flag == nil {
		return
	}
	file, ok := flag.Value.(*kubeadmFile)
	if !ok || file.path == "" {
		return
	}
	read := a.pipeReader(cmd, file.path)
	if read == nil {
		return
	}
	timeout, _ := cmd.Flags().GetDuration("timeout") // every command with --config has it
	ctx, cancel := (&nodeFlags{timeout: timeout}).bound(cmd.Context())
	defer cancel()
	started := time.Now()
	data, err := awaitRead(ctx, inputName(file.path), read)
	if errors.Is(err, fs.ErrNotExist) {
		err = remedy.With(err, "sudo closes the pipe of <(...); pass the file on standard input instead, with --config /dev/stdin")
	} else if remedy.Of(err) == "" {
		err = remedy.With(err, "correct the command that writes to the pipe, or leave out --config")
	}
	file.piped, file.data, file.err, file.waited = true, data, err, time.Since(started)
	if err == nil && a.verbosity > 0 {
		a.trace(readTopic, fmt.Sprintf("%s: %d bytes", inputName(file.path), len(data)))
	}
}

// pipeReader returns a function that reads path, if path is a named pipe or one of this process's file descriptors.
// Otherwise it returns nil. --rootfs does not apply to a descriptor, which belongs to the process.
func (a *app) pipeReader(cmd *cobra.Command, path string) func() ([]byte, error) {
	if slices.Contains([]string{standardInput, "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"}, path) {
		if other := otherReaderOfStandardInput(cmd); other != "" {
			return func() ([]byte, error) {
				return nil, remedy.With(fmt.Errorf("both --config and --%s read standard input", other), "give one of the two flags a file name")
			}
		}
		return func() ([]byte, error) { return hostfs.ReadLimited(a.stdin) }
	}
	if !regexp.MustCompile(`^/(dev|proc/self)/fd/\d+$`).MatchString(path) {
		root, err := a.root()
		if err != nil {
			return nil
		}
		path = root.Abs(path)
		if info, err := root.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
			return nil
		}
		if path, err = root.HostPath(path); err != nil {
			return nil
		}
	}
	return func() ([]byte, error) { return readPipeOrFile(path, hostfs.MaxFileSize) }
}

func otherReaderOfStandardInput(cmd *cobra.Command) (name string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != configFlag && flag.Value.String() == standardInput {
			name = flag.Name
		}
	})
	return name
}
