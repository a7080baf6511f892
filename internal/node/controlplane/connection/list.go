package connection

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	kubeadmutil "k8s.io/kubernetes/cmd/kubeadm/app/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// The names of the servers, in messages and in Connection.Server.
const (
	APIServer = "the API server"
	Kubelet   = "the kubelet"
)

// ServiceName is the name at which pods reach the API server in any cluster.
const ServiceName = "kubernetes.default.svc"

// Node is what the list is made from.
type Node struct {
	Root hostfs.Root
	Now  func() time.Time
	controlplane.Inventory
	Pods []controlplane.Pod
	// Kubelet is nil on an etcd host. KubeletAddress is where the kubelet listens.
	Kubelet        *ondisk.Snapshot
	KubeletAddress string
	Cluster
}

// Cluster is what only a running cluster can add to the list. Any field may be empty.
type Cluster struct {
	Names kubeadmconfig.Names
	// NewNames were given to "certs add-san".
	NewNames []string
	// ServiceIP is the address of the Service "kubernetes".
	ServiceIP string
	Addresses []corev1.NodeAddress
	// Authentication is the data of kube.AuthenticationConfigMap.
	Authentication map[string]string
	Etcd           *etcdserverpb.MemberListResponse
	// Admin is needed only to try tokens.
	Admin kubernetes.Interface
}

// builder fills in a list. It reads each file once.
type builder struct {
	Node
	files
	list            List
	apiServer, etcd controlplane.Pod // without a Command if the node does not have the pod
}

// Find lists a node's connections, and judges them from the files.
func Find(node Node) *List {
	b := &builder{Node: node, files: newFiles(node.Root, node.Inventory), list: List{now: node.Now}}
	b.apiServer, b.etcd = b.pod(constants.KubeAPIServer), b.pod(constants.Etcd)
	if b.apiServer.Command != nil && b.Kubelet != nil {
		b.addNames()
		b.addKubeconfigs()
		b.addEtcdServers()
		b.addKubelet()
		b.addAggregation()
		b.addTokens()
	}
	if b.etcd.Command != nil {
		b.addEtcdClients()
		b.addEtcdPeers()
	}
	for _, c := range b.list.Connections {
		faults := c.judge(node.Now())
		b.list.broken = append(b.list.broken, len(faults) > 0)
		b.list.add(faults...)
	}
	return &b.list
}

func (b *builder) add(c Connection) { b.list.Connections = append(b.list.Connections, c) }

func (b *builder) pod(name string) controlplane.Pod {
	if at := slices.IndexFunc(b.Pods, func(pod controlplane.Pod) bool { return pod.Name == name }); at >= 0 {
		return b.Pods[at]
	}
	return controlplane.Pod{}
}

// side reads one end of a connection from a pod's flags. A flag's name may be "".
func (b *builder) side(name string, pod controlplane.Pod, certFlag, keyFlag, trustFlag string) Side {
	file := func(flag string) string { return pod.OnNode(pod.Command.Flag(flag)) }
	return Side{
		Name: name, Presents: b.examine(file(certFlag), file(keyFlag)), keyPath: file(keyFlag),
		Trusts: b.examine(file(trustFlag), ""), TrustSetting: flagIn(pod, trustFlag),
	}
}

func flagIn(pod controlplane.Pod, flag string) string { return "--" + flag + " in " + pod.Manifest }

// apiServerAt returns the API server as it appears to a client that asks for this name.
func (b *builder) apiServerAt(host string) Side {
	side := b.side(APIServer, b.apiServer, "tls-cert-file", "tls-private-key-file", "client-ca-file")
	// Each value is CERT,KEY or CERT,KEY:NAME,NAME. The first that has the name wins.
	for _, value := range b.apiServer.Command.Flags("tls-sni-cert-key") {
		pair, names, named := strings.Cut(value, ":")
		cert, key, _ := strings.Cut(pair, ",")
		file := b.examine(b.apiServer.OnNode(cert), b.apiServer.OnNode(key))
		_, parent, _ := strings.Cut(host, ".")
		listed := slices.ContainsFunc(strings.Split(names, ","), func(name string) bool { return name == host || name == "*."+parent })
		if named && listed || !named && file.Cert() != nil && file.Cert().VerifyHostname(host) == nil {
			side.Presents = file
			break
		}
	}
	return side
}

