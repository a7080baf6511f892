package launch

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
)

// process is a running kubelet with its command line.
type process struct {
	proc.Process
	invocation
	inUnit bool // a child of the unit's main process
}

// runningPrograms is what runs on the node.
type runningPrograms struct {
	kubelet      *process // never a distribution's
	distribution string
}

// FindProcess returns the running kubelet, or nil.
func FindProcess(root hostfs.Root) *proc.Process {
	if running := scanProcesses(root, 0).kubelet; running != nil {
		return &running.Process
	}
	return nil
}

// scanProcesses prefers the unit's main process, then a child of it, then the oldest kubelet.
func scanProcesses(root hostfs.Root, mainPID int) runningPrograms {
	var seen runningPrograms
	table, ok := proc.Open(root)
	if !ok {
		return seen
	}
	seen.consider(table, mainPID, mainPID)
	if seen.kubelet != nil {
		return seen
	}
	for _, pid := range table.PIDs() {
		seen.consider(table, pid, mainPID)
	}
	return seen
}

func (s *runningPrograms) consider(table proc.Table, pid, mainPID int) {
	// Reading cmdline can block on a stuck process's memory, but reading comm cannot. A copy of /proc may have no comm
	// file.
	if name := strings.TrimSpace(table.Read(pid, "comm")); pid == 0 || name != "" && pid != mainPID && !mayMatter(name) {
		return
	}
	argv := strings.Split(strings.TrimSuffix(table.Read(pid, "cmdline"), "\x00"), "\x00")
	args, isKubelet := kubeletArguments(argv[0], argv[1:])
	isKubelet = isKubelet || pid == mainPID && hasKubeletFlags(args)
	owner := distributionRunning(argv, isKubelet)
	if !isKubelet && owner == "" || slices.ContainsFunc(args, exitsAtOnce) {
		return
	}
	status := table.Status(pid)
	// A second PID means a nested container. Any user can give a process the name kubelet.
	if len(status["NSpid"]) > 1 || len(status["Uid"]) > 0 && !slices.Contains([]string{"0", strconv.Itoa(os.Geteuid())}, status["Uid"][0]) {
		return
	}
	if owner != "" {
		s.distribution = owner
		return
	}
	found := &process{
		Process:    proc.Process{PID: pid, StartedAt: table.StartedAt(pid)},
		invocation: invocation{argv[0], words(args, fmt.Sprintf("the command line of process %d", pid)), table.WorkingDirectory(pid), proxyOf(table, pid)},
	}
	found.inUnit = mainPID != 0 && slices.Equal(status["PPid"], []string{strconv.Itoa(mainPID)})
	if s.kubelet == nil || !s.kubelet.inUnit && (found.inUnit || found.StartedAt.Before(s.kubelet.StartedAt)) {
		s.kubelet = found
	}
}

// proxyOf returns a process's proxy variables. It finds none in a sandbox that may not read the process's environment.
// The result is used only when the unit does not show how the kubelet is started.
func proxyOf(table proc.Table, pid int) kube.ProxyVariables {
	variables := map[string]string{}
	for assignment := range strings.SplitSeq(table.Read(pid, "environ"), "\x00") {
		name, value, _ := strings.Cut(assignment, "=")
		variables[name] = value
	}
	return kube.ReadProxyVariables(func(name string) string { return variables[name] })
}

func words(args []string, source string) []unitfile.Word {
	words := make([]unitfile.Word, len(args))
	for i, arg := range args {
		words[i] = unitfile.Word{Text: arg, Source: source}
	}
	return words
}

// hasKubeletFlags distinguishes a renamed kubelet from a wrapper, whose arguments also name a script or a program.
func hasKubeletFlags(args []string) bool {
	flags, err := parseFlags(words(args, ""))
	return err == nil && flags.values["kubeconfig"].Text != ""
}

func mayMatter(comm string) bool {
	return strings.HasPrefix(comm, "kubelet") || comm == "hyperkube" || distributionRunning([]string{path.Base(comm), "agent"}, false) != ""
}

func exitsAtOnce(arg string) bool {
	return slices.Contains([]string{"--version", "--version=true", "--version=raw", "--help", "-h"}, arg)
}
