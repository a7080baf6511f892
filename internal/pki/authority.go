package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// kubeadm's names for its CAs.
const (
	ClusterCA    = "ca" // the CA that the API server trusts for client certificates
	EtcdCA       = "etcd-ca"
	FrontProxyCA = "front-proxy-ca"
)

// toleratedLag is how far this machine's clock may be behind a CA's start date. A clock in the wrong time zone is off
// by less, and the certificates that it signs still work.
const toleratedLag = 24 * time.Hour

var baseNames = map[string]string{
	ClusterCA:    constants.CACertAndKeyBaseName,
	EtcdCA:       constants.EtcdCACertAndKeyBaseName,
	FrontProxyCA: constants.FrontProxyCACertAndKeyBaseName,
}

// CANames lists kubeadm's CAs, for messages.
func CANames() string { return strings.Join(slices.Sorted(maps.Keys(baseNames)), ", ") }

// LoadNamedCA reads one of kubeadm's CAs from pkiDir. Its errors include a next step, for commands that require the CA.
func LoadNamedCA(root FileReader, pkiDir, name string) (*Pair, error) {
	base, known := baseNames[name]
	if !known {
		return nil, remedy.With(fmt.Errorf("kubeadm has no CA named %q", name), "use one of "+CANames())
	}
	ca, err := LoadCA(root, filepath.Join(pkiDir, base))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, remedy.With(err, "run this on a machine that has the CA's key, such as a control-plane node, or give the key's directory with --cert-dir")
	case errors.Is(err, fs.ErrPermission):
		return nil, remedy.With(err, "allow root to read that file; a security module or a network file system may deny it")
	}
	return ca, remedy.With(err, "restore the CA's certificate and key from a backup or another control-plane node")
}

// CheckClock returns an error if this machine's clock is outside the CA's validity period, allowing for toleratedLag.
func (c CA) CheckClock() error {
	day := func(t time.Time) string { return t.UTC().Format(time.DateOnly) }
	switch {
	case c.Pair.ExpiredAt(c.Now):
		return remedy.With(fmt.Errorf("the CA expired on %s, and this machine's clock says %s", day(c.Pair.NotAfter()), day(c.Now)),
			"correct the clock if it is wrong; otherwise extend the CA:  kubeadm-finalize ca extend --out FILE")
	case c.Pair.NotBefore().Sub(c.Now) > toleratedLag:
		return remedy.With(fmt.Errorf("this machine's clock says %s, but the CA was not created until %s", day(c.Now), day(c.Pair.NotBefore())),
			"correct the clock, then run this again")
	}
	return nil
}

// checkKeyEncoding returns an error for a key that is encrypted or in DER format, which Kubernetes cannot read. It
// returns nil for any other content.
func checkKeyEncoding(path string, data []byte) error {
	var cause, inform string
	block, _ := pem.Decode(FirstKey(data))
	switch {
	case block != nil && (block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED")):
		cause = "is encrypted with a passphrase"
	case isEncryptedDERKey(data):
		cause, inform = "is encrypted with a passphrase, and in DER format", " -inform DER"
	case isDERKey(data):
		cause, inform = "is in DER format", " -inform DER"
	default:
		return nil
	}
	return remedy.Final(fmt.Errorf("%s %s, but must be unencrypted PEM", path, cause),
		fmt.Sprintf("convert the key:  openssl pkey%s -in %s -out %s\n", inform, remedy.Quote(path), remedy.Quote(path+".pem"))+
			"then move the original to a safe place, rename the new file to the original name, and run this again")
}

func isDERKey(data []byte) bool {
	_, pkcs8 := x509.ParsePKCS8PrivateKey(data)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(data)
	_, sec1 := x509.ParseECPrivateKey(data)
	return pkcs8 == nil || pkcs1 == nil || sec1 == nil
}

// isEncryptedDERKey recognizes the EncryptedPrivateKeyInfo of RFC 5208.
func isEncryptedDERKey(data []byte) bool {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Encrypted []byte
	}
	_, err := asn1.Unmarshal(data, &info)
	return err == nil
}
