package controlplane

import (
	"crypto/x509"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	day, year = testpki.Day, testpki.Year
	pkiDir    = "/etc/kubernetes/pki"
)

// cluster is a control plane of one leaf and one kubeconfig, whose CA is three years old.
type cluster struct {
	*testnode.Node
	t *testing.T
}

func newCluster(t *testing.T) cluster {
	ca := testpki.NewCA(testpki.Spec{NotBefore: time.Now().Add(-3 * year), NotAfter: time.Now().Add(7 * year)})
	c := cluster{testnode.New(t.TempDir(), ca, "https://127.0.0.1:1"), t}
	c.GiveCAKey()
	return c
}

// issue writes a leaf as kubeadm did age ago. It starts five minutes before that, or with the CA.
func (c cluster) issue(name string, age, period time.Duration, startsWithCA bool) {
	at := time.Now().Add(-age)
	spec := testpki.Spec{CommonName: name, NotBefore: at.Add(-5 * time.Minute), NotAfter: at.Add(period)}
	if startsWithCA {
		spec.NotBefore = c.CA.Cert.NotBefore
	}
	pair, path := c.CA.Issue(spec), AdminKubeconfig
	if name == "admin.conf" {
		c.WriteKubeconfig(path, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
	} else {
		path = pkiDir + "/apiserver.crt"
		c.Write(path, pair.CertPEM())
		c.Write(pkiDir+"/apiserver.key", pair.KeyPEM())
	}
	c.check(os.Chtimes(c.Path(path), at, at))
}

func (c cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c cluster) read(configured time.Duration) (hostfs.Root, Inventory) {
	root, err := hostfs.New(c.Dir)
	c.check(err)
	inventory, err := Read(root, pkiDir)
	c.check(err)
	if configured > 0 {
		inventory.Configure(configured)
	}
	return root, inventory
}

// renew returns the leaf after its renewal.
func (c cluster) renew(name string, configured time.Duration) Certificate {
	root, inventory := c.read(configured)
	edits, err := inventory.Leaf(name).Renew(root, time.Now())
	c.check(err)
	c.check(change.Apply(root, edits))
	_, inventory = c.read(0)
	return inventory.Leaf(name)
}

func TestARenewalLastsForTheClustersPeriod(t *testing.T) {
	for name, test := range map[string]struct {
		period, age, configured, want time.Duration
		oldKubeadm                    bool
	}{
		"a year":                    {period: year, age: 300 * day, want: year},
		"a year, by an old kubeadm": {period: year, age: 300 * day, want: year, oldKubeadm: true},
		"five years":                {period: 5 * year, age: 2 * year, want: 5 * year},
		"90 days":                   {period: 90 * day, age: 80 * day, want: 90 * day},
		"seven minutes":             {period: 7 * time.Minute, age: 6 * time.Minute, want: 7 * time.Minute},
		"a longer setting":          {period: year, age: 300 * day, configured: 5 * year, want: 5 * year},
		"a shorter setting":         {period: year, age: 360 * day, configured: 90 * day, want: 90 * day},
		"beyond the CA":             {period: year, age: 300 * day, configured: 20 * year, want: 7 * year},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.issue("apiserver", test.age, test.period, test.oldKubeadm)
			c.issue("admin.conf", test.age, test.period, true)
			for _, leaf := range []string{"admin.conf", "apiserver"} {
				renewed := c.renew(leaf, test.configured)
				if got := time.Until(renewed.NotAfter()); (got-test.want).Abs() > time.Minute || renewed.Due(time.Now(), 0) {
					t.Errorf("%s lasts %s, want %s; due again: %t", leaf, got, test.want, renewed.Due(time.Now(), 0))
				}
			}
		})
	}
}

