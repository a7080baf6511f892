package testplane

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"net"
	"slices"

	"k8s.io/client-go/util/keyutil"
)

// Cluster holds the names at which the servers are reached.
type Cluster struct {
	// Address is the node's own.
	Address, ServiceIP string
	// Names are the controlPlaneEndpoint and the certSANs.
	Names []string
}

// Broken names the connections that would fail with the node's files. It makes a real TLS handshake for each, and
// applies kubeadm's bindings to the client's subject.
func (c Cluster) Broken(read Reader) (broken []string) {
	flag := func(pod, name string) []byte {
		return read(string(flagPattern(name).FindSubmatch(read(manifests + pod + ".yaml"))[1]))
	}
	try := func(what, client string, clientTrusts []byte, name, server string, serverTrusts []byte, allowed func(pkix.Name) bool) {
		if subject, connected := handshake(read, client, clientTrusts, name, server, serverTrusts); !connected || allowed != nil && !allowed(subject) {
			broken = append(broken, what)
		}
	}
	isAdmin := func(subject pkix.Name) bool {
		return slices.Contains(subject.Organization, "system:masters") || slices.Contains(subject.Organization, "kubeadm:cluster-admins")
	}
	is := func(user string) func(pkix.Name) bool {
		return func(subject pkix.Name) bool { return subject.CommonName == user }
	}

	for i, allowed := range []func(pkix.Name) bool{isAdmin, isAdmin, is("system:kube-controller-manager"), is("system:kube-scheduler")} {
		_, _, cluster := loadKubeconfig(read, kubeconfigs[i])
		try(kubeconfigs[i], kubeconfigs[i], cluster.CertificateAuthorityData, c.Address, "apiserver", flag("kube-apiserver", "client-ca-file"), allowed)
	}
	for _, name := range []string{c.ServiceIP, "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"} {
		try("a pod at "+name, "", flag("kube-controller-manager", "root-ca-file"), name, "apiserver", nil, nil)
	}
	for _, name := range c.Names {
		try("a client at "+name, "", read(pki+"ca.crt"), name, "apiserver", nil, nil)
	}
	try("etcd", "apiserver-etcd-client", flag("kube-apiserver", "etcd-cafile"), "127.0.0.1", "etcd/server", flag("etcd", "trusted-ca-file"), nil)
	try("etcd's health check", "etcd/healthcheck-client", read(pki+"etcd/ca.crt"), c.Address, "etcd/server", flag("etcd", "trusted-ca-file"), nil)
	try("etcd's peers", "etcd/peer", flag("etcd", "peer-trusted-ca-file"), c.Address, "etcd/peer", flag("etcd", "peer-trusted-ca-file"), nil)
	try("the kubelet", "apiserver-kubelet-client", nil, "", "", read(pki+"ca.crt"), isAdmin)
	try("an aggregated API", "front-proxy-client", nil, "", "", flag("kube-apiserver", "requestheader-client-ca-file"), is("front-proxy-client"))

	signer, verifier := must(keyutil.ParsePrivateKeyPEM(read(pki+"sa.key"))), must(keyutil.ParsePublicKeysPEM(read(pki + "sa.pub")))[0]
	if !slices.Equal(must(x509.MarshalPKIXPublicKey(signer.(crypto.Signer).Public())), must(x509.MarshalPKIXPublicKey(verifier))) {
		broken = append(broken, "tokens")
	}
	return broken
}

// handshake connects two leaves. A client of "" has no certificate, and a server of "" is not verified.
func handshake(read Reader, client string, clientTrusts []byte, name, server string, serverTrusts []byte) (subject pkix.Name, connected bool) {
	pool := func(content []byte) *x509.CertPool {
		cas := x509.NewCertPool()
		cas.AppendCertsFromPEM(content)
		return cas
	}
	ofClient := &tls.Config{ServerName: name, RootCAs: pool(clientTrusts), InsecureSkipVerify: server == ""}
	if server == "" {
		server = "ca" // any pair will do
	}
	served, err := tls.X509KeyPair(credential(read, server))
	if err != nil {
		return subject, false
	}
	ofServer := &tls.Config{Certificates: []tls.Certificate{served}, SessionTicketsDisabled: true}
	if client != "" {
		own, err := tls.X509KeyPair(credential(read, client))
		if err != nil {
			return subject, false
		}
		subject, ofServer.ClientAuth, ofServer.ClientCAs = own.Leaf.Subject, tls.RequireAndVerifyClientCert, pool(serverTrusts)
		ofClient.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil }
	}
	// Each pipe is drained all the time, because a side that refuses sends its alert while the other is still writing.
	near, nearEnd := net.Pipe()
	far, farEnd := net.Pipe()
	defer near.Close()
	defer far.Close()
	go relay(nearEnd, farEnd)
	go relay(farEnd, nearEnd)
	accepted := make(chan error, 1)
	go func() { accepted <- tls.Server(far, ofServer).Handshake() }()
	return subject, tls.Client(near, ofClient).Handshake() == nil && <-accepted == nil
}

// relay copies through a buffer that is larger than any handshake.
func relay(from io.Reader, to io.Writer) {
	records := make(chan []byte, 64)
	defer close(records)
	go func() {
		for record := range records {
			_, _ = to.Write(record) // the other side may have left
		}
	}()
	for {
		buffer := make([]byte, 16<<10)
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		records <- buffer[:n]
	}
}
