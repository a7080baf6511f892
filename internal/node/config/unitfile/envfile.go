package unitfile

import (
	"errors"
	"strings"
	"unicode/utf8"
)

const newline = "\r\n"

var errNotText = errors.New("it is not UTF-8 text")

// variable is one assignment of an environment file. Its name may be one that systemd then drops.
type variable struct {
	name, value string
}

// parseEnvironment reads an environment file. It looks like a shell script and is not: nothing is
// expanded, "export" means nothing, and a quote or "#" inside an unquoted value is a plain character.
// Before systemd 254, a backslash carried a comment on to the next line.
func parseEnvironment(text string, commentsContinue bool) ([]variable, error) {
	if strings.Contains(text, "\x00") {
		return nil, errNotText
	}
	var variables []variable
	for {
		if text = strings.TrimLeft(text, whitespace); text == "" {
			return variables, nil
		}
		if text[0] == '#' || text[0] == ';' {
			text = skipComment(text, commentsContinue)
			continue
		}
		end := 1 + strings.IndexAny(text[1:], "="+newline) // the first byte is part of the name, whatever it is
		if end == 0 {
			return variables, nil
		}
		name, separator := strings.TrimRight(text[:end], whitespace), text[end]
		if text = text[end+1:]; separator != '=' {
			continue
		}
		var value string
		value, text = CutValue(text)
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return nil, errNotText
		}
		variables = append(variables, variable{name, value})
	}
}

func skipComment(text string, continues bool) string {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && continues {
			i++
		} else if strings.IndexByte(newline, text[i]) >= 0 {
			return text[i:]
		}
	}
	return ""
}

// CutValue reads the value of an assignment: any number of quoted parts, and then at most one unquoted part.
func CutValue(text string) (value, rest string) {
	var out []byte
	for {
		switch text = strings.TrimLeft(text, " \t"); {
		case strings.HasPrefix(text, "'"):
			var part string
			part, text, _ = strings.Cut(text[1:], "'")
			out = append(out, part...)
		case strings.HasPrefix(text, `"`):
			out, text = appendDoubleQuoted(out, text[1:])
		default:
			out, text = appendUnquoted(out, text)
			return string(out), text
		}
	}
}

func appendDoubleQuoted(out []byte, text string) ([]byte, string) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			return out, text[i+1:]
		case c != '\\':
			out = append(out, c)
		case i+1 < len(text):
			if i++; strings.IndexByte("\"\\`$", text[i]) >= 0 {
				out = append(out, text[i])
			} else if text[i] != '\n' {
				out = append(out, c, text[i])
			}
		}
	}
	return out, ""
}

func appendUnquoted(out []byte, text string) ([]byte, string) {
	keep := len(out) // what is left once trailing blanks are cut
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '\r', '\n':
			return out[:keep], text[i:]
		case ' ', '\t':
			out = append(out, c)
		case '\\':
			if i++; i < len(text) && strings.IndexByte(newline, text[i]) < 0 {
				out = append(out, text[i])
			}
			keep = len(out)
		default:
			out = append(out, c)
			keep = len(out)
		}
	}
	return out[:keep], ""
}

func validVariable(name, value string) bool {
	for i := range len(name) {
		if name[i] != '_' && !isAlphanumeric(name[i]) {
			return false
		}
	}
	return name != "" && (name[0] < '0' || name[0] > '9') && utf8.ValidString(value)
}
