package remedy

import (
	"strconv"
	"strings"
	"unicode"
)

// Quote makes outside text, such as a path, one word of a shell command in a next step. The result
// is printable and on one line, and the command can be pasted into bash as it is.
func Quote(word string) string {
	isSpecial := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+:@", r)
	}
	if word != "" && !strings.ContainsFunc(word, isSpecial) {
		return word
	}
	// Between $' and ', the shell reads the same escapes as Go does.
	quoted := strconv.Quote(word)
	escaped := quoted[1 : len(quoted)-1]
	if escaped == word && !strings.Contains(word, "'") {
		return "'" + word + "'"
	}
	return "$'" + strings.ReplaceAll(escaped, "'", `\'`) + "'"
}
