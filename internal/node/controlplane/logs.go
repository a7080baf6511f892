package controlplane

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const (
	// podLogsDir has a directory NAMESPACE_POD_UID/CONTAINER for each container, and in it a file N.log for its Nth restart.
	podLogsDir = "/var/log/pods"
	maxPodLogs = 100_000
	// logTail is long enough for an error that is followed by a stack trace or by a program's help.
	logTail = 64 << 10
)

// Log is the log of one run of a container.
type Log struct {
	Path     string
	Restarts int // how many runs came before it

	created time.Time // roughly, when its manifest was first used
}

// Logs returns the UIDs under which the node's kubelet has run the pod, and the container's logs, oldest first. Both
// are empty if the kubelet keeps pod logs elsewhere.
func (p Pod) Logs(root hostfs.Root, nodeName string) (uids []string, logs []Log) {
	dirs, _ := root.ReadDir(podLogsDir, maxPodLogs)
	for _, dir := range dirs {
		uid, isThisPod := strings.CutPrefix(dir.Name(), p.Object.Namespace+"_"+p.Object.Name+"-"+nodeName+"_")
		if !isThisPod {
			continue
		}
		uids = append(uids, uid)
		ofContainer := filepath.Join(podLogsDir, dir.Name(), p.Container)
		info, err := root.Stat(ofContainer)
		if err != nil {
			continue // the container has not been started
		}
		files, _ := root.ReadDir(ofContainer, maxPodLogs)
		for _, file := range files {
			if number, err := strconv.Atoi(strings.TrimSuffix(file.Name(), ".log")); err == nil {
				logs = append(logs, Log{filepath.Join(ofContainer, file.Name()), number, info.ModTime()})
			}
		}
	}
	slices.SortFunc(logs, func(a, b Log) int { return cmp.Or(a.created.Compare(b.created), a.Restarts-b.Restarts) })
	return uids, logs
}

// Runs is like Logs, but returns how many times the kubelet has restarted the container.
func (p Pod) Runs(root hostfs.Root, nodeName string) (uids []string, restarts int) {
	uids, logs := p.Logs(root, nodeName)
	for _, log := range logs {
		restarts = max(restarts, log.Restarts)
	}
	return uids, restarts
}

// Read returns the end of the log without the container runtime's prefixes, and the time between the log's first and
// last lines.
func (l Log) Read(root hostfs.Root) (text string, span time.Duration, err error) {
	head, tail, err := root.ReadEnds(l.Path, logTail)
	if !bytes.Equal(head, tail) {
		_, tail, _ = bytes.Cut(tail, []byte("\n")) // the rest of a line may begin in the middle of a secret, which could then not be hidden
	}
	first, _ := parseLogLine(string(head))
	var messages strings.Builder
	for line := range strings.Lines(string(tail)) {
		at, message := parseLogLine(line)
		messages.WriteString(message)
		if !at.IsZero() && !first.IsZero() {
			span = at.Sub(first)
		}
	}
	return messages.String(), span, err
}

// parseLogLine splits "TIME STREAM TAG MESSAGE". It returns a line of any other form unchanged.
func parseLogLine(line string) (at time.Time, message string) {
	fields := strings.SplitN(line, " ", 4)
	at, err := time.Parse(time.RFC3339Nano, fields[0])
	switch {
	case err != nil || len(fields) < 4:
		return time.Time{}, line
	case fields[2] == "P": // the message continues in the next line
		return at, strings.TrimSuffix(fields[3], "\n")
	}
	return at, fields[3]
}
