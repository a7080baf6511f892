package controlplane

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const (
	// podLogsDir has a directory NAMESPACE_POD_UID/CONTAINER for each container, and in it a file N.log for its Nth restart.
	podLogsDir = "/var/log/pods"
	maxPodLogs = 100_000
)

// Runs returns the UIDs under which the kubelet of that node has run the pod, and how often it has restarted
// the container. Both are zero if the kubelet keeps its pods' logs elsewhere.
func (p Pod) Runs(root hostfs.Root, nodeName string) (uids []string, restarts int) {
	dirs, _ := root.ReadDir(podLogsDir, maxPodLogs)
	for _, dir := range dirs {
		uid, isThisPod := strings.CutPrefix(dir.Name(), p.logPrefix+nodeName+"_")
		if !isThisPod {
			continue
		}
		uids = append(uids, uid)
		logs, _ := root.ReadDir(filepath.Join(podLogsDir, dir.Name(), p.Container), maxPodLogs)
		for _, log := range logs {
			if number, err := strconv.Atoi(strings.TrimSuffix(log.Name(), ".log")); err == nil {
				restarts = max(restarts, number)
			}
		}
	}
	return uids, restarts
}
