package survey

import (
	"strings"
	"testing"
)

func TestExitReason(t *testing.T) {
	const noise = "I1231 04:00:00.000000     812 server.go:529] \"Kubelet version\"\n"
	const hook = "[kubelet-finalize] Nothing to do\nwarning ServerUnreachable: no answer\n  to fix it: check the network\n"
	for name, test := range map[string]struct{ log, want string }{
		"a current kubelet": {
			noise + `E1231 04:00:01.000000     812 run.go:72] "command failed" err="failed to run Kubelet: no runtime"` + "\n" + hook + noise,
			`"command failed" err="failed to run Kubelet: no runtime"`,
		},
		"the last of several starts":   {"Error: first\n" + noise + "Error: second\n", "Error: second"},
		"an old kubelet, with a stack": {"F1231 04:00:01.000000     812 server.go:274] failed to run Kubelet: bad\ngoroutine 1 [running]:\n\tmain.go:1\n", "failed to run Kubelet: bad"},
		"before later errors": {
			`E1231 04:00:01.000000     812 kubelet.go:1688] "Failed to start ContainerManager" err="policy"` + "\nE1231 04:00:01.100000     812 event.go:1] lost\n",
			`"Failed to start ContainerManager" err="policy"`,
		},
		"an error of several lines": {
			"E1231 04:00:01.000000     812 run.go:72] \"command failed\" err=<\n\tunknown labels\n\tuse others\n >\n", `"command failed" err=< unknown labels use others >`,
		},
		"an unknown error":    {"E1231 04:00:01.000000     812 new.go:1] something new\n" + noise, "something new"},
		"a wrapper's message": {"kubelet.sh: line 3: not found\n" + hook, "kubelet.sh: line 3: not found"},
		"an escape":           {"Error: \x1b[2J\n", `Error: \x1b[2J`},
		"nothing":             {hook, ""},
	} {
		if got := exitReason(test.log); got != test.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := exitReason("Error: bad token abcdef.0123456789abcdef\n"); strings.Contains(got, "0123456789abcdef") {
		t.Errorf("a token is quoted: %s", got)
	}
}
