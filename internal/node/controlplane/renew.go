package controlplane

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	kubeadmapi "k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/kubernetes/cmd/kubeadm/app/phases/certs/renewal"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pkiutil"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Additions are what a certificate lacks. A renewal adds them, and never removes anything.
type Additions struct {
	Names  []string // DNS names and IP addresses
	Groups []string
	Usages []x509.ExtKeyUsage
}

// IsEmpty reports whether there is nothing to add.
func (a Additions) IsEmpty() bool { return len(a.Names)+len(a.Groups)+len(a.Usages) == 0 }

func (a Additions) String() string {
	var parts []string
	for _, name := range a.Names {
		parts = append(parts, "the name "+name)
	}
	for _, group := range a.Groups {
		parts = append(parts, "the group "+group)
	}
	for _, usage := range a.Usages {
		parts = append(parts, "the usage "+UsageName(usage))
	}
	return strings.Join(parts, ", ")
}

// UsageName returns OpenSSL's name for server or client authentication.
func UsageName(usage x509.ExtKeyUsage) string {
	if usage == x509.ExtKeyUsageServerAuth {
		return "serverAuth"
	}
	return "clientAuth"
}

func (a Additions) addTo(config *certutil.Config) {
	names := &config.AltNames
	names.DNSNames, names.IPs = slices.Clone(names.DNSNames), slices.Clone(names.IPs)
	for _, name := range a.Names {
		if ip := net.ParseIP(name); ip != nil {
			names.IPs = append(names.IPs, ip)
		} else {
			names.DNSNames = append(names.DNSNames, name)
		}
	}
	// kubeadm's signer removes duplicate names.
	config.Organization, config.Usages = slices.Concat(config.Organization, a.Groups), slices.Concat(config.Usages, a.Usages)
}

// Request says how a renewal differs from the usual one.
type Request struct {
	Additions
	// Now renews the certificate even if the new one would not expire later, and gives it a new key.
	Now bool
}

// With returns the certificate with a request that Renew and Reissue then follow.
func (c Certificate) With(request Request) Certificate {
	c.request = request
	return c
}

// Renew returns the edits that replace a certificate with an equivalent one from the same CA. It writes nothing. The
// error is ondisk.ErrNotOurs if the file is also used for another credential.
func (c Certificate) Renew(root hostfs.Root, now time.Time) ([]change.Edit, error) {
	if c.Cert() == nil {
		return nil, fmt.Errorf("its subject and names cannot be read: %w", c.Err)
	}
	if err := c.checkIsOurs(root); err != nil {
		return nil, err
	}
	ca, err := pki.LoadCA(root, c.CABase)
	if err != nil {
		return nil, fmt.Errorf("its CA cannot be used for signing on this node: %w", err)
	}
	// A certificate that no CA in the bundle has signed is replaced. One from another CA in the bundle is left alone,
	// because it is part of someone's CA change. So is one from an external etcd's CA, which we cannot check.
	untrusted := c.TrustFile != "" && c.Issuer == nil
	if !untrusted && c.Cert().CheckSignatureFrom(ca.Leaf()) != nil {
		return nil, fmt.Errorf("it was not signed by %s.crt", c.CABase)
	}
	signer := pki.CA{Pair: ca, Now: now, Endorsements: c.Endorsements(ca.Leaf(), now)}
	_, notAfter, err := signer.ValidityAsKubeadm(c.nextValidity())
	if err != nil {
		return nil, err
	}
	if !notAfter.After(c.Cert().NotAfter) && !c.Broken(now) && c.BetterCAs == nil && !c.request.Now && c.request.IsEmpty() {
		return nil, errors.New("it expires together with its CA, so a new certificate would not expire later")
	}
	return c.Reissue(root, signer, c.currentCAs)
}

// Retrust returns the edit that replaces a kubeconfig's embedded CAs with cas, and keeps its credential.
func (c Certificate) Retrust(root hostfs.Root, cas pki.Bundle) ([]change.Edit, error) {
	if err := ondisk.CheckUnshared(root, c.Path, c.pkiDir); err != nil {
		return nil, err
	}
	kubeconfig := ondisk.ReadKubeconfig(root, c.Path)
	after, err := kubeconfig.Reconnected("", pki.EncodeChain(cas)).Keeping(kubeconfig.Endpoint)
	return c.withRootsCopy(root, change.Edit{Path: kubeconfig.File.Path, Before: kubeconfig.File.Entry, After: after}), cmp.Or(kubeconfig.Err, err)
}

// Reissue is like Renew, but signs with the given CA. For a kubeconfig it also embeds cas, unless cas is nil.
func (c Certificate) Reissue(root hostfs.Root, signer pki.CA, cas pki.Bundle) (_ []change.Edit, err error) {
	if err := c.checkIsOurs(root); err != nil {
		return nil, err
	}
	config := &pkiutil.CertConfig{EncryptionAlgorithm: pki.AlgorithmOf(c.Cert()), Config: certutil.Config{
		CommonName:   c.Cert().Subject.CommonName,
		Organization: c.Cert().Subject.Organization,
		AltNames:     certutil.AltNames{DNSNames: c.Cert().DNSNames, IPs: c.Cert().IPAddresses},
		Usages:       c.Cert().ExtKeyUsage,
	}}
	if config.NotBefore, config.NotAfter, err = signer.ValidityAsKubeadm(c.nextValidity()); err != nil {
		return nil, err
	}
	c.request.addTo(&config.Config)
	if !c.request.IsEmpty() && !c.request.Now && c.NotAfter().After(config.NotAfter) { // an addition never shortens a certificate's life
		config.NotAfter = pki.Earliest(c.NotAfter(), signer.Pair.NotAfter())
	}
	if c.inKubeconfig() {
		return c.renewKubeconfig(root, signer, config, cas)
	}
	return c.renewFile(root, signer, config)
}

