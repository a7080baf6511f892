package proc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// Container is a running container of a pod.
type Container struct {
	PodUID, Name string
	// Process is the container's first process.
	Process
	// deleted holds the sources of the mounts whose file has been removed or replaced.
	deleted []string
}

// Containers lists the containers of all pods, oldest first.
type Containers []Container

// ListContainers finds containers by the termination log that the kubelet mounts into each. It needs no command line,
// which a manifest may leave to the image.
func ListContainers(root hostfs.Root) (containers Containers, err error) {
	table, ok := Open(root)
	if !ok {
		return nil, errNoProc
	}
	for _, pid := range table.PIDs() {
		if container := parseMounts(table.Read(pid, "mountinfo")); container.Name != "" {
			if container.Process = (Process{pid, table.StartedAt(pid)}); !container.StartedAt.IsZero() {
				containers = append(containers, container)
			}
		}
	}
	slices.SortFunc(containers, func(a, b Container) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), a.PID-b.PID) })
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(containers, func(c Container) bool {
		key := [2]string{c.PodUID, c.Name}
		later := seen[key]
		seen[key] = true
		return later
	}), nil
}

func parseMounts(mountinfo string) (container Container) {
	for line := range strings.Lines(mountinfo) {
		if !strings.Contains(line, "/containers/") && !strings.Contains(line, "//deleted") {
			continue
		}
		// The fourth field is the mount's source, and the fifth is where the process sees it. A privileged pod that
		// mounts the kubelet's directory sees other containers' files too.
		fields := strings.Fields(line)
		if len(fields) < 5 || strings.Contains(fields[4], "/pods/") {
			continue
		}
		source, deleted := strings.CutSuffix(fields[3], "//deleted")
		if deleted {
			container.deleted = append(container.deleted, source)
		}
		// The termination log is .../pods/UID/containers/NAME/ID.
		parts := strings.Split(source, "/")
		if last := parts[max(len(parts)-5, 0):]; len(last) == 5 && last[0] == "pods" && last[2] == "containers" {
			container.PodUID, container.Name = last[1], last[3]
		}
	}
	return container
}

// Static returns the process of a static pod's container, or nil if none runs. If uids is not empty, the pod must have
// one of them.
func (list Containers) Static(name string, uids []string) *Process {
	for _, c := range list {
		// Only a static pod's UID has no dashes.
		if c.Name == name && !strings.Contains(c.PodUID, "-") && (len(uids) == 0 || slices.Contains(uids, c.PodUID)) {
			return &c.Process
		}
	}
	return nil
}

// StaleMount is a file that a container mounts by itself, and that has been replaced since. The container keeps seeing
// the previous file.
type StaleMount struct{ Path, PodUID, Container string }

// StaleMounts looks for the files at these resolved paths.
func (list Containers) StaleMounts(paths []string) (stale []StaleMount) {
	for _, c := range list {
		for _, path := range paths {
			// The source is a path within its file system, which need not be mounted at the node's root.
			if slices.ContainsFunc(c.deleted, func(source string) bool { return strings.HasSuffix(path, source) || strings.HasSuffix(source, path) }) {
				stale = append(stale, StaleMount{path, c.PodUID, c.Name})
			}
		}
	}
	return stale
}