// addNames adds the clients that have no kubeconfig on this node: pods, and whoever uses the cluster's names.
func (b *builder) addNames() {
	served := servedBy(b.apiServer.Command.LocalAddress())
	add := func(client Side, name Name) {
		if name.Host = NormalName(name.Host); name.Host == "" { // kubeadm skips a malformed name too
			return
		}
		server := b.apiServerAt(name.Host)
		if server.Presents.Path != b.apiServerAt("").Presents.Path {
			client.Trusts = pki.Examined{} // whoever uses a name with a certificate of its own has its CA from elsewhere
		}
		b.add(Connection{Client: client, Server: server, Name: name, try: served, needsAPI: true})
	}
	pods, anyone := b.side("a pod", b.pod(constants.KubeControllerManager), "", "", "root-ca-file"), Side{Name: "a client"}
	if ip, err := constants.GetAPIServerVirtualIP(b.apiServer.Command.Flag("service-cluster-ip-range")); err == nil {
		add(pods, Name{ip.String(), "the first address of " + flagIn(b.apiServer, "service-cluster-ip-range"), Manifest})
		add(pods, Name{ServiceName, `the name of the Service "kubernetes"`, Manifest})
	}
	add(Side{Name: "another node"}, Name{b.apiServer.Command.Flag("advertise-address"), flagIn(b.apiServer, "advertise-address"), Manifest})
	if domain := b.Names.DNSDomain; domain != "" {
		add(pods, Name{ServiceName + "." + domain, "the Service's name in networking.dnsDomain of kubeadm-config", Configured})
	}
	endpoint, _, _ := kubeadmutil.ParseHostPort(b.Names.Endpoint) // the host is "" if there is no endpoint
	add(anyone, Name{endpoint, "the controlPlaneEndpoint in kubeadm-config", Configured})
	for _, host := range b.Names.APIServer {
		add(anyone, Name{host, "in apiServer.certSANs of kubeadm-config", Configured})
	}
	for _, host := range b.NewNames {
		add(anyone, Name{host, "one of the new names", Configured})
	}
	add(pods, Name{b.ServiceIP, `the address of the Service "kubernetes"`, Observed})
}

// NormalName returns a DNS name or IP address in the form in which a certificate lists it, or "" if it is neither. A
// DNS name may begin with "*.".
func NormalName(text string) string {
	if ip := net.ParseIP(text); ip != nil {
		return ip.String()
	}
	name := strings.ToLower(text)
	labels := strings.Split(strings.TrimPrefix(name, "*."), ".")
	tooLong := slices.ContainsFunc(labels, func(label string) bool { return len(label) > validation.DNS1123LabelMaxLength })
	// A name that ends in a number is a mistyped address.
	if len(validation.IsDNS1123Subdomain(strings.Join(labels, "."))) > 0 || tooLong || strings.Trim(labels[len(labels)-1], "0123456789") == "" {
		return ""
	}
	return name
}

// jobs holds one action that each kubeconfig must be allowed, and that the other components are not. The subjects are
// not compared with kubeadm's, because those differ between its versions.
var jobs = map[string]authorizationv1.ResourceAttributes{
	constants.AdminKubeConfigFileName:             {Verb: "*", Group: "*", Resource: "*"},
	constants.SuperAdminKubeConfigFileName:        {Verb: "*", Group: "*", Resource: "*"},
	constants.ControllerManagerKubeConfigFileName: {Verb: "create", Resource: "serviceaccounts"},
	constants.SchedulerKubeConfigFileName:         {Verb: "create", Resource: "pods", Subresource: "binding"},
}

func (b *builder) addKubeconfigs() {
	// The survey tries the kubelet's connection itself. It is listed here for its name.
	b.add(b.throughKubeconfig(Kubelet, &b.Kubelet.Kubeconfig, false))
	for _, leaf := range b.Leaves {
		client, kubeconfig := "a user of "+leaf.Name, leaf.Kubeconfig
		if at := slices.IndexFunc(b.Pods, func(pod controlplane.Pod) bool { return pod.Kubeconfig == leaf.Name }); at >= 0 {
			pod := b.Pods[at]
			client = pod.Name
			if path := pod.OnNode(pod.Command.Flag("kubeconfig")); path != "" && path != leaf.Path && !b.Root.SameFile(path, leaf.Path) {
				kubeconfig = new(ondisk.ReadKubeconfig(b.Root, path))
			}
		}
		if kubeconfig == nil || kubeconfig == leaf.Kubeconfig && leaf.Missing() {
			continue
		}
		c := b.throughKubeconfig(client, kubeconfig, !leaf.IsAdministrator())
		switch credential := kubeconfig.Credential; {
		case kubeconfig.Err != nil:
			c.Client.Presents = pki.Examined{Path: kubeconfig.Path, Err: kubeconfig.Err}
		case kubeconfig.Form == ondisk.Foreign: // a token or a plugin is not ours to try
		case credential.Pair == nil:
			c.Client.Presents = pki.Examined{Path: credential.Path, Err: credential.Err}
		default:
			c.Client.Presents = pki.Examined{Path: credential.Path, Chain: credential.Pair.Chain}
			endpoint := kubeconfig.Endpoint
			if leaf.IsAdministrator() {
				endpoint.Variables = b.Kubelet.Endpoint.Variables
			}
			c.try, c.needsAPI = asks(endpoint, credential.Pair, jobs[leaf.Name], b.Now), true
		}
		b.add(c)
	}
}

