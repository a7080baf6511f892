package survey

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// The patterns are compiled at first use, because most runs read no log.
var (
	// fatalLine matches what any version of the kubelet, a control-plane component or etcd logs when it exits with an
	// error, in text or JSON.
	fatalLine = lazyPattern(`^(F\d{4} |Error: |panic: |fatal error: )|"(command failed|Failed to (run|start|load|validate) )|"level":"(fatal|panic)"|^[\d:. -]+ C \| `)
	errorLine = lazyPattern(`^E\d{4} |"level":"error"|level=(error|fatal)|^[\d:. -]+ E \| `)
	// klogHeader is the severity, time, process and source line in front of each message.
	klogHeader = lazyPattern(`^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] `)
	// longValue is how klog prints a value that has several lines.
	longValue = lazyPattern(`=<\n(\t.*\n)+ >`)
	// hookLine matches the output of the pre-start hook, which appears in the log of the kubelet's unit.
	hookLine = lazyPattern(`^(\[[a-z-]+\] |(error|warning|info)( \w+)?: |to [a-z])`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// exitReason picks the line of the kubelet's log that says why it has exited.
func exitReason(log string) string {
	line, _ := lastError(strings.Join(slices.DeleteFunc(strings.Split(log, "\n"), hookLine().MatchString), "\n"))
	return line
}

// lastError returns the last fatal message in a log, or else its last error, or else its last line. The result is safe
// to print.
func lastError(log string) (line string, isError bool) {
	log = longValue().ReplaceAllStringFunc(log, func(value string) string { return strings.Join(strings.Fields(value), " ") })
	// Secrets are hidden before the log is split, because one line of a key cannot be recognized.
	lines := slices.DeleteFunc(strings.Split(api.HideSecrets(log), "\n"), func(line string) bool { return line == "" || line != strings.TrimLeft(line, " \t") })
	slices.Reverse(lines)
	for _, pattern := range []*regexp.Regexp{fatalLine(), errorLine()} {
		if at := slices.IndexFunc(lines, pattern.MatchString); at >= 0 {
			return message(lines[at]), true
		}
	}
	if len(lines) == 0 {
		return "", false
	}
	return message(lines[0]), false
}

// message removes the time, the source line and any stack trace from one line of a log.
func message(line string) string {
	var fields struct{ Msg, Err, Error string }
	if json.Unmarshal([]byte(line), &fields) == nil && fields.Msg != "" {
		return api.Clip(strings.TrimSuffix(fields.Msg+": "+cmp.Or(fields.Error, fields.Err), ": "))
	}
	return api.Clip(klogHeader().ReplaceAllString(line, ""))
}
