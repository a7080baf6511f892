// Package unitfile reads a systemd service's unit and environment files as systemd does, and
// works out the command line that they give. Each word keeps the name of the file that it came from.
//
// go-systemd's parser is not used: it stops at lines of 2048 bytes, and knows neither drop-ins,
// quoting nor variables.
package unitfile

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// Unknown stands in a Word for a specifier that only the running system can expand, such as %b.
// No real argument can hold it.
const Unknown = "\x00"

const maxIgnored = 1000

// Word is an argument or a value, with the file that it came from.
type Word struct {
	Text, Source string
}

// Texts returns the words without their sources.
func Texts(words []Word) (texts []string) {
	for _, word := range words {
		texts = append(texts, word.Text)
	}
	return texts
}

// Service is the part of a unit that shapes its command line.
type Service struct {
	// CommandKey names the setting that Commands are read from. It is ExecStart if empty.
	CommandKey       string
	Commands         []Command
	Environment      map[string]Word
	EnvironmentFiles []EnvironmentFile
	Unset            []string
	WorkingDirectory string
	RootDirectory    string
	RootImage        string
	Ignored          []Ignored
	// Effective is the whole environment, once Reader.Arguments has read its files.
	Effective map[string]Word
}

// Command is one ExecStart= command, before variables are expanded.
type Command struct {
	Program string
	Args    []string // without the program's name
	Literal bool     // the ":" prefix: variables are not expanded
	Source  string
}

// EnvironmentFile is one EnvironmentFile= entry.
type EnvironmentFile struct {
	Pattern  string
	Optional bool
}

// Ignored is text that never reaches the command line. The text may be secret; the reason is not.
type Ignored struct {
	Word
	Reason string
}

// Apply reads one unit file or drop-in into the service. After an error, the lines before it have been applied.
func (s *Service) Apply(source string, data []byte, specifiers Specifiers) error {
	for line, err := range assignments(string(data)) {
		if err == nil {
			err = s.assign(source, line, specifiers)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", source, line.number, err)
		}
	}
	return nil
}

func (s *Service) assign(source string, line assignment, specifiers Specifiers) error {
	value := Word{line.value, source}
	if line.section != "Service" {
		if line.section != "Unit" {
			s.ignore(value, "it is not in a [Service] section")
		}
		return nil
	}
	switch line.key {
	case cmp.Or(s.CommandKey, "ExecStart"):
		return s.assignCommands(value, specifiers)
	case "Environment":
		s.assignEnvironment(value, specifiers)
	case "EnvironmentFile":
		expanded, err := specifiers.expand(line.value)
		pattern, optional := strings.CutPrefix(expanded, "-")
		if line.value == "" {
			s.EnvironmentFiles = nil
		} else if err == nil && path.IsAbs(pattern) && len(pattern) <= maxPath {
			s.EnvironmentFiles = append(s.EnvironmentFiles, EnvironmentFile{path.Clean(pattern), optional})
		}
	case "UnsetEnvironment":
		if line.value == "" {
			s.Unset = nil
		}
		words, _ := split(line.value, strict)
		s.Unset = append(s.Unset, words...)
	case "WorkingDirectory":
		if dir, err := specifiers.expand(line.value); err == nil && len(dir) <= maxPath {
			s.WorkingDirectory = dir
		}
	case "RootDirectory":
		s.RootDirectory = line.value
	case "RootImage":
		s.RootImage = line.value
	default:
		if !strings.HasPrefix(line.key, "Exec") {
			s.ignore(Word{line.key + "=" + line.value, source}, "it is on a line that is neither Environment= nor ExecStart=")
		}
	}
	return nil
}

func (s *Service) assignEnvironment(value Word, specifiers Specifiers) {
	if value.Text == "" {
		s.Environment = nil
		return
	}
	words, err := split(value.Text, strict)
	if err != nil {
		s.ignore(value, "its Environment= line has "+err.Error())
	}
	for _, word := range words {
		expanded, err := specifiers.expand(word)
		if err != nil {
			s.ignore(Word{word, value.Source}, "its Environment= entry has "+err.Error())
		} else if !s.Set(Word{expanded, value.Source}) {
			s.ignore(Word{word, value.Source}, "an Environment= value with spaces needs quotes")
		}
	}
}

// Set adds NAME=value to the environment, and reports whether systemd accepts it.
func (s *Service) Set(assignment Word) bool {
	name, value, found := strings.Cut(assignment.Text, "=")
	if !found || !validVariable(name, value) {
		return false
	}
	if s.Environment == nil {
		s.Environment = map[string]Word{}
	}
	s.Environment[name] = Word{value, assignment.Source}
	return true
}

// ignore records text that never reaches the command line. It keeps only text that looks like a flag, because the rest
// of a unit is irrelevant here.
func (s *Service) ignore(text Word, reason string) {
	if strings.Contains(text.Text, "--") && len(s.Ignored) < maxIgnored {
		s.Ignored = append(s.Ignored, Ignored{text, reason})
	}
}
