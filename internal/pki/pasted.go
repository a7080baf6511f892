package pki

import (
	"encoding/pem"
	"regexp"
	"strings"
)

var boundary = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 #]+-----`)

// Blocks returns the whole PEM blocks in text that a person has carried here: it may be indented,
// rewrapped, or joined into one line.
func Blocks(text []byte) []*pem.Block {
	var tidy strings.Builder
	for line := range strings.Lines(boundary.ReplaceAllString(string(text), "\n$0\n")) {
		if line = strings.TrimSpace(line); !boundary.MatchString(line) {
			line = strings.Join(strings.Fields(line), "")
		}
		tidy.WriteString(line + "\n")
	}
	blocks, _ := SplitPEM([]byte(tidy.String()))
	return blocks
}

// SplitPEM returns the whole blocks as Kubernetes would read them, and the text after the last.
func SplitPEM(data []byte) (blocks []*pem.Block, rest []byte) {
	block, rest := pem.Decode(data)
	for ; block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks, rest
}
