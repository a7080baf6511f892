// Package proc reads the processes of a node.
package proc

import (
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const (
	clockTick    = 10 * time.Millisecond // USER_HZ is 100 on every platform that runs a kubelet
	maxProcesses = 1 << 22               // the kernel's own limit
)

// Process is a running program.
type Process struct {
	PID       int
	StartedAt time.Time // by the node's clock, to a few hundredths of a second
}

// Table is /proc inside a root: the kernel's, or plain files in its shape.
type Table struct {
	root hostfs.Root
	Live string // its host path if it is the kernel's /proc, and otherwise ""
}

// Open refuses the /proc of another system, as when a rescue system's is bound into a mounted disk.
func Open(root hostfs.Root) (Table, bool) {
	dir, err := root.HostPath("/proc")
	var filesystem unix.Statfs_t
	if err != nil || unix.Statfs(dir, &filesystem) != nil {
		return Table{}, false
	}
	if filesystem.Type != unix.PROC_SUPER_MAGIC {
		return Table{root: root}, true
	}
	theirs, err := os.Stat(dir + "/1/root")
	ours, _ := os.Stat(root.Dir())
	if err != nil || os.SameFile(theirs, ours) {
		return Table{root, dir}, true
	}
	// A privileged pod has a root of its own, into which the running node's directories are mounted.
	theirs, _ = os.Stat(dir + "/1/root" + constants.KubeletRunDirectory)
	ours, _ = root.Stat(constants.KubeletRunDirectory)
	return Table{root, dir}, os.SameFile(theirs, ours)
}

// PIDs lists the processes.
func (p Table) PIDs() []int {
	entries, _ := p.root.ReadDir("/proc", maxProcesses)
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Read returns one of a process's files, or "" if the process has exited.
func (p Table) Read(pid int, name string) string {
	var data []byte
	if p.Live != "" {
		// These are never links, and checking that for thousands of processes is most of a scan.
		data, _ = os.ReadFile(path.Join(p.Live, strconv.Itoa(pid), name))
	} else {
		data, _ = p.root.ReadFile(path.Join("/proc", strconv.Itoa(pid), name))
	}
	return string(data)
}

// Status returns the fields of a process's status file.
func (p Table) Status(pid int) map[string][]string {
	fields := map[string][]string{}
	for line := range strings.Lines(p.Read(pid, "status")) {
		name, values, _ := strings.Cut(line, ":")
		fields[name] = strings.Fields(values)
	}
	return fields
}

// WorkingDirectory is "/" if it cannot be determined.
func (p Table) WorkingDirectory(pid int) string {
	if link, _ := p.root.Entry(path.Join("/proc", strconv.Itoa(pid), "cwd")); path.IsAbs(link.Target) {
		return link.Target
	}
	return "/"
}

// StartedAt is zero if it cannot be determined.
func (p Table) StartedAt(pid int) time.Time {
	// The start time is the 20th field after the name, which may itself hold spaces and brackets.
	stat := p.Read(pid, "stat")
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
func (p Table) bootTime() time.Time {
	var uptime, now unix.Timespec
	if p.Live != "" && unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) == nil && unix.ClockGettime(unix.CLOCK_REALTIME, &now) == nil {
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

// Boot is one run of a machine, from power-on.
type Boot struct {
	ID string // as the kubelet puts it in its Node's status
	At time.Time
}

const bootIDPath = "/proc/sys/kernel/random/boot_id"

// BootIDHidden reports whether the node is a container whose own boot ID is hidden from this process. Such a node
// mounts its boot ID over the kernel's, but systemd's sandbox mounts a new /proc without that mount.
func BootIDHidden(root hostfs.Root) bool {
	table, _ := Open(root)
	var filesystem unix.Statfs_t
	return table.Live != "" && unix.Statfs(path.Join(table.Live, strings.TrimPrefix(bootIDPath, "/proc")), &filesystem) == nil &&
		filesystem.Type == unix.PROC_SUPER_MAGIC && strings.Contains(table.Read(1, "mountinfo"), " "+bootIDPath+" ")
}

// ReadBoot returns the zero value for a root that is not running.
func ReadBoot(root hostfs.Root) Boot {
	table, running := Open(root)
	id, err := root.ReadFile(bootIDPath)
	if !running || err != nil {
		return Boot{}
	}
	// A node that is a container shares the kernel's boot time, but has its own first process.
	return Boot{strings.TrimSpace(string(id)), table.StartedAt(1)}
}
