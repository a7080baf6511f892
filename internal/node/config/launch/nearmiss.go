package launch

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
)

// maxNearMisses keeps a generated file from flooding the report.
const maxNearMisses = 20

var (
	separators = strings.NewReplacer("-", "", "_", "")
	flagInText = regexp.MustCompile(`--([a-z_-]+)(?:=([^\s"']*))?`)
)

// resembles reports whether two names differ only in case, dashes, underscores and a plural s.
func resembles(a, b string) bool {
	fold := func(name string) string { return strings.TrimSuffix(strings.ToLower(separators.Replace(name)), "s") }
	return fold(a) == fold(b)
}

// resembledFlag returns the credential flag that name resembles, or "".
func resembledFlag(name string) string {
	if i := slices.IndexFunc(credentialFlags, func(flag string) bool { return resembles(name, flag) }); i >= 0 {
		return credentialFlags[i]
	}
	return ""
}

func (r *reading) nearMiss(format string, args ...any) {
	if warning := warn(NearMiss, format, args...); len(r.warnings) < maxNearMisses && !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

// warnIgnored points out credential flags that are written down, but that the kubelet never gets.
func (r *reading) warnIgnored(ignored []unitfile.Ignored, effective flags) {
	for _, name := range slices.Sorted(maps.Keys(effective.values)) {
		if value := effective.values[name]; strings.Contains(name+value.Text, " --") {
			ignored = append(ignored, unitfile.Ignored{Word: value, Reason: "it is inside another flag's value (${NAME} expands to one argument, while $NAME is split into words)"})
		}
	}
	for _, text := range ignored {
		for _, match := range flagInText.FindAllStringSubmatch(text.Text, maxNearMisses*10) {
			name, value := strings.ReplaceAll(match[1], "_", "-"), match[2]
			if name == rotateFlag && value == "" {
				value = "true"
			}
			got, set := effective.values[name]
			if slices.Contains(credentialFlags, name) && (!set || value != "" && got.Text != value) {
				r.nearMiss("--%s in %s never reaches the kubelet: %s", name, text.Source, text.Reason)
			}
		}
	}
}
