package unitfile

import (
	"errors"
	"iter"
	"strings"
	"unicode/utf8"
)

const (
	whitespace    = " \t\r\n"
	byteOrderMark = "\ufeff"
)

// assignment is one Key=value line. A line with no "=" has only a key.
type assignment struct {
	number              int
	section, key, value string
}

// assignments yields the settings of a unit file, and ends at the first line that systemd ends at.
func assignments(text string) iter.Seq2[assignment, error] {
	return func(yield func(assignment, error) bool) {
		section := ""
		for number, line := range logicalLines(text) {
			line = strings.Trim(line, whitespace)
			switch {
			case line == "":
			case !utf8.ValidString(line):
				yield(assignment{number: number}, errors.New("it is not UTF-8"))
				return
			case line[0] == '[' && !strings.HasSuffix(line, "]"):
				yield(assignment{number: number}, errors.New("a section header does not end with ]"))
				return
			case line[0] == '[':
				section = line[1 : len(line)-1]
			default:
				key, value, found := strings.Cut(line, "=")
				setting := assignment{number, section, strings.Trim(key, whitespace), strings.Trim(value, whitespace)}
				if !found {
					setting.key += " " // so that a bare "ExecStart" is not taken for a reset
				}
				if !yield(setting, nil) {
					return
				}
			}
		}
	}
}

// logicalLines drops comments, even amid a continuation, and joins lines that end in a backslash.
func logicalLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		number, markSeen := 0, false
		for text != "" {
			var line string
			line, text = cutLine(text)
			number++
			if trimmed := strings.TrimLeft(line, whitespace); strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, ";") {
				continue
			}
			if !markSeen {
				line, markSeen = strings.CutPrefix(line, byteOrderMark)
			}
			if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
				joined.WriteString(line[:len(line)-1] + " ")
				continue
			}
			if !yield(number, joined.String()+line) {
				return
			}
			joined.Reset()
		}
		yield(number, joined.String())
	}
}

// cutLine returns the first line of text. As in systemd, a line ending is a sequence of LF, CR and NUL in which no
// character repeats and nothing follows a NUL.
func cutLine(text string) (line, rest string) {
	const endings = "\n\r\x00"
	start := strings.IndexAny(text, endings)
	if start < 0 {
		return text, ""
	}
	end := start + 1
	for end < len(text) && text[end-1] != 0 && strings.Contains(endings, text[end:end+1]) && !strings.Contains(text[start:end], text[end:end+1]) {
		end++
	}
	return text[:start], text[end:]
}
