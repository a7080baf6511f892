// Package yamllimit refuses YAML or JSON that would be costly to decode, before it is decoded.
package yamllimit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth      = 64
	maxSeparators = 50_000  // bounds the number of values without parsing
	maxValues     = 100_000 // with aliases expanded
	maxBytes      = 4 << 20 // with aliases expanded
)

var errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)

// Check returns an error if data is past a limit. Syntax is left to the decoder that follows.
func Check(data []byte) error {
	if plainlyWithin(data) {
		return nil
	}
	return measure(data)
}

// plainlyWithin is a quick check that saves parsing kubeadm's own files twice. A small text without aliases can exceed
// only the limit on depth. Every level of nesting needs a bracket, or one more column of indentation or indicators, and
// each of those opens at most two levels. Counting them gives an upper bound on the depth.
func plainlyWithin(data []byte) bool {
	if len(data) > 16<<10 {
		return false
	}
	var brackets, run, longestRun int
	for _, b := range data {
		switch b {
		case '&', 0: // an anchor, which any alias needs, or UTF-16
			return false
		case ' ', '\t', '-', '?', ':':
			run++
			longestRun = max(longestRun, run)
			continue
		case '[', '{':
			brackets++
		}
		run = 0
	}
	return 2*(brackets+longestRun+2) <= maxDepth
}

func measure(data []byte) error {
	separators := 0
	for _, b := range data {
		if strings.IndexByte("\n\r,[{:?", b) >= 0 {
			separators++
		}
	}
	if separators > maxSeparators {
		return fmt.Errorf("more than the limit of %d lines and separators", maxSeparators)
	}

	var total size
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			if err := total.add(&document, 0); err != nil {
				return err
			}
		case strings.Contains(err.Error(), "exceeded max depth"):
			return errTooDeep
		case bytes.ContainsRune(data, '&') && bytes.ContainsRune(data, '*'):
			// A more lenient decoder would expand aliases that were never measured.
			return Redact(err)
		default:
			return nil
		}
	}
}

type size struct{ values, bytes int }

func (s *size) add(node *yaml.Node, depth int) error {
	s.values++
	s.bytes += len(node.Value)
	switch {
	case depth > maxDepth:
		return errTooDeep
	case s.values > maxValues || s.bytes > maxBytes:
		return fmt.Errorf("its aliases expand past the limit of %d values or %d MiB", maxValues, maxBytes>>20)
	case node.Alias != nil:
		return s.add(node.Alias, depth+1)
	}
	for _, child := range node.Content {
		if err := s.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

var quotesNothing = regexp.MustCompile(`line \d+: [a-z ':,<>\[\]{}-]+$|illegal base64 data|control characters are not allowed|duplicate name|cannot unmarshal [a-z]+ into Go struct field [\w.-]+`)

// Redact keeps only the part of a decoder's error that cannot quote the file, which may hold a key.
func Redact(err error) error {
	if safe := quotesNothing.FindString(err.Error()); safe != "" {
		return fmt.Errorf("cannot be decoded: %s", safe)
	}
	return errors.New("cannot be decoded: it is not the YAML or JSON expected here")
}
