package api

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

const (
	hidden = "[hidden]"
	// hiddenPassword is the placeholder that url.URL.Redacted uses. It keeps a URL valid.
	hiddenPassword = "xxxxx"
	// No key or token is shorter than a bootstrap token. Most text is shorter, and then no pattern has to be compiled.
	shortestSecret = len("abcdef.0123456789abcdef")
)

// The patterns also match text in which %q has turned each line end into a backslash and a letter.
var (
	// This matches a token that stands alone, or is joined to a flag or to the word "token". It does not match the same
	// shape within a longer host name.
	bootstrapToken = lazyPattern(`((?:(?:^|[^\w.-]|\\[nrt])(?:-[\w-]*)?|(?i:token)[\w.-]*?)[a-z0-9]{6}\.)([a-z0-9]{16})(\.?(?:$|[^\w.-]|--))`)
	// This matches a word that may be an address with a password. It includes a preceding "user", "group" or "context",
	// which shows that the word is a name.
	userInformation = lazyPattern(`(?i)(?:\b(?:user|group|context) )?\S*:\S*@\S*`)
	// A PEM key that has lost its last line is hidden to the end of the text.
	pemKey = lazyPattern(`(?is)-*BEGIN [A-Z0-9 ]*PRIVATE KEY-.*?(?:END [A-Z0-9 ]*PRIVATE KEY-*|$)`)
	// This matches a JSON Web Token, such as a service account token or an OIDC token.
	webToken = lazyPattern(`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`)
	// This matches base64 lines of at least 256 bits each, and an optional shorter last line.
	base64Lines = lazyPattern(`(?:\\[nr])?[A-Za-z0-9+/]{43,}(?:(?:\s|\\[nr])+[A-Za-z0-9+/]{43,})*` +
		`(?:={1,2}|(?:[\r\n]|\\[nr])+[A-Za-z0-9+/]+=*| [A-Za-z0-9+/]+=+)?`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// HoldsSecret reports whether text almost certainly holds a key or a token. It matches less than Line hides:
// "node01.datacenterberlin" has the shape of a bootstrap token, but is probably a name.
func HoldsSecret(text string) bool {
	if len(text) < shortestSecret {
		return false
	}
	for _, match := range bootstrapToken().FindAllStringSubmatch(text, -1) {
		if secret := match[2]; strings.ContainsFunc(secret, unicode.IsDigit) && strings.ContainsFunc(secret, unicode.IsLetter) {
			return true
		}
	}
	return hideKeys(text) != text
}

// HideSecrets hides keys, tokens and passwords. It keeps the ID of a bootstrap token, which is public and identifies
// the token.
func HideSecrets(text string) string {
	if text = HidePasswords(text); len(text) < shortestSecret {
		return text
	}
	text = hideKeys(text)
	// One match uses up the character between two tokens, so a pass can miss every second one.
	for range 2 {
		text = bootstrapToken().ReplaceAllString(text, "${1}****************${3}")
	}
	return text
}

// HidePasswords hides the password of every address in the text, whether or not the address has a scheme or is a
// valid URL. After a scheme it hides the user too, which may be a token.
func HidePasswords(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return userInformation().ReplaceAllStringFunc(text, func(word string) string {
		start, end := strings.Index(word, ":")+1, strings.LastIndex(word, "@")
		// User "oidc:jane@example.com", system:node:w1@kubernetes and pause:3.10@sha256:... have the same shape.
		if strings.Contains(word, ` "`) || strings.HasPrefix(strings.TrimLeft(word, `"`), "system:") || strings.HasPrefix(word[end:], "@sha256:") {
			return word
		}
		if strings.HasPrefix(word[start:], "//") {
			start += len("//")
		}
		return word[:start] + hiddenPassword + word[end:]
	})
}

func hideKeys(text string) string {
	text = pemKey().ReplaceAllString(text, hidden)
	text = webToken().ReplaceAllString(text, hidden)
	return base64Lines().ReplaceAllStringFunc(text, func(match string) string {
		if isEncoded(match) {
			return hidden
		}
		return match
	})
}

// isEncoded distinguishes base64 from a long path or a hexadecimal ID, which use the same characters.
// In base64, about two characters in five are upper case, as many are lower case, and one in 64 is a slash.
func isEncoded(text string) bool {
	var upper, lower int
	for _, r := range text {
		switch {
		case unicode.IsUpper(r):
			upper++
		case unicode.IsLower(r):
			lower++
		}
	}
	return upper >= len(text)/4 && lower >= len(text)/8 && strings.Count(text, "/") <= len(text)/10
}
