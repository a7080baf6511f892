package launch

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
)

const (
	rotateFlag   = "rotate-certificates"
	rotationGate = "RotateKubeletClientCertificate" // could turn rotation off until Kubernetes 1.19
)

// credentialFlags decide which credential the kubelet uses.
var credentialFlags = []string{rotateFlag, "config", "config-dir", "kubeconfig", "bootstrap-kubeconfig", "cert-dir", "hostname-override"}

// flags are a parsed command line.
type flags struct {
	values map[string]unitfile.Word // the last of each; a boolean is "true" or "false"
	gate   unitfile.Word            // rotationGate in any --feature-gates
}

// parseFlags reads arguments as the kubelet's pflag does. pflag itself is not used, because it cannot tell where each
// argument came from, and would need every flag of every kubelet version. An error means that the kubelet would refuse
// the arguments.
func parseFlags(args []unitfile.Word) (flags, error) {
	parsed := flags{values: map[string]unitfile.Word{}}
	for previous := ""; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		if arg.Text == "--" {
			if len(args) > 0 {
				return parsed, strayArgument(args[0], "")
			}
			break
		}
		name, value, hasValue := splitFlag(arg.Text)
		if name == "" {
			return parsed, strayArgument(arg, previous)
		}
		kind := kindOf(name)
		if meant := resembledFlag(name); kind == unknownFlag && meant != "" {
			return parsed, fmt.Errorf("%s has the unknown flag %q; it should probably be --%s", arg.Source, "--"+name, meant)
		}
		switch {
		case strings.ContainsAny(name, " \t\r\n"):
			return parsed, fmt.Errorf("%s gives the kubelet several words as one flag (${NAME} expands to one argument, while $NAME is split into words)", arg.Source)
		case hasValue:
		case kind == valueFlag && len(args) == 0:
			return parsed, fmt.Errorf("--%s in %s has no value", name, arg.Source)
		case kind == valueFlag, kind == unknownFlag && len(args) > 0 && !strings.HasPrefix(args[0].Text, "-"):
			value, args = args[0].Text, args[1:]
		default:
			value = "true"
		}
		if err := parsed.set(name, unitfile.Word{Text: value, Source: arg.Source}); err != nil {
			return parsed, err
		}
		previous = ""
		if kind != unknownFlag {
			previous = name
		}
	}
	return parsed, nil
}

// splitFlag returns no name for what is not a flag. The kubelet's only short flags are -v and -h.
func splitFlag(arg string) (name, value string, hasValue bool) {
	if long, ok := strings.CutPrefix(arg, "--"); ok && !strings.HasPrefix(long, "-") {
		name, value, hasValue = strings.Cut(long, "=")
		return strings.ReplaceAll(name, "_", "-"), value, hasValue
	}
	if level, ok := strings.CutPrefix(arg, "-v"); ok {
		return "v", strings.TrimPrefix(level, "="), level != ""
	}
	if arg == "-h" {
		return "help", "", false
	}
	return "", "", false
}

func (f *flags) set(name string, value unitfile.Word) error {
	switch {
	case kindOf(name) == booleanFlag:
		on, err := strconv.ParseBool(value.Text)
		if err != nil {
			return fmt.Errorf("--%s in %s is neither true nor false", name, value.Source)
		}
		value.Text = strconv.FormatBool(on)
	case name == "experimental-bootstrap-kubeconfig":
		name = "bootstrap-kubeconfig"
	case name == "feature-gates":
		for pair := range strings.SplitSeq(value.Text, ",") {
			gate, state, _ := strings.Cut(pair, "=")
			if on, err := strconv.ParseBool(strings.TrimSpace(state)); err == nil && strings.TrimSpace(gate) == rotationGate {
				f.gate = unitfile.Word{Text: strconv.FormatBool(on), Source: value.Source}
			}
		}
	}
	f.values[name] = value
	return nil
}

// strayArgument quotes the argument only if it cannot be a token that was pasted in the wrong place.
func strayArgument(arg unitfile.Word, previous string) error {
	_, notBoolean := strconv.ParseBool(arg.Text)
	name, _, _ := strings.Cut(strings.TrimLeft(arg.Text, "-"), "=")
	switch {
	case notBoolean == nil && kindOf(previous) == booleanFlag:
		return fmt.Errorf("%s has --%s %s, which must be written --%[2]s=%[3]s", arg.Source, previous, arg.Text)
	case kindOf(name) != unknownFlag:
		return fmt.Errorf("%s has %s without its two dashes", arg.Source, name)
	case arg.Text == "":
		return fmt.Errorf("%s gives the kubelet an empty argument (for an empty variable, ${NAME} gives an empty argument, while $NAME gives none)", arg.Source)
	case previous != "":
		return fmt.Errorf("%s has an argument that is not a flag, after --%s", arg.Source, previous)
	}
	return fmt.Errorf("%s has an argument that is not a flag", arg.Source)
}

func (f flags) describe(name string) string {
	if value, ok := f.values[name]; ok {
		return "--" + name + "=" + value.Text
	}
	return "no --" + name
}
