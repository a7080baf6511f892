package launch

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
)

// FindCommand returns the process of a static pod on the node's network, given its container's
// command line, or nil. It finds none unless /proc in root numbers processes as this one does,
// so the PID is safe to signal.
func FindCommand(root hostfs.Root, argv []string) *Process {
	proc, ok := openProc(root)
	if !ok || proc.live == "" || len(argv) == 0 || proc.link("self") != strconv.Itoa(os.Getpid()) {
		return nil
	}
	// The kubelet fills in $(VARIABLE).
	matches := func(want, got string) bool { return want == got || strings.Contains(want, "$(") }
	for _, pid := range proc.pids() {
		name := strings.TrimSpace(proc.read(pid, "comm"))
		if name == "" || !strings.HasPrefix(path.Base(argv[0]), name) {
			continue
		}
		running := strings.Split(strings.TrimSuffix(proc.read(pid, "cmdline"), "\x00"), "\x00")
		// A cluster nested in a container runs the same commands, on a network of its own.
		network := proc.link(strconv.Itoa(pid) + "/ns/net")
		if slices.EqualFunc(argv, running, matches) && network != "" && network == proc.link("1/ns/net") {
			return &Process{pid, proc.startedAt(pid)}
		}
	}
	return nil
}

func (p procFS) link(name string) string {
	target, _ := os.Readlink(path.Join(p.live, name))
	return target
}
