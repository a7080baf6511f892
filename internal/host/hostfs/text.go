package hostfs

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns a file's bytes as UTF-8 with no byte order mark. Editors on Windows write such a mark, and may write UTF-16.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode, and does not fail
	return text
}