// throughKubeconfig returns the server's side of a kubeconfig's connection.
func (b *builder) throughKubeconfig(client string, kubeconfig *ondisk.Kubeconfig, ofComponent bool) Connection {
	host := cmp.Or(kubeconfig.Endpoint.ServerName, kubeconfig.Endpoint.Host())
	c := Connection{Client: Side{Name: client}, Server: b.apiServerAt(host), Name: Name{NormalName(host), "the server address in " + kubeconfig.Path, Elsewhere}}
	c.Remote = !isLoopback(host) && host != b.apiServer.Command.Flag("advertise-address")
	// kubeadm points a component at its own node. A host name, or an administrator's address, may lead anywhere.
	if !c.Remote || ofComponent && net.ParseIP(host) != nil {
		c.Name.Source = Observed
	}
	if client != Kubelet && len(kubeconfig.Endpoint.CA) > 0 {
		c.Client.Trusts, c.Client.TrustSetting = parseCAs(kubeconfig.Path, kubeconfig.Endpoint.CA), "its certificate authority"
	}
	return c
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// httpsURLs returns those of the URLs that use TLS.
func httpsURLs(texts []string) (urls []*url.URL) {
	for _, text := range texts {
		if address, err := url.Parse(text); err == nil && address.Scheme == "https" {
			urls = append(urls, address)
		}
	}
	return urls
}

func (b *builder) ownEtcd() Side {
	return b.side("etcd", b.etcd, "cert-file", "key-file", "trusted-ca-file")
}

// isOwnEtcd reports whether a client URL leads to this node's member.
func (b *builder) isOwnEtcd(address *url.URL) bool {
	own := httpsURLs(slices.Concat(b.etcd.Command.URLs("listen-client-urls"), b.etcd.Command.URLs("advertise-client-urls")))
	return slices.ContainsFunc(own, func(listener *url.URL) bool {
		return listener.Host == address.Host || listener.Port() == address.Port() && isLoopback(address.Hostname())
	})
}

func (b *builder) addEtcdServers() {
	client := b.side(APIServer, b.apiServer, "etcd-certfile", "etcd-keyfile", "etcd-cafile")
	for _, address := range httpsURLs(b.apiServer.Command.URLs("etcd-servers")) {
		c := Connection{Client: client, Server: b.ownEtcd(), Name: Name{NormalName(address.Hostname()), "in " + flagIn(b.apiServer, "etcd-servers"), Manifest}}
		if c.try = b.greets(address.Host); !b.isOwnEtcd(address) {
			c.Server, c.Remote = Side{Name: "etcd at " + address.Host}, true
		}
		b.add(c)
	}
}

// addEtcdClients adds kubeadm, which checks etcd during an upgrade or a join, and whoever uses etcd's configured names.
func (b *builder) addEtcdClients() {
	client := Side{Name: "kubeadm's health check"}
	if leaf := b.Leaf(controlplane.EtcdHealthcheck); !leaf.Missing() {
		client.Presents, client.keyPath = leaf.Examined, keyOf(leaf.Path)
		client.Trusts, client.TrustSetting = b.CA(pki.EtcdCA), "kubeadm's etcd CA"
	}
	for _, address := range httpsURLs(b.etcd.Command.URLs("advertise-client-urls")) {
		c := Connection{Client: client, Server: b.ownEtcd(), Name: Name{NormalName(address.Hostname()), "in " + flagIn(b.etcd, "advertise-client-urls"), Manifest}}
		if client.Presents.Path != "" {
			c.try = b.greets(address.Host)
		}
		b.add(c)
	}
	for _, host := range b.Names.EtcdServer {
		b.add(Connection{Client: Side{Name: "a client"}, Server: b.ownEtcd(), Name: Name{NormalName(host), "in etcd.local.serverCertSANs of kubeadm-config", Configured}})
	}
}

// addEtcdPeers assumes that the other members trust the same CAs as this one. Trying the connections shows if they do.
func (b *builder) addEtcdPeers() {
	own := b.side("etcd", b.etcd, "peer-cert-file", "peer-key-file", "peer-trusted-ca-file")
	peer := own
	peer.Name = "another etcd member"
	for _, address := range httpsURLs(b.etcd.Command.URLs("initial-advertise-peer-urls")) {
		b.add(Connection{Client: peer, Server: own, Name: Name{NormalName(address.Hostname()), "in " + flagIn(b.etcd, "initial-advertise-peer-urls"), Manifest}})
	}
	for _, host := range b.Names.EtcdPeer {
		b.add(Connection{Client: peer, Server: own, Name: Name{NormalName(host), "in etcd.local.peerCertSANs of kubeadm-config", Configured}})
	}
	members := b.Etcd.GetMembers()
	for _, member := range members[:min(len(members), controlplane.MaxEtcdMembers)] {
		for _, address := range httpsURLs(member.PeerURLs) {
			c := Connection{Client: peer, Server: own, Name: Name{NormalName(address.Hostname()), "this member's address in etcd's member list", Observed}, try: b.gets(address.Host, "/version")}
			if member.ID != b.Etcd.GetHeader().GetMemberId() {
				c.Client, c.Server, c.Remote = own, Side{Name: fmt.Sprintf("the etcd member %q at %s", member.Name, address.Host)}, true
			}
			b.add(c)
		}
	}
}

func (b *builder) addKubelet() {
	c := Connection{Client: b.side(APIServer, b.apiServer, "kubelet-client-certificate", "kubelet-client-key", "kubelet-certificate-authority"), needsAPI: true}
	if c.Client.Presents.Path == "" {
		return
	}
	c.Server = Side{Name: Kubelet, Trusts: b.Kubelet.ClientCA, TrustSetting: "its clientCAFile"}
	// The kubelet authorizes a request for logs before it looks for the pod.
	c.try = b.gets(b.KubeletAddress, "/containerLogs/kube-system/kubeadm-finalize-probe/none")
	if b.Kubelet.Serving.Missing() {
		c.try = nil // the check of the serving certificate reports this
	} else if c.Client.Trusts.Path != "" { // without that flag, the API server accepts any certificate
		c.Server.Presents, c.Name = b.Kubelet.Serving.Examined, Name{b.nodeAddress(), "the Node's address that the API server uses", Observed}
	}
	b.add(c)
}

// nodeAddress returns the address at which the API server calls this node's kubelet, or "" if the Node was not read.
func (b *builder) nodeAddress() string {
	preferred := cmp.Or(b.apiServer.Command.Flag("kubelet-preferred-address-types"), "Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP")
	for kind := range strings.SplitSeq(preferred, ",") {
		if at := slices.IndexFunc(b.Addresses, func(address corev1.NodeAddress) bool { return string(address.Type) == kind }); at >= 0 {
			return NormalName(b.Addresses[at].Address)
		}
	}
	return ""
}

// addAggregation judges the flags. Trying the connection judges the ConfigMap in which the running API servers pass
// those flags on to the aggregated ones.
func (b *builder) addAggregation() {
	const name, caFlag, namesFlag = "an aggregated API, such as metrics-server", "requestheader-client-ca-file", "requestheader-allowed-names"
	client, server := b.side(APIServer, b.apiServer, "proxy-client-cert-file", "proxy-client-key-file", ""), b.side(name, b.apiServer, "", "", caFlag)
	server.Accepts = b.apiServer.Command.URLs(namesFlag)
	c := Connection{Client: client, Server: server, needsAPI: true}
	if cas := b.Authentication[caFlag]; cas != "" {
		told := Side{Name: name, Trusts: parseCAs("the ConfigMap kube-system/"+kube.AuthenticationConfigMap, []byte(cas)), TrustSetting: caFlag}
		_ = json.Unmarshal([]byte(b.Authentication[namesFlag]), &told.Accepts) // the key is absent if any name is accepted
		c.try = accepts(told, b.Now)
	}
	b.add(c)
}
