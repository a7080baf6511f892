package testnode

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testetcd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testplane"
)

const (
	kubeletAddress  = "127.0.0.1:10250"
	etcdPeerAddress = "127.0.0.1:2380"
)

// LayOutWholeControlPlane writes every certificate and every flag about certificates as kubeadm does, with a stacked
// etcd. The node's address is 127.0.0.1. services is the range of the Services, whose first address is cluster.ServiceIP.
func (m *Machine) LayOutWholeControlPlane(cluster testplane.Cluster, services string) {
	m.LayOutControlPlane()
	client, server := x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth
	admins := []string{"kubeadm:cluster-admins"}
	ofEtcd := testpki.Spec{CommonName: Name, Hosts: []string{Name, "localhost", "127.0.0.1", "::1"}, Usages: []x509.ExtKeyUsage{server, client}}
	for leaf, spec := range map[string]testpki.Spec{
		"apiserver": {CommonName: apiServer, Usages: []x509.ExtKeyUsage{server}, Hosts: append([]string{
			Name, "kubernetes", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local", cluster.ServiceIP, cluster.Address,
		}, cluster.Names...)},
		"etcd/server": ofEtcd, "etcd/peer": ofEtcd,
		"apiserver-kubelet-client": {CommonName: "kube-apiserver-kubelet-client", Organization: admins},
		"front-proxy-client":       {CommonName: "front-proxy-client"},
		"apiserver-etcd-client":    {CommonName: "kube-apiserver-etcd-client"},
		"etcd/healthcheck-client":  {CommonName: "kube-etcd-healthcheck-client"},
		"admin.conf":               {CommonName: "kubernetes-admin", Organization: admins},
		"super-admin.conf":         {CommonName: "kubernetes-super-admin", Organization: []string{"system:masters"}},
		"controller-manager.conf":  {CommonName: "system:kube-controller-manager"},
		"scheduler.conf":           {CommonName: "system:kube-scheduler"},
	} {
		if pair := m.LoadCA(issuers[leaf]).Issue(spec); strings.HasSuffix(leaf, ".conf") {
			m.WriteKubeconfig("/etc/kubernetes/"+leaf, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
		} else {
			m.Write(PKIDir+leaf+".crt", pair.CertPEM())
			m.Write(PKIDir+leaf+".key", pair.KeyPEM())
		}
	}
	signer := m.CA.Server()
	m.Write(PKIDir+"sa.key", signer.KeyPEM())
	m.Write(PKIDir+"sa.pub", testplane.PublicKey(signer))
	m.Configure("authentication: {x509: {clientCAFile: " + PKIDir + "ca.crt}}")
	m.SelfSign(-testpki.Day, testpki.Year)

	for name, flags := range map[string]string{
		apiServer: "advertise-address=127.0.0.1 bind-address=127.0.0.2 service-cluster-ip-range=" + services +
			" tls-cert-file=@apiserver.crt tls-private-key-file=@apiserver.key client-ca-file=@ca.crt" +
			" etcd-servers=https://" + etcdAddress + " etcd-cafile=@etcd/ca.crt etcd-certfile=@apiserver-etcd-client.crt etcd-keyfile=@apiserver-etcd-client.key" +
			" kubelet-client-certificate=@apiserver-kubelet-client.crt kubelet-client-key=@apiserver-kubelet-client.key" +
			" proxy-client-cert-file=@front-proxy-client.crt proxy-client-key-file=@front-proxy-client.key" +
			" requestheader-client-ca-file=@front-proxy-ca.crt requestheader-allowed-names=front-proxy-client" +
			" service-account-key-file=@sa.pub service-account-signing-key-file=@sa.key",
		scheduler:                 "kubeconfig=" + schedulerConf,
		"kube-controller-manager": "kubeconfig=/etc/kubernetes/controller-manager.conf root-ca-file=@ca.crt service-account-private-key-file=@sa.key",
		"etcd": "listen-client-urls=https://" + etcdAddress + " advertise-client-urls=https://" + etcdAddress + " initial-advertise-peer-urls=https://" + etcdPeerAddress +
			" cert-file=@etcd/server.crt key-file=@etcd/server.key trusted-ca-file=@etcd/ca.crt" +
			" peer-cert-file=@etcd/peer.crt peer-key-file=@etcd/peer.key peer-trusted-ca-file=@etcd/ca.crt",
	} {
		m.Write(manifests+"/"+name+".yaml", fmt.Appendf(nil, "metadata: {name: %s}\nspec: {containers: [{name: %[1]s, image: '%[1]s:v1.34.0', command: ['%[1]s', '--%s']}]}\n",
			name, strings.NewReplacer(" ", "', '--", "@", PKIDir).Replace(flags)))
	}
	m.API.Change(func(b *Behaviour) {
		b.Bindings = true
		b.KubeadmConfig = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nnetworking: {dnsDomain: cluster.local}\n" +
			"apiServer: {certSANs: ['" + strings.Join(cluster.Names, "', '") + "']}\n"
	})
}

// RunWholeControlPlane makes the next kubelet start the pods of LayOutWholeControlPlane, with their manifests as they
// are now. They stay up with any files.
func (m *Machine) RunWholeControlPlane() {
	inFile := func(base string) func() *x509.Certificate {
		return func() *x509.Certificate { return must(certutil.ParseCertsPEM(m.Read(PKIDir + base + ".crt")))[0] }
	}
	inKubeconfig := func(path string) func() *x509.Certificate {
		return func() *x509.Certificate {
			config := must(clientcmd.Load(m.Read(path)))
			return must(certutil.ParseCertsPEM(config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].ClientCertificateData))[0]
		}
	}
	m.do("", func() {
		m.pods = []*pod{
			{name: apiServer, reloads: true, onDisk: inFile("apiserver")}, {name: scheduler, onDisk: inKubeconfig(schedulerConf)},
			{name: "kube-controller-manager", onDisk: inKubeconfig("/etc/kubernetes/controller-manager.conf")},
			{name: "etcd", reloads: true, onDisk: inFile("etcd/server")},
		}
		for _, p := range m.pods {
			_, flags, _ := strings.Cut(strings.TrimSuffix(string(m.Read(manifests+"/"+p.name+".yaml")), "']}]}\n"), "command: ['"+p.name+"', '")
			p.flags = strings.Split(flags, "', '")
		}
		m.etcdListener = newPipeListener()
	})
	m.serveControlPlane()
	m.API.mux.HandleFunc("POST /api/v1/namespaces/kube-system/serviceaccounts/default/token", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, authenticationv1.TokenRequest{})
	})
	m.API.mux.HandleFunc("POST /apis/authentication.k8s.io/v1/tokenreviews", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, authenticationv1.TokenReview{Status: authenticationv1.TokenReviewStatus{Authenticated: !m.API.behaviour.RefusesTokens}})
	})
	m.API.mux.HandleFunc("GET /containerLogs/", func(w http.ResponseWriter, r *http.Request) { // as the kubelet
		if !isAdmin(r) {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	ca := m.LoadCA("etcd/ca")
	m.etcd = newServer(m.etcdListener, ca, ca.Server())
	member := &testetcd.Member{Members: []*etcdserverpb.Member{{Name: Name, PeerURLs: []string{"https://" + etcdPeerAddress}, ClientURLs: []string{"https://" + etcdAddress}}}}
	member.Serve(m.etcd.mux)
}

// serveEtcd hands a connection to the stacked etcd, which reads its certificate for each connection.
func (m *Machine) serveEtcd(address string, connection net.Conn) {
	base := map[string]string{etcdAddress: "etcd/server", etcdPeerAddress: "etcd/peer"}[address]
	if pair, err := tls.X509KeyPair(m.Read(PKIDir+base+".crt"), m.Read(PKIDir+base+".key")); err == nil {
		connection = servingConn{connection, &pair}
	}
	m.etcdListener.connections <- connection
}

// servingConn is a connection on which a Server presents this certificate instead of its own.
type servingConn struct {
	net.Conn
	pair *tls.Certificate
}
