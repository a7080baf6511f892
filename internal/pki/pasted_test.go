package pki_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestBlocksReadsPEMAsPeopleCarryIt(t *testing.T) {
	pair := testpki.NewCA(testpki.Spec{}).Intermediate(testpki.Spec{}).Issue(testpki.Spec{})
	clean := string(pair.CertPEM())
	for name, text := range map[string]string{
		"clean":            clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"indented":         "  " + strings.ReplaceAll(clean, "\n", "\n  "),
		"one line":         strings.ReplaceAll(clean, "\n", " "),
		"no line ends":     strings.ReplaceAll(clean, "\n", ""),
		"blank lines":      strings.ReplaceAll(clean, "\n", " \n\n"),
		"text around it":   "Subject: w1\n\n" + clean + "Regards\n",
		"no final newline": strings.TrimSpace(clean),
	} {
		blocks := pki.Blocks([]byte(text))
		if len(blocks) != 2 || !bytes.Equal(blocks[0].Bytes, pair.Cert.Raw) || !bytes.Equal(blocks[1].Bytes, pair.Chain[0].Raw) {
			t.Errorf("%s: the %d blocks are not the two certificates", name, len(blocks))
		}
	}
	if blocks := pki.Blocks([]byte(clean[:200])); len(blocks) != 0 {
		t.Errorf("a truncated file gave %d blocks", len(blocks))
	}
}
