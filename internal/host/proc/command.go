package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// FindCommand returns the process of a static pod on the node's network, given its container's
// command line, or nil if none runs. The caller must know that /proc in root is the running
// node's: unlike the search for the kubelet, which also reads copies, this one follows links there.
func FindCommand(root hostfs.Root, argv []string) (*Process, error) {
	// The kubelet fills in $(VARIABLE).
	matches := func(want, got string) bool { return want == got || strings.Contains(want, "$(") }
	found, err := find(root, []string{path.Base(argv[0])}, func(running []string) bool { return slices.EqualFunc(argv, running, matches) })
	return found[path.Base(argv[0])], err
}

// FindPrograms is FindCommand for any command line of several programs, in one pass. The result is by program.
func FindPrograms(root hostfs.Root, programs ...string) (map[string]*Process, error) {
	return find(root, programs, func(running []string) bool {
		return len(running) > 0 && slices.Contains(programs, path.Base(running[0]))
	})
}

var errNoProc = errors.New("the node's /proc is not available")

func find(root hostfs.Root, programs []string, wanted func(argv []string) bool) (map[string]*Process, error) {
	table, ok := Open(root)
	dir, err := root.HostPath("/proc")
	if err != nil || !ok {
		return nil, errors.Join(errNoProc, err)
	}
	listing, err := procfs.NewFS(dir)
	if err != nil {
		return nil, err
	}
	processes, err := listing.AllProcs()
	if err != nil {
		return nil, err
	}
	found := map[string]*Process{}
	for _, process := range processes {
		// Reading cmdline can block on a stuck process's memory, but reading comm cannot. comm is truncated to 15
		// characters.
		name, err := process.Comm()
		at := slices.IndexFunc(programs, func(program string) bool { return name != "" && strings.HasPrefix(program, name) })
		if err == nil && at >= 0 && found[programs[at]] == nil {
			var matches bool
			if matches, err = runs(dir, process, wanted); matches {
				found[programs[at]] = &Process{process.PID, table.StartedAt(process.PID)}
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESRCH) { // these mean that it has exited
			return nil, fmt.Errorf("cannot examine process %d: %w", process.PID, err)
		}
	}
	return found, nil
}

func runs(dir string, process procfs.Proc, wanted func(argv []string) bool) (bool, error) {
	running, err := process.CmdLine()
	if err != nil || !wanted(running) {
		return false, err
	}
	// A cluster nested in a container runs the same commands, but in another network namespace. Each network namespace
	// has its own inodes under net/. Comparing ns/net would work too, but the timer's sandbox may not read that link.
	ours, err := os.Stat(dir + "/1/net/dev")
	if err != nil {
		return false, fmt.Errorf("cannot determine the node's network namespace: %s", err.Error())
	}
	theirs, err := os.Stat(path.Join(dir, strconv.Itoa(process.PID), "net/dev"))
	return err == nil && os.SameFile(ours, theirs), err
}
