package unitfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	maxCommandLine = 2 << 20 // Linux's usual ARG_MAX
	maxArguments   = 10_000
)

var errTooLong = fmt.Errorf("more than the limit of %d arguments or %d MiB", maxArguments, maxCommandLine>>20)

// Arguments reads the service's environment files, and expands the variables in command.
// defaults are the manager's variables. What is dropped on the way is added to service.Ignored,
// and service.Effective becomes the environment that the command gets.
func (r *Reader) Arguments(service *Service, command Command, defaults map[string]Word) ([]Word, error) {
	if len(service.EnvironmentFiles) > maxFiles {
		return nil, fmt.Errorf("it has more than the limit of %d EnvironmentFile= lines", maxFiles)
	}
	environment := map[string]Word{}
	maps.Copy(environment, defaults)
	maps.Copy(environment, service.Environment)
	for _, entry := range service.EnvironmentFiles {
		if err := r.readEnvironment(service, entry, environment); err != nil {
			return nil, err
		}
	}
	for _, unset := range service.Unset {
		if name, value, exact := strings.Cut(unset, "="); !exact || environment[name].Text == value {
			delete(environment, name)
		}
	}

	service.Effective = environment

	expander := expander{environment: environment, used: map[string]bool{}}
	for _, arg := range command.Args {
		expander.add(Word{arg, command.Source}, command.Literal)
		if expander.full() {
			return nil, fmt.Errorf("the command line in %s expands to %w", command.Source, errTooLong)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		if !expander.used[name] {
			service.ignore(environment[name], "ExecStart= does not expand $"+name)
		}
	}
	return expander.words, nil
}

func (r *Reader) readEnvironment(service *Service, entry EnvironmentFile, environment map[string]Word) error {
	if strings.Contains(entry.Pattern, Unknown) {
		return fmt.Errorf("EnvironmentFile=%s has a specifier that only the running systemd can expand", strings.ReplaceAll(entry.Pattern, Unknown, "%"))
	}
	files, err := r.glob(entry.Pattern)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		files = []string{entry.Pattern} // reading it reports that it is missing
	}
	for _, file := range files {
		data, err := r.read(file)
		if err != nil && (!entry.Optional || !r.skipped(file, err)) {
			return err
		}
		variables, err := r.parseEnvironment(string(data))
		if err != nil && !entry.Optional {
			return fmt.Errorf("systemd cannot read %s: %w", file, err)
		} else if err != nil {
			service.ignore(Word{strings.ReplaceAll(string(data), "\x00", ""), file}, "systemd skips the whole file, because "+err.Error())
		}
		for _, variable := range variables {
			value := Word{variable.value, file}
			switch earlier := environment[variable.name]; {
			case strings.HasPrefix(variable.name, byteOrderMark):
				service.ignore(value, "the file's byte order mark becomes part of the variable's name")
			case !validVariable(variable.name, variable.value):
				service.ignore(Word{variable.name + "=" + variable.value, file}, `its line does not begin with NAME= ("export" is not allowed)`)
			default:
				service.ignore(earlier, "$"+variable.name+" is set again in "+file)
				environment[variable.name] = value
			}
		}
	}
	return nil
}

// parseEnvironment looks up systemd's version only for a file that versions read differently.
func (r *Reader) parseEnvironment(text string) ([]variable, error) {
	variables, err := parseEnvironment(text, false)
	if older, olderErr := parseEnvironment(text, true); !slices.Equal(variables, older) {
		if version := r.systemdVersion(); version > 0 && version < 254 {
			return older, olderErr
		}
	}
	return variables, err
}

type expander struct {
	environment map[string]Word
	used        map[string]bool
	words       []Word
	bytes       int
}

func (e *expander) full() bool { return e.bytes > maxCommandLine || len(e.words) > maxArguments }

func (e *expander) lookUp(name string) Word {
	e.used[name] = true
	e.bytes += len(e.environment[name].Text)
	return e.environment[name]
}

// add expands a lone $VAR into any number of words, and ${VAR} in place, never splitting it.
func (e *expander) add(arg Word, literal bool) {
	name, isVariable := strings.CutPrefix(arg.Text, "$")
	switch {
	case literal:
		e.words = append(e.words, arg)
	case isVariable && !strings.HasPrefix(name, "{") && !strings.HasPrefix(name, "$"):
		value := e.lookUp(name)
		texts, _ := split(value.Text, relaxed)
		for _, text := range texts[:min(len(texts), maxArguments+1)] {
			e.words = append(e.words, Word{text, value.Source})
		}
	default:
		e.words = append(e.words, e.substitute(arg))
	}
}

func (e *expander) substitute(arg Word) Word {
	var out strings.Builder
	for text := arg.Text; text != "" && !e.full(); {
		length := 1
		switch {
		case strings.HasPrefix(text, "$$"):
			out.WriteByte('$')
			length = 2
		case strings.HasPrefix(text, "${"):
			end := strings.IndexAny(text, "}:")
			if end < 0 {
				end = len(text) - 1
			}
			if length = end + 1; text[end] != '}' { // ${VAR:-default} stays as written
				out.WriteString(text[:length])
			} else if value := e.lookUp(text[2:end]); value.Text != "" {
				out.WriteString(value.Text)
				arg.Source = value.Source
			}
		default:
			out.WriteByte(text[0])
		}
		text = text[length:]
	}
	return Word{out.String(), arg.Source}
}
