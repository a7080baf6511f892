package install

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// SettingsFile is the environment file of the timer's service and of the pre-start hook.
const SettingsFile = "/etc/default/kubeadm-finalize"

const (
	variablePrefix  = "KUBEADM_FINALIZE_"
	metricsVariable = variablePrefix + "METRICS_FILE"

	correctSettings = "correct the settings, then run the service to check them:  systemctl start " + service
)

// variables are all that SettingsFile may set.
var variables = []string{variablePrefix + "ARGS", variablePrefix + "RUN_ARGS", metricsVariable}

// assignment is one NAME=value of SettingsFile.
type assignment struct {
	line        int
	name, value string
	// source is the assignment as it was written, with its quotes and continuation lines.
	source string
}

// CheckSettings returns an error if a line of SettingsFile would not have the effect that its author intended.
// systemd skips such a line, or the whole file, and starts the unit anyway.
func CheckSettings(root hostfs.Root) error {
	_, err := readSettings(root)
	return err
}

// readSettings returns the assignments of SettingsFile. Its errors never quote the file, which may hold a token.
func readSettings(root hostfs.Root) ([]assignment, error) {
	data, err := root.ReadFile(SettingsFile)
	if errors.Is(err, fs.ErrNotExist) {
		entry, entryErr := root.Entry(SettingsFile)
		if entryErr != nil || entry.Kind == hostfs.Absent {
			return nil, entryErr
		}
		err = errors.New(SettingsFile + " is a link to a file that does not exist")
	}
	if err != nil {
		return nil, remedy.With(err, correctSettings)
	}
	settings, err := parseSettings(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(hostfs.Text(data))))
	return settings, remedy.With(err, correctSettings)
}

func parseSettings(text string) ([]assignment, error) {
	var settings []assignment
	for number := 1; text != ""; number++ {
		line, rest, _ := strings.Cut(text, "\n")
		name, _, assigns := strings.Cut(line, "=")
		var fault error
		switch trimmed := strings.TrimLeft(line, " \t"); {
		case strings.Contains(line, "\x00"):
			fault = errNotText
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case !assigns:
			fault = errors.New("the line is neither NAME=value nor a comment")
		default:
			value, after := unitfile.CutValue(text[len(name)+1:])
			next := assignment{number, strings.Trim(name, " \t"), value, strings.TrimSuffix(text, after)}
			if fault = next.check(settings); fault == nil {
				settings = append(settings, next)
				number, rest = number+strings.Count(next.source, "\n"), strings.TrimPrefix(after, "\n")
			}
		}
		if fault != nil {
			return nil, fmt.Errorf("%s, line %d: %w", SettingsFile, number, fault)
		}
		text = rest
	}
	return settings, nil
}

var errNotText = errors.New("the line is not UTF-8 text; save the file as UTF-8")

// check returns why the assignment would be lost, or would cause the loss of another line.
func (a assignment) check(earlier []assignment) error {
	isComment := func(word string) bool { return strings.HasPrefix(word, "#") }
	replaced := slices.IndexFunc(earlier, func(other assignment) bool {
		return other.name == a.name && other.value != "" && other.value != a.value
	})
	switch {
	case !utf8.ValidString(a.source) || strings.Contains(a.source, "\x00"):
		return errNotText
	case strings.HasPrefix(a.name, "export"):
		return errors.New(`systemd ignores a line that begins with "export"; remove that word`)
	case !slices.Contains(variables, a.name):
		return fmt.Errorf("the variable is not one of %s", strings.Join(variables, ", "))
	case replaced >= 0:
		return fmt.Errorf("%s is set a second time, which discards line %d; keep only one of the two lines", a.name, earlier[replaced].line)
	case strings.Contains(a.value, "$"):
		return errors.New(`systemd does not expand "$" in this file; write the value in full`)
	case strings.Contains(a.value, variablePrefix):
		return errors.New("the value contains another assignment; close its quotes, remove a backslash at its end, or start a new line")
	case slices.ContainsFunc(strings.Fields(a.value), isComment):
		return errors.New("systemd treats a comment after a value as part of the value; move the comment to a separate line")
	case a.name == metricsVariable && a.value != "" && !path.IsAbs(a.value):
		return fmt.Errorf("%s must be an absolute path, or empty for no metrics", a.name)
	}
	return nil
}

// withPlainSettings returns a view of root in which SettingsFile holds only its assignments, in the
// form that every version of systemd reads: UTF-8 without a byte order mark, comments or carriage returns.
func withPlainSettings(root hostfs.Root, settings []assignment) (hostfs.Root, error) {
	var text []byte
	for _, setting := range settings {
		text = append(text, setting.source+"\n"...)
	}
	return root.With(SettingsFile, hostfs.Entry{Kind: hostfs.File, Data: text})
}
