package pki

import (
	"encoding/pem"
	"regexp"
	"strings"
)

var boundary = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 #]+-----`)

// Blocks returns the complete PEM blocks in text that may have been copied and pasted. The text may be indented,
// rewrapped, or joined into one line.
func Blocks(text []byte) []*pem.Block {
	var tidy strings.Builder
	for line := range strings.Lines(boundary.ReplaceAllString(string(text), "\n$0\n")) {
		line = strings.TrimSpace(line)
		if !boundary.MatchString(line) {
			line = strings.Join(strings.Fields(line), "")
		}
		tidy.WriteString(line + "\n")
	}
	blocks, _ := SplitPEM([]byte(tidy.String()))
	return blocks
}

// SplitPEM returns the complete PEM blocks as Kubernetes would read them, and the text after the last block.
func SplitPEM(data []byte) (blocks []*pem.Block, rest []byte) {
	block, rest := pem.Decode(data)
	for ; block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks, rest
}
