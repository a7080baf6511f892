package pki

import (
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
	ClusterCA    = "ca" // the one that the API server trusts for clients
	EtcdCA       = "etcd-ca"
	FrontProxyCA = "front-proxy-ca"
)

// A clock in the wrong time zone is off by less, and what it signs still works.
const toleratedLag = 24 * time.Hour

var baseNames = map[string]string{
	ClusterCA:    constants.CACertAndKeyBaseName,
	EtcdCA:       constants.EtcdCACertAndKeyBaseName,
	FrontProxyCA: constants.FrontProxyCACertAndKeyBaseName,
}

// CANames lists kubeadm's CAs, for messages.
func CANames() string { return strings.Join(slices.Sorted(maps.Keys(baseNames)), ", ") }

// LoadNamedCA reads one of kubeadm's CAs from its directory, for a command that cannot do without it.
func LoadNamedCA(root FileReader, pkiDir, name string) (*Pair, error) {
	base, known := baseNames[name]
	if !known {
		return nil, remedy.With(fmt.Errorf("kubeadm has no CA named %q", name), "use one of "+CANames())
	}
	ca, err := LoadCA(root, filepath.Join(pkiDir, base))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, remedy.With(err, "run this where the CA's key is, such as a control-plane node, or name its directory with --cert-dir")
	case errors.Is(err, fs.ErrPermission):
		return nil, remedy.With(err, "allow root to read that file; a security module or a network file system may deny it")
	}
	return ca, remedy.With(err, "restore the CA's certificate and key from a backup or another control-plane node")
}

// CheckClock refuses to sign by a clock that the CA's own dates speak against.
func (c CA) CheckClock() error {
	day := func(t time.Time) string { return t.UTC().Format(time.DateOnly) }
	switch {
	case c.Pair.ExpiredAt(c.Now):
		return remedy.With(fmt.Errorf("the CA expired on %s, and this machine's clock says %s", day(c.Pair.NotAfter()), day(c.Now)),
			"correct the clock if it is wrong, and otherwise:  kubeadm-finalize ca extend --out FILE")
	case c.Pair.NotBefore().Sub(c.Now) > toleratedLag:
		return remedy.With(fmt.Errorf("this machine's clock says %s, but the CA was only made on %s", day(c.Now), day(c.Pair.NotBefore())),
			"correct the clock, then run this again")
	}
	return nil
}