func TestAKubeconfigIsNotAsOldAsItsCA(t *testing.T) {
	for name, test := range map[string]struct {
		others, configured, age time.Duration
		due                     bool
	}{
		"new":                          {others: 90 * day},
		"before 70%":                   {others: 90 * day, age: 62 * day},
		"after 70%":                    {others: 90 * day, age: 64 * day, due: true},
		"new, and so is the setting":   {others: year, configured: 90 * day},
		"old, under a changed setting": {others: year, configured: 90 * day, age: 64 * day, due: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.issue("apiserver", day, test.others, false)
			c.issue("admin.conf", test.age, 90*day, true)
			// A tool that rewrites the file must not keep it young.
			c.check(os.Chtimes(c.Path(AdminKubeconfig), time.Now(), time.Now()))
			if _, inventory := c.read(test.configured); inventory.Leaf("admin.conf").Due(time.Now(), 0) != test.due {
				t.Errorf("want due: %t, with a life of %v", test.due, inventory.Leaf("admin.conf").Life())
			}
		})
	}
}

func TestARenewedKubeconfigEmbedsTheCurrentCAs(t *testing.T) {
	c := newCluster(t)
	name := c.CA.Cert.Subject.CommonName
	retired, next, balancer := testpki.NewCA(testpki.Spec{CommonName: name}), testpki.NewCA(testpki.Spec{CommonName: name}), testpki.NewCA(testpki.Spec{CommonName: "balancer"})
	c.issue("apiserver", day, year, false)
	pair := c.CA.Issue(testpki.Spec{CommonName: "admin", NotBefore: time.Now().Add(-300 * day), NotAfter: time.Now().Add(65 * day)})
	c.WriteKubeconfig(AdminKubeconfig, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
	config, err := clientcmd.Load(c.Read(AdminKubeconfig))
	c.check(err)
	for _, entry := range config.Clusters {
		entry.CertificateAuthorityData = slices.Concat(retired.CertPEM(), balancer.CertPEM(), c.CA.CertPEM())
	}
	c.check(clientcmd.WriteToFile(*config, c.Path(AdminKubeconfig)))
	c.Write(pkiDir+"/ca.crt", slices.Concat(c.CA.CertPEM(), next.CertPEM()))

	want := []*x509.Certificate{c.CA.Cert, next.Cert, balancer.Cert}
	if got := c.renew("admin.conf", 0).CACopy; !slices.EqualFunc(got, want, (*x509.Certificate).Equal) {
		t.Errorf("it embeds %d CAs, which are not the two of ca.crt and the balancer's", len(got))
	}
}

func TestACertificateWithImpossibleDatesGetsANormalLife(t *testing.T) {
	for name, period := range map[string]time.Duration{"it ends before it starts": -day, "it ends as it starts": -5 * time.Minute, "it lasts a second": time.Second} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.issue("apiserver", day, period, false)
			c.issue("admin.conf", day, period, false)
			for _, leaf := range []string{"admin.conf", "apiserver"} {
				if got := time.Until(c.renew(leaf, 0).NotAfter()); (got - year).Abs() > time.Minute {
					t.Errorf("%s lasts %s, want a year", leaf, got)
				}
			}
		})
	}
}

func TestACertificateThatWouldNotBeAcceptedIsNotWritten(t *testing.T) {
	future := testpki.NewCA(testpki.Spec{NotBefore: time.Now().Add(30 * day), NotAfter: time.Now().Add(7 * year)})
	c := cluster{testnode.New(t.TempDir(), future, "https://127.0.0.1:1"), t}
	c.GiveCAKey()
	for _, leaf := range []string{"apiserver", "admin.conf"} {
		c.issue(leaf, 300*day, year, false)
		root, inventory := c.read(0)
		if edits, err := inventory.Leaf(leaf).Renew(root, time.Now()); err == nil || !strings.Contains(err.Error(), "would not be accepted") {
			t.Errorf("%s: got %d edits and %v from a CA that starts next month", leaf, len(edits), err)
		}
	}
}

func TestARenewedKubeconfigKeepsItsMode(t *testing.T) {
	for _, mode := range []os.FileMode{0o600, 0o640, 0o644} {
		c := newCluster(t)
		c.issue("admin.conf", 300*day, year, false)
		c.check(os.Chmod(c.Path(AdminKubeconfig), mode))
		c.renew("admin.conf", 0)
		info, err := os.Stat(c.Path(AdminKubeconfig))
		c.check(err)
		if info.Mode() != mode {
			t.Errorf("the mode was %s, and is %s", mode, info.Mode())
		}
	}
}
