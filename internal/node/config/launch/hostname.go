package launch

import (
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
)

const maxHostname = 64 // the kernel's

// hostname returns the name that the node's kubelet gets from its kernel, or "".
func hostname(root hostfs.Root) string {
	if table, ok := proc.Open(root); ok && table.Live != "" {
		if name := hostnameOfInit(table.Live); name != "" {
			return name
		}
	}
	if root.IsHost() {
		name, _ := os.Hostname()
		return name
	}
	data, _ := root.ReadFile("/etc/hostname")
	for line := range strings.Lines(string(hostfs.Text(data))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && len(line) <= maxHostname {
			return strings.TrimSuffix(line, ".")
		}
	}
	return ""
}

// hostnameOfInit returns the host name in the UTS namespace of process 1. Reading /proc/sys/kernel/hostname would not
// work, because it gives the reader's own host name, and the reader may be a pod.
func hostnameOfInit(proc string) string {
	namespace, err := os.Open(proc + "/1/ns/uts")
	if err != nil {
		return ""
	}
	defer namespace.Close()
	theirs, _ := namespace.Stat()
	if ours, err := os.Stat("/proc/thread-self/ns/uts"); err == nil && os.SameFile(theirs, ours) {
		name, _ := os.Hostname()
		return name
	}
	answer := make(chan string)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread is not used again
		name := ""
		if unix.Setns(int(namespace.Fd()), unix.CLONE_NEWUTS) == nil {
			name, _ = os.Hostname()
		}
		answer <- name
	}()
	return <-answer
}
