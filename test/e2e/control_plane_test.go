//go:build e2e || soak

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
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

// kubeconfigsOf leaves out super-admin.conf where kubeadm has written none.
func kubeconfigsOf(cp *lab.Node) []string {
	return slices.DeleteFunc(slices.Clone(controlPlaneKubeconfigs), func(name string) bool { return !cp.Exists("/etc/kubernetes/" + name) })
}

// endControlPlane replaces every leaf certificate of the control plane with a year-long one that expires at the given time.
func endControlPlane(cp *lab.Node, end time.Time) {
	for base, ca := range leafCAs {
		reissueLeaf(cp, base, ca, end)
	}
	for _, name := range kubeconfigsOf(cp) {
		reissueKubeconfig(cp, name, end)
	}
}

func reissueLeaf(cp *lab.Node, base, caBase string, end time.Time) {
	pair := reissue(cp, caBase, cp.Read(clusterPKI+base+".crt"), end)
	cp.Write(clusterPKI+base+".crt", pair.CertPEM(), 0o644)
	cp.Write(clusterPKI+base+".key", pair.KeyPEM(), 0o600)
}

func reissueKubeconfig(cp *lab.Node, name string, end time.Time) {
	config, err := clientcmd.Load(cp.Read("/etc/kubernetes/" + name))
	failOn(cp.T(), err)
	user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
	pair := reissue(cp, "ca", user.ClientCertificateData, end)
	user.ClientCertificateData, user.ClientKeyData = pair.CertPEM(), pair.KeyPEM()
	content, err := clientcmd.Write(*config)
	failOn(cp.T(), err)
	cp.Write("/etc/kubernetes/"+name, content, 0o600)
}

func reissue(cp *lab.Node, caBase string, certPEM []byte, end time.Time) testpki.Pair {
	ca, err := testpki.LoadCA(cp.Read(clusterPKI+caBase+".crt"), cp.Read(clusterPKI+caBase+".key"))
	failOn(cp.T(), err)
	block, _ := pem.Decode(certPEM)
	old, err := x509.ParseCertificate(block.Bytes)
	failOn(cp.T(), err)
	spec := testpki.Spec{
		CommonName: old.Subject.CommonName, Organization: old.Subject.Organization,
		Hosts: old.DNSNames, Usages: old.ExtKeyUsage, NotBefore: end.Add(-lab.Year), NotAfter: end,
	}
	for _, ip := range old.IPAddresses {
		spec.Hosts = append(spec.Hosts, ip.String())
	}
	return ca.Issue(spec)
}

// makeDue leaves 20 days on every leaf. The files are as old as the ones that they replace, so that no pod seems to hold others.
// It leaves the CAs alone, since an unattended run does not restart a pod whose CA file has changed.
func makeDue(cp *lab.Node) {
	endControlPlane(cp, time.Now().Add(20*lab.Day))
	cp.Shell(`cd /etc/kubernetes; touch -d '345 days ago' $(find pki -name '*.crt' ! -name '*ca.crt') ` + strings.Join(kubeconfigsOf(cp), " ")).WantExit(0)
}

// staticPods returns the process ID of each, by the first 15 letters of its name.
func staticPods(cp *lab.Node) map[string]string {
	pids := map[string]string{}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller", "kube-scheduler"} {
		pids[name] = cp.Must("pgrep", "-x", name)
	}
	return pids
}

func wantRestarted(cp *lab.Node, before map[string]string, names ...string) {
	cp.T().Helper()
	for name, pid := range staticPods(cp) {
		if (pid != before[name]) != slices.Contains(names, name) {
			cp.T().Errorf("%s on %s was process %s and is %s; want only these restarted: %v", name, cp.Name, before[name], pid, names)
		}
	}
}

// servedEnd asks OpenSSL when the certificate on a port of the node expires.
func servedEnd(n *lab.Node, port string, flags ...string) time.Time {
	n.T().Helper()
	line := n.Shell(`{ openssl s_client -connect ` + n.Name + `:` + port + ` ` + strings.Join(flags, " ") + ` </dev/null 2>/dev/null || true; } |
		openssl x509 -noout -enddate -dateopt iso_8601`).WantExit(0).Stdout
	end, err := time.Parse("notAfter=2006-01-02 15:04:05Z\n", line)
	failOn(n.T(), err)
	return end
}

// wantRenewed has kubeadm and OpenSSL confirm a year on every leaf, on disk and as it is served.
func wantRenewed(cp *lab.Node) {
	cp.T().Helper()
	table := cp.Must("kubeadm", "certs", "check-expiration")
	if strings.Count(table, " 364d ") != len(leafCAs)+len(kubeconfigsOf(cp)) {
		cp.T().Errorf("kubeadm does not see a year left on every certificate of %s:\n%s", cp.Name, table)
	}
	for _, port := range []string{"6443", "2379", "2380"} {
		if end := servedEnd(cp, port); time.Until(end) < 364*lab.Day {
			cp.T().Errorf("%s serves a certificate until %s on port %s", cp.Name, end, port)
		}
	}
}

func turnHolder(c *lab.Cluster) string {
	return c.Kubectl("-n", "kube-system", "get", "lease", "kubeadm-finalize-control-plane", "--ignore-not-found", "-o", "jsonpath={.spec.holderIdentity}")
}
