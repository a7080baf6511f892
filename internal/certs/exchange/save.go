package exchange

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Save writes a request or a certificate to a file. It overwrites only an earlier file of the same kind for the same
// node, so that a mistyped path cannot destroy a key or a CA.
func Save(ctx context.Context, root hostfs.Root, path string, content []byte) error {
	return change.Update(ctx, root, path, 0o644, func(present hostfs.Entry) ([]byte, error) {
		if len(bytes.TrimSpace(present.Data)) > 0 && describe(present.Data) != describe(content) {
			return nil, remedy.With(fmt.Errorf("%s already exists, and does not contain a %s", path, describe(content)), "use a different path for --out")
		}
		return content, nil
	})
}

// describe names the request or client certificate in content. It returns "" for any other content.
func describe(content []byte) string {
	blocks := pki.Blocks(content)
	if len(blocks) == 0 || slices.ContainsFunc(blocks, func(block *pem.Block) bool { return block.Type != blocks[0].Type }) {
		return ""
	}
	switch first := blocks[0]; first.Type {
	case certutil.CertificateRequestBlockType:
		if request, err := x509.ParseCertificateRequest(first.Bytes); err == nil {
			return "request for " + request.Subject.CommonName
		}
	case certutil.CertificateBlockType:
		// A kubelet's serving certificate has the same subject, but also alternative names.
		if cert, err := x509.ParseCertificate(first.Bytes); err == nil && len(cert.DNSNames)+len(cert.IPAddresses) == 0 {
			return "client certificate for " + cert.Subject.CommonName
		}
	}
	return ""
}