// checkIsOurs refuses to overwrite a file that is also another of kubeadm's files. A CA's or a kubelet's file may be at
// any path, so these are also recognized by their certificate.
func (c Certificate) checkIsOurs(root hostfs.Root) error {
	if err := ondisk.CheckUnshared(root, c.Path, c.pkiDir); err != nil && !c.InKeyFile {
		return err
	}
	var owner string
	switch {
	case c.Cert().IsCA:
		owner = "a CA"
	case strings.HasPrefix(c.Cert().Subject.CommonName, constants.NodesUserPrefix):
		owner = "a kubelet"
	default:
		return nil
	}
	resolved, err := root.Resolve(c.Path)
	if err != nil {
		return err
	}
	return remedy.With(ondisk.NotOurs(c.Path, resolved, "it contains the certificate of "+owner),
		"move the file away, then create a new one:  kubeadm-finalize certs renew "+c.Name)
}

func (c Certificate) renewKubeconfig(root hostfs.Root, signer pki.CA, config *pkiutil.CertConfig, cas pki.Bundle) ([]change.Edit, error) {
	pair, err := newPair(signer, config)
	if err != nil {
		return nil, err
	}
	kubeconfig := ondisk.ReadKubeconfig(root, c.Path)
	after, err := kubeconfig.Reconnected("", pki.EncodeChain(cas)).Embedding(pair, kubeconfig.Endpoint)
	return c.withRootsCopy(root, change.Edit{Path: kubeconfig.File.Path, Before: kubeconfig.File.Entry, After: after}), cmp.Or(kubeconfig.Err, err)
}

// newPair creates the key and the certificate for a kubeconfig.
func newPair(signer pki.CA, config *pkiutil.CertConfig) (*pki.Pair, error) {
	if len(config.Usages) == 0 { // a manually signed certificate may have no usage, but kubeadm's signer requires one
		config.Usages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	cert, key, err := renewal.NewFileRenewer(signer.Pair.Leaf(), signer.Pair.Key()).Renew(config)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	certPEM, err := signer.Bundle(cert)
	if err != nil {
		return nil, err
	}
	return pki.Parse(certPEM, keyPEM)
}

// renewFile renews a .crt file. It gives the certificate a new key if that is requested, or if another CA has signed the
// present certificate: whoever has a copy of the old key must gain nothing from a new CA. A routine renewal keeps the
// key, because somebody may have copied it to another machine on purpose.
func (c Certificate) renewFile(root hostfs.Root, signer pki.CA, config *pkiutil.CertConfig) ([]change.Edit, error) {
	keyPEM, err := root.ReadFile(c.keyPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	otherIssuer := c.Cert() != nil && pki.IssuerOf(c.Chain[:1], signer.Pair.Chain[:1]) == nil
	_, unusable := pki.NewRequest(pkix.Name{}, keyPEM)
	if unusable != nil || otherIssuer || c.request.Now {
		if keyPEM, err = c.newKey(root, config.EncryptionAlgorithm); err != nil {
			return nil, err
		}
	}
	request, err := pki.NewRequest(pkix.Name{}, keyPEM)
	if err != nil {
		return nil, err
	}
	cert, err := pkiutil.NewSignedCert(config, request.Key, signer.Pair.Leaf(), signer.Pair.Key(), false)
	if err != nil {
		return nil, err
	}
	certPEM, err := signer.Bundle(cert)
	if err != nil {
		return nil, err
	}
	return c.pairEdits(root, keyPEM, certPEM)
}

func (c Certificate) keyPath() string { return strings.TrimSuffix(c.Path, ".crt") + ".key" }

func (c Certificate) newKey(root hostfs.Root, algorithm kubeadmapi.EncryptionAlgorithmType) ([]byte, error) {
	if err := c.Unchecked(); err != nil {
		return nil, err
	}
	if err := ondisk.CheckUnshared(root, c.keyPath(), c.pkiDir); err != nil && !c.InKeyFile {
		return nil, err
	}
	key, err := pkiutil.NewPrivateKey(algorithm)
	if err != nil {
		return nil, err
	}
	return keyutil.MarshalPrivateKeyToPEM(key)
}

// Separate returns the edits that give a certificate its own file again, if InKeyFile is set.
func (c Certificate) Separate(root hostfs.Root) ([]change.Edit, error) {
	content, err := root.ReadFile(c.keyPath())
	if err != nil {
		return nil, err
	}
	return c.pairEdits(root, content, pki.EncodeChain(c.Chain))
}

// pairEdits returns the edits that write a certificate, and its key if that has changed.
func (c Certificate) pairEdits(root hostfs.Root, keyPEM, certPEM []byte) ([]change.Edit, error) {
	key, keyErr := change.Replace(root, c.keyPath(), keyPEM, 0o600)
	cert, err := change.Replace(root, c.Path, certPEM, 0o644)
	if err := cmp.Or(keyErr, err); err != nil {
		return nil, err
	}
	if c.InKeyFile {
		pair, err := pki.Parse(certPEM, keyPEM)
		if err != nil {
			return nil, err
		}
		key.After.Data, cert.After.Mode = pair.KeyPEM(), 0o644
		cert.Path, cert.Before = c.File, hostfs.Entry{Kind: hostfs.Link, Target: filepath.Base(key.Path)}
	}
	if key.Before.SameContent(key.After) {
		return []change.Edit{cert}, nil
	}
	key.Paired, cert.Paired = true, true
	return []change.Edit{key, cert}, nil
}
