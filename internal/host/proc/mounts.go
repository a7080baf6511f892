package proc

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// podContainer matches the termination log that the kubelet mounts into each container.
var podContainer = regexp.MustCompile(`/pods/([0-9a-f-]{32,36})/containers/([a-z0-9-]+)/`)

// StaleMount is a file that a container mounts by itself, and that has been replaced since. The container keeps seeing
// the previous file.
type StaleMount struct{ Path, PodUID, Container string }

// FindStaleMounts looks for the files at these resolved paths in all containers.
func FindStaleMounts(root hostfs.Root, paths []string) (stale []StaleMount, err error) {
	table, ok := Open(root)
	if !ok {
		return nil, errNoProc
	}
	for _, pid := range table.PIDs() {
		mounts := table.Read(pid, "mountinfo")
		if !strings.Contains(mounts, "//deleted") {
			continue
		}
		var owner, replaced []string
		for line := range strings.Lines(mounts) {
			fields := strings.Fields(line)
			if len(fields) < 5 || strings.Contains(fields[4], "/pods/") { // see FindContainer
				continue
			}
			if match := podContainer.FindStringSubmatch(fields[3]); match != nil {
				owner = match
			}
			// The source is a path within its file system, which need not be mounted at the node's root.
			if source, deleted := strings.CutSuffix(fields[3], "//deleted"); deleted {
				replaced = append(replaced, slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
					return !strings.HasSuffix(path, source) && !strings.HasSuffix(source, path)
				})...)
			}
		}
		for _, path := range replaced {
			if owner != nil && !slices.Contains(stale, StaleMount{path, owner[1], owner[2]}) {
				stale = append(stale, StaleMount{path, owner[1], owner[2]})
			}
		}
	}
	return stale, nil
}
