package kubeadmconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
)

// split returns each document of a YAML stream, in which a document may be JSON. kubeadm looks for lines of dashes, but
// split parses the stream. That way no document is silently merged into its neighbor, and errors count lines from the
// top of the file.
func split(data []byte) ([][]byte, error) {
	var documents [][]byte
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, yamllimit.Redact(err)
		}
		if line := secondKind(&node); line != 0 {
			return nil, fmt.Errorf(`line %d: a document has "kind" twice; put a line of --- between documents`, line)
		}
		text, err := yaml.Marshal(&node)
		if err != nil {
			return nil, yamllimit.Redact(err)
		}
		documents = append(documents, text)
	}
}

// secondKind returns the line of a second "kind" key, which shows that the separator between two documents is missing.
// It returns 0 if there is none.
func secondKind(document *yaml.Node) int {
	seen := false
	for _, mapping := range document.Content {
		for i, key := range mapping.Content {
			if i%2 != 0 || key.Value != "kind" {
				continue
			}
			if seen {
				return key.Line
			}
			seen = true
		}
	}
	return 0
}
