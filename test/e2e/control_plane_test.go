//go:build soak

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const clusterPKI = "/etc/kubernetes/pki/"

var (
	leafCAs = map[string]string{
		"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
		"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
	}
	controlPlaneKubeconfigs = []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"}
)

// endControlPlane replaces every leaf certificate of the node with a year-long one that ends at the given time.
func endControlPlane(t *testing.T, cp *lab.Node, end time.Time) {
	t.Helper()
	reissue := func(caBase string, certPEM []byte) testpki.Pair {
		ca, err := testpki.LoadCA(cp.Read(clusterPKI+caBase+".crt"), cp.Read(clusterPKI+caBase+".key"))
		if err != nil {
			t.Fatal(err)
		}
		block, _ := pem.Decode(certPEM)
		old, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			t.Fatal(err)
		}
		spec := testpki.Spec{
			CommonName: old.Subject.CommonName, Organization: old.Subject.Organization,
			Hosts: old.DNSNames, Usages: old.ExtKeyUsage, NotBefore: end.Add(-lab.Year), NotAfter: end,
		}
		for _, ip := range old.IPAddresses {
			spec.Hosts = append(spec.Hosts, ip.String())
		}
		return ca.Issue(spec)
	}
	for base, ca := range leafCAs {
		pair := reissue(ca, cp.Read(clusterPKI+base+".crt"))
		cp.Write(clusterPKI+base+".crt", pair.CertPEM(), 0o644)
		cp.Write(clusterPKI+base+".key", pair.KeyPEM(), 0o600)
	}
	for _, name := range controlPlaneKubeconfigs {
		config, err := clientcmd.Load(cp.Read("/etc/kubernetes/" + name))
		if err != nil {
			t.Fatal(err)
		}
		user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
		pair := reissue("ca", user.ClientCertificateData)
		user.ClientCertificateData, user.ClientKeyData = pair.CertPEM(), pair.KeyPEM()
		content, err := clientcmd.Write(*config)
		if err != nil {
			t.Fatal(err)
		}
		cp.Write("/etc/kubernetes/"+name, content, 0o600)
	}
	cp.Store(cp.Mint(time.Until(end)-lab.Year, lab.Year))
}

// reviveControlPlane runs the one command, and checks without the tool that the cluster does its work again.
func reviveControlPlane(t *testing.T, cp *lab.Node) {
	t.Helper()
	cas := func() lab.Files {
		var paths []string
		for _, base := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
			paths = append(paths, clusterPKI+base+".crt", clusterPKI+base+".key")
		}
		return cp.Snapshot(paths...)
	}
	before := cas()
	cp.Finalize("status").WantExit(2).WantOutput("ControlPlaneExpired", "--renew-control-plane")
	cp.Finalize("run", "--renew-control-plane").WantExit(0)
	if touched := before.Touched(cas()); len(touched) > 0 {
		t.Errorf("CA files were touched: %v", touched)
	}
	if table := cp.Must("kubeadm", "certs", "check-expiration"); strings.Count(table, " 364d ") != len(leafCAs)+len(controlPlaneKubeconfigs) {
		t.Errorf("kubeadm does not see a year left on every certificate:\n%s", table)
	}

	// A Deployment's pod gets a node only if the controller manager and the scheduler both work.
	cp.Cluster.Kubectl("create", "deployment", "revived", "--image=lab.invalid/pause:1")
	lab.Eventually(t, time.Minute, func() error {
		if node := cp.Cluster.Kubectl("get", "pods", "-l", "app=revived", "-o", "jsonpath={.items[*].spec.nodeName}"); node == "" {
			return errors.New("no pod has been scheduled")
		}
		return nil
	})

	mark := cp.Mark()
	cp.Finalize("run", "--renew-control-plane").WantExit(0).WantOutput("Nothing to do")
	cp.Finalize("rollback").WantExit(1).WantOutput("expired")
	if err := mark.Untouched(); err != nil {
		t.Error(err)
	}
	cp.WantSound(lab.Pointer)
}
