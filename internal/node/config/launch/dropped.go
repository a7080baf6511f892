package launch

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// A package upgrade may install a kubelet that has dropped one of the node's flags. The old process runs
// on, and the new one exits with "unknown flag".
//
// We run no other program, so we cannot ask the kubelet, and its version cannot be read reliably from the
// file. But a Go program holds the name of each of its flags as a constant, so a flag whose name is not
// among the constants is certain to be refused.

const (
	// Every kubelet has this flag. A program that lacks it too is a wrapper, or compressed, and shows nothing.
	kubeletMark = "exit-on-lock-contention"

	scanChunk = 256 << 10

	// cAdvisor's flags stay in the library that the kubelet links, even where the kubelet does not take them.
	cadvisorFlags = `application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace
	enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval log-cadvisor-usage
	machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host storage-driver-password
	storage-driver-secure storage-driver-table storage-driver-user`
)

var (
	// Anything else may hold a specifier that we could not expand, or be a secret in the wrong place.
	plainFlagName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,63}$`)

	// ErrUnknownFlag marks a Refusal that rests on the scan of the binary, which is less certain than the kubelet's own word.
	ErrUnknownFlag = errors.New("does not have the flag")

	errNotAKubelet = errors.New("it is not a plain kubelet binary")
)

// marksOf returns texts of which a kubelet that takes the flag holds at least one.
func marksOf(flag string) []string {
	switch {
	case slices.Contains(strings.Fields(cadvisorFlags), flag):
		// The second is for kubelets that are older than the deprecation notice.
		return []string{"This is a cadvisor flag that was mistakenly registered with the Kubelet", "cadvisor-port"}
	case flag == "container-runtime": // the name is part of container-runtime-endpoint
		return []string{"The container runtime to use. Possible value"}
	}
	return []string{flag, strings.ReplaceAll(flag, "-", "_")}
}

// refusal returns why the installed kubelet would exit over next's flags, or nil. If that cannot be
// determined on a running system, it sets r.unchecked.
func (r *reading) refusal(next invocation, running *process) error {
	planned, _ := parseFlags(next.args)
	program := r.locate(next.program)
	doubtful := r.doubtfulFlags(planned, program, running)
	if len(doubtful) == 0 || next.program == "" {
		return nil
	}
	if program == "" {
		if r.live {
			r.unchecked = cmp.Or(r.unchecked, r.programMissing(next.program))
		}
		return nil
	}
	dropped, err := r.flagsNotIn(program, doubtful)
	if err != nil && r.live {
		r.unchecked = cmp.Or(r.unchecked, remedy.With(err, "compare the flags in \"systemctl cat kubelet\" with:  "+remedy.Quote(program)+" --help"))
	}
	if len(dropped) == 0 {
		return nil
	}
	for i, name := range dropped {
		dropped[i] = fmt.Sprintf("--%s (in %s)", name, planned.values[name].Source)
	}
	return remedy.With(fmt.Errorf("%s %w %s", program, ErrUnknownFlag, strings.Join(dropped, " or ")),
		"do not restart the kubelet; first remove each such flag from its file, and run:  systemctl daemon-reload")
}

func (r *reading) programMissing(program string) error {
	if r.root.IsHost() {
		return remedy.With(fmt.Errorf("%s does not exist", program), "do not restart the kubelet; first install it again")
	}
	return remedy.With(fmt.Errorf("%s is not under this root", program), mountIt)
}

// doubtfulFlags leaves out the flags that this very program is running with, so that a healthy node costs no scan.
// A sandbox may not see which file a process runs.
func (r *reading) doubtfulFlags(planned flags, program string, running *process) []string {
	var proven flags
	if running != nil && r.live {
		dir, _ := r.root.HostPath("/proc")
		old, _ := os.Stat(path.Join(dir, strconv.Itoa(running.PID), "exe"))
		if installed, err := r.root.Stat(program); err == nil && os.SameFile(old, installed) {
			proven, _ = parseFlags(running.args)
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(planned.values)), func(name string) bool {
		_, accepted := proven.values[name]
		return accepted || slices.Contains(credentialFlags, name) || !plainFlagName.MatchString(name)
	})
}

// flagsNotIn returns those of the flags that the kubelet in the file program does not have.
func (r *reading) flagsNotIn(program string, names []string) ([]string, error) {
	host, err := r.root.HostPath(program)
	if err != nil {
		return nil, err
	}
	// The flags cover a file that is swapped for a FIFO or a link after it was located.
	file, err := os.OpenFile(host, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, hostfs.PathError("read", program, err)
	}
	defer file.Close()
	binary, err := elf.NewFile(file)
	if err != nil || binary.Section(".rodata") == nil {
		return nil, hostfs.PathError("examine", program, errNotAKubelet)
	}

	missing := map[string][]string{kubeletMark: {kubeletMark}}
	for _, name := range names {
		missing[name] = marksOf(name)
	}
	if err := strikeFound(binary.Section(".rodata").Open(), missing); err != nil {
		return nil, hostfs.PathError("read", program, err)
	}
	if missing[kubeletMark] != nil {
		return nil, hostfs.PathError("examine", program, errNotAKubelet)
	}
	return slices.Sorted(maps.Keys(missing)), nil
}

// strikeFound deletes each entry of which the stream holds one of the texts. Its memory does not grow with the stream.
func strikeFound(stream io.Reader, wanted map[string][]string) error {
	const overlap = 128 // longer than any text, so that none is lost between two chunks
	buffer := make([]byte, overlap+scanChunk)
	for len(wanted) > 0 {
		n, err := io.ReadFull(stream, buffer[overlap:])
		maps.DeleteFunc(wanted, func(_ string, texts []string) bool {
			return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(buffer[:overlap+n], []byte(text)) })
		})
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return err
		}
		copy(buffer, buffer[scanChunk:])
	}
	return nil
}
