package launch

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func statLine(ticks int) string {
	return fmt.Sprintf("9 (a) b) S%s %d 0 0\n", strings.Repeat(" 0", 18), ticks)
}

func TestWhichProcessIsTheKubelet(t *testing.T) {
	two := files{
		"/proc/stat":      "cpu 1\nbtime 1000\n",
		"/proc/8/cmdline": "kubelet", "/proc/8/stat": statLine(900), "/proc/8/status": "PPid:\t4\n",
		"/proc/9/cmdline": "kubelet", "/proc/9/stat": statLine(250),
	}
	for name, tc := range map[string]struct {
		files         files
		mainPID, want int
	}{
		"no /proc":          {nil, 0, 0},
		"plain":             {files{"/proc/9/cmdline": "/usr/bin/kubelet", "/proc/9/comm": "kubelet\n", "/proc/9/status": "Uid:\t0\t0\t0\t0\nNSpid:\t9\n"}, 0, 9},
		"hyperkube":         {files{"/proc/9/cmdline": "/hyperkube kubelet --v=2", "/proc/9/comm": "hyperkube\n"}, 0, 9},
		"nested container":  {files{"/proc/9/cmdline": "kubelet", "/proc/9/status": "NSpid:\t9\t200\n"}, 0, 0},
		"another user's":    {files{"/proc/9/cmdline": "kubelet", "/proc/9/status": fmt.Sprintf("Uid:\t%d\t0\t0\t0\n", os.Geteuid()+1)}, 0, 0},
		"zombie":            {files{"/proc/9/cmdline": "", "/proc/9/comm": "kubelet\n"}, 9, 0},
		"version check":     {files{"/proc/9/cmdline": "kubelet --version"}, 0, 0},
		"a like name":       {files{"/proc/9/cmdline": "kubelet-csr-approver --kubeconfig=/kc"}, 0, 0},
		"a pager":           {files{"/proc/9/cmdline": "journalctl -u kubelet"}, 0, 0},
		"renamed, in unit":  {files{"/proc/9/cmdline": "/opt/node-agent --kubeconfig=/kc", "/proc/9/comm": "node-agent\n"}, 9, 9},
		"wrapper, in unit":  {files{"/proc/9/cmdline": "/bin/sh /opt/start --kubeconfig=/kc"}, 9, 0},
		"the oldest":        {two, 0, 9},
		"the unit's":        {two, 8, 8},
		"the wrapper's own": {two, 4, 8},
	} {
		got := 0
		if found := scanProcesses(layout(t, "", tc.files), tc.mainPID).kubelet; found != nil {
			got = found.PID
		}
		if got != tc.want {
			t.Errorf("%s: got process %d, want %d", name, got, tc.want)
		}
	}
	if got, want := FindProcess(layout(t, "", two)).StartedAt, time.UnixMilli(1_002_500); !got.Equal(want) {
		t.Errorf("it started at %v, want %v", got, want)
	}
}

func TestThisMachinesProcIsNotAForeignRoots(t *testing.T) {
	root := layout(t, "", files{"/proc": "-> /proc", "/etc/hostname": "foreign\n"})
	if got := hostname(root); got != "foreign" {
		t.Errorf("got %q", got)
	}
}
