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
	table, ok := Open(root)
	dir, err := root.HostPath("/proc")
	if err != nil || !ok {
		return nil, errors.Join(errors.New("the node's /proc is not there"), err)
	}
	listing, err := procfs.NewFS(dir)
	if err != nil {
		return nil, err
	}
	processes, err := listing.AllProcs()
	if err != nil {
		return nil, err
	}
	for _, process := range processes {
		switch found, err := runs(dir, process, argv); {
		case found:
			return &Process{process.PID, table.StartedAt(process.PID)}, nil
		case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESRCH): // these mean that it has exited
			return nil, fmt.Errorf("cannot examine process %d: %w", process.PID, err)
		}
	}
	return nil, nil
}

func runs(dir string, process procfs.Proc, argv []string) (bool, error) {
	// Reading cmdline can wait on a stuck process's memory; comm cannot.
	name, err := process.Comm()
	if err != nil || name == "" || !strings.HasPrefix(path.Base(argv[0]), name) {
		return false, err
	}
	running, err := process.CmdLine()
	// The kubelet fills in $(VARIABLE).
	if err != nil || !slices.EqualFunc(argv, running, func(want, got string) bool { return want == got || strings.Contains(want, "$(") }) {
		return false, err
	}
	// A cluster nested in a container runs the same commands, on a network of its own. Each network
	// has its own inodes under net/. ns/net would tell too, but the timer's sandbox may not read it.
	ours, err := os.Stat(dir + "/1/net/dev")
	if err != nil {
		return false, fmt.Errorf("the node's network cannot be determined: %s", err.Error())
	}
	theirs, err := os.Stat(path.Join(dir, strconv.Itoa(process.PID), "net/dev"))
	return err == nil && os.SameFile(ours, theirs), err
}
