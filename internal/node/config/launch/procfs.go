package launch

import (
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const (
	clockTick    = 10 * time.Millisecond // USER_HZ is 100 on every platform that runs a kubelet
	maxProcesses = 1 << 22               // the kernel's own limit
)

// procFS is /proc inside a root: the kernel's, or plain files in its shape.
type procFS struct {
	root hostfs.Root
	live string // where this process finds it, if it is the kernel's
}

// openProc refuses the /proc of another system, as when a rescue system's is bound into a mounted disk.
func openProc(root hostfs.Root) (procFS, bool) {
	dir, err := root.HostPath("/proc")
	var filesystem unix.Statfs_t
	if err != nil || unix.Statfs(dir, &filesystem) != nil {
		return procFS{}, false
	}
	if filesystem.Type != unix.PROC_SUPER_MAGIC {
		return procFS{root: root}, true
	}
	theirs, err := os.Stat(dir + "/1/root")
	ours, _ := os.Stat(root.Dir())
	return procFS{root, dir}, err != nil || os.SameFile(theirs, ours)
}

func (p procFS) pids() []int {
	entries, _ := p.root.ReadDir("/proc", maxProcesses)
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// read gives nothing for a process that has ended.
func (p procFS) read(pid int, name string) string {
	var data []byte
	if p.live != "" {
		// These are never links, and checking that for thousands of processes is most of a scan.
		data, _ = os.ReadFile(path.Join(p.live, strconv.Itoa(pid), name))
	} else {
		data, _ = p.root.ReadFile(path.Join("/proc", strconv.Itoa(pid), name))
	}
	return string(data)
}

func (p procFS) status(pid int) map[string][]string {
	fields := map[string][]string{}
	for line := range strings.Lines(p.read(pid, "status")) {
		name, values, _ := strings.Cut(line, ":")
		fields[name] = strings.Fields(values)
	}
	return fields
}

func (p procFS) workingDirectory(pid int) string {
	if link, _ := p.root.Entry(path.Join("/proc", strconv.Itoa(pid), "cwd")); path.IsAbs(link.Target) {
		return link.Target
	}
	return "/"
}

// startedAt is zero if it cannot be told.
func (p procFS) startedAt(pid int) time.Time {
	// The start time is the 20th field after the name, which may itself hold spaces and brackets.
	stat := p.read(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(fields) < 20 {
		return time.Time{}
	}
	ticks, err := strconv.ParseInt(fields[19], 10, 64)
	boot := p.bootTime()
	if err != nil || boot.IsZero() {
		return time.Time{}
	}
	return boot.Add(time.Duration(ticks) * clockTick)
}

// bootTime asks the kernel's clocks if it can, since /proc/stat has only whole seconds.
func (p procFS) bootTime() time.Time {
	var uptime, now unix.Timespec
	if p.live != "" && unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) == nil && unix.ClockGettime(unix.CLOCK_REALTIME, &now) == nil {
		return time.Unix(0, now.Nano()-uptime.Nano()).Round(clockTick)
	}
	stat, _ := p.root.ReadFile("/proc/stat")
	for line := range strings.Lines(string(stat)) {
		if text, ok := strings.CutPrefix(line, "btime "); ok {
			if seconds, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
				return time.Unix(seconds, 0)
			}
		}
	}
	return time.Time{}
}
