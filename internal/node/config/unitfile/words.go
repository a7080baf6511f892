package unitfile

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// syntax is one of systemd's ways of splitting text into words. All of them honour both kinds of quote.
type syntax int

const (
	strict   syntax = iota // Environment=: C escapes, and an unknown one is an error
	tolerant               // ExecStart=: C escapes, and an unknown one stays as written
	relaxed                // the value of $VAR: a backslash quotes the next byte, and nothing is an error
)

var (
	errOpenQuote = errors.New("a quote that is never closed")
	errBadEscape = errors.New("an unknown backslash escape")
)

// split returns the words of text. After an error, it returns those that came before.
func split(text string, rules syntax) ([]string, error) {
	var words []string
	for {
		if text = strings.TrimLeft(text, whitespace); text == "" {
			return words, nil
		}
		word, rest, err := cutWord(text, rules)
		if err != nil {
			return words, err
		}
		words, text = append(words, word), rest
	}
}

// splitCommands splits an ExecStart= value, in which a lone ";" begins another command. No list is empty.
// After an error, it returns the commands that came before.
func splitCommands(text string) ([][]string, error) {
	var lists [][]string
	for begins := true; ; {
		if text = strings.TrimLeft(text, whitespace); text == "" {
			return lists, nil
		}
		word, rest, err := cutWord(text, tolerant)
		if err != nil && !begins {
			lists = lists[:len(lists)-1]
		}
		if err != nil {
			return lists, err
		}
		written := text[:len(text)-len(rest)]
		if written == `\;` && !begins {
			word = ";"
		}
		switch {
		case written == ";":
		case begins:
			lists = append(lists, []string{word})
		default:
			lists[len(lists)-1] = append(lists[len(lists)-1], word)
		}
		begins, text = written == ";", rest
	}
}

func cutWord(text string, rules syntax) (word, rest string, err error) {
	var out strings.Builder
	var quote byte
	for ; text != ""; text = text[1:] {
		switch c := text[0]; {
		case c == '\\':
			decoded, length := unescape(text[1:], rules)
			if length < 0 {
				return "", "", errBadEscape
			}
			out.WriteString(decoded)
			text = text[length:]
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && strings.IndexByte(whitespace, c) >= 0:
			return out.String(), text, nil
		default:
			out.WriteByte(c)
		}
	}
	if quote != 0 && rules != relaxed {
		return "", "", errOpenQuote
	}
	return out.String(), "", nil
}

// unescape decodes what follows a backslash, and says how many bytes that took, or -1.
func unescape(text string, rules syntax) (decoded string, length int) {
	next := text[:min(1, len(text))]
	if rules == relaxed {
		return next, len(next)
	}
	switch next {
	case "s":
		return " ", 1
	case `"`, "'":
		return next, 1
	}
	// Past those three, systemd's escapes are Go's. The longest has nine bytes.
	escape := `\` + text[:min(9, len(text))]
	value, multibyte, tail, err := strconv.UnquoteChar(escape, 0)
	switch length = len(escape) - len(tail) - 1; {
	case err == nil && value != 0 && multibyte:
		return string(utf8.AppendRune(nil, value)), length
	case err == nil && value != 0:
		return string([]byte{byte(value)}), length
	case rules == tolerant:
		return `\` + next, len(next)
	}
	return "", -1
}
