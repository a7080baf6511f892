//go:build e2e || soak

package e2e

import (
	"crypto/x509"
	"strings"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const (
	spareAddress   = "10.77.0.200"
	kubeletDropIns = "/etc/systemd/system/kubelet.service.d/"
)

// reportedTroubles are from public bug reports about workers.
var reportedTroubles = []trouble{{
	name: "local-proxy-pod", code: "NoCertificateSource", says: []string{"--api-server"},
	damage: func(n *lab.Node) {
		addProxyPod(n)
		started(naming("127.0.0.1:6443"), inStore(expiredPair))(n)
	},
	then: func(n *lab.Node) { n.Exec("grep", "server:", lab.KubeletConf).WantOutput("https://127.0.0.1:6443") },
}, {
	name: "address-not-in-cert", code: "ServerUntrusted", says: []string{"apiserver.crt", "certs add-san " + spareAddress}, choose: "--set-server",
	damage: started(withSpareAddress, naming(spareAddress+":6443")),
}, {
	name: "ca-extended", code: "CACopyStale", says: []string{"kubelet.conf expired", "ca.crt has a version that expires later"},
	damage: started(func(n *lab.Node) {
		embeddingCA(n, n.Cluster.CA().Redate(time.Now().Add(-10*lab.Year), time.Now().Add(-lab.Day)))
	}),
}, {
	name: "client-ca-missing", code: "NextStartFails", says: []string{"clientCAFile", "ca.crt"},
	damage: inTurn(wantKubeletStarts, byShell("rm "+clusterPKI+"ca.crt")),
}, {
	name: "dead-endpoint", code: "ServerUnreachable", says: []string{"10.77.0.10:6444", "refused"},
	damage: started(naming("10.77.0.10:6444")),
}, {
	name: "kubelet-proxy-env", code: "ServerUnreachable", says: []string{"through the proxy http://127.0.0.1:3128", "add 10.77.0.10 to NO_PROXY"},
	damage: started(func(n *lab.Node) { addDropIn(n, "Environment=HTTPS_PROXY=http://127.0.0.1:3128 NO_PROXY=localhost") }),
	byHand: byShell("sed -i s/NO_PROXY=/NO_PROXY=10.77.0.10,/ /etc/systemd/system/kubelet.service.d/*"),
	// A proxy in the shell makes no difference.
	then: byShell("HTTPS_PROXY=http://127.0.0.1:1 kubeadm-finalize status"),
}, {
	name: "serving-cert-expired", code: "ServingCertificateUnusable", says: []string{"kubelet.crt expired"},
	damage: inTurn(selfSigned(-400*lab.Day), wantKubeletStarts, func(n *lab.Node) {
		before := n.Mark()
		n.Finalize("run").WantExit(0)
		failOn(n.T(), before.Untouched())
	}),
	then: byShell("openssl s_client -connect 127.0.0.1:10250 </dev/null 2>/dev/null | openssl x509 -noout -checkend 86400"),
}, {
	name: "tls-terminating-balancer", code: "ServerEndsTLS", says: []string{"127.0.0.1:8443 terminates TLS"},
	damage: started(naming("127.0.0.1:8443"), func(n *lab.Node) {
		cp := n.Cluster.Node("cp")
		n.Write("/root/front.pem", append(cp.Read(clusterPKI+"apiserver.crt"), cp.Read(clusterPKI+"apiserver.key")...), 0o600)
		n.Must("systemd-run", "--unit=balancer", n.Cluster.Program("balancer"), "127.0.0.1:8443", labServer, "/root/front.pem", "/root/front.pem", clusterPKI+"ca.crt")
		n.T().Cleanup(func() { n.Must("systemctl", "stop", "balancer") })
	}),
	then: func(n *lab.Node) { wantToolCSRs(n, 0) },
}}

// workerTroubles have the other errors that a worker can have.
var workerTroubles = []trouble{
	{name: "expired", code: "CertificateExpired", damage: started(inStore(expiredPair))},
	{name: "expired-in-kubeconfig", code: "NextStartFails", damage: inTurn(wantKubeletStarts, inKubeconfig(expiredPair))},
	{name: "from-the-future", code: "CertificateNotYetValid", damage: started(inStore(func(n *lab.Node) testpki.Pair { return n.Mint(lab.Year, lab.Year) }))},
	{name: "dangling-link", code: "CertificateUnreadable", damage: started(linkedTo("/nowhere"))},
	{name: "from-an-old-ca", code: "CertificateRejected", damage: started(inStore(oldCAPair))},
	{name: "another-nodes", code: "WrongIdentity", damage: started(inStore(otherNodePair)), says: []string{"--node-name"}},
	{name: "kubeconfig-lost", code: "KubeconfigUnusable", damage: started(noKubeconfig)},
	{name: "half-a-serving-pair", code: "NextStartFails", damage: started(byShell("rm " + lab.CertDir + "/kubelet.key"))},
	{
		name: "configuration-damaged", code: "NodeUnreadable", says: []string{"config.yaml", "restore the file"},
		damage: inTurn(wantKubeletStarts, byShell("cp "+lab.KubeletConfig+" /root/saved; echo '{' >"+lab.KubeletConfig)),
		byHand: byShell("cp /root/saved " + lab.KubeletConfig),
	}, {
		name: "configuration-lost", code: "NodeUnreadable", says: []string{"ConfigMap kubelet-config"},
		damage: func(n *lab.Node) {
			n.Remove(lab.KubeletConfig)
			n.Must("systemctl", "restart", "kubelet")
		},
	}, {
		name: "dead-token", code: "KubeconfigUnusable", notBlamed: "ManagedElsewhere",
		damage: func(n *lab.Node) {
			n.Remove("/var/lib/kubelet/pki/kubelet-client*")
			n.WriteKubeconfig(lab.KubeletConf, clientcmdapi.AuthInfo{Token: "zzzzzz.zzzzzzzzzzzzzzzz"})
			n.Must("systemctl", "restart", "kubelet")
		},
	}, {
		name: "flags-emptied", code: "KubeconfigFlagMissing", choose: "daemon-reload",
		damage: func(n *lab.Node) {
			n.Write(kubeletDropIns+"30-empty.conf", []byte("[Service]\nEnvironment=KUBELET_KUBECONFIG_ARGS=\n"), 0o644)
			n.Shell("systemctl daemon-reload && systemctl restart kubelet").WantExit(0)
			n.Finalize("run", "--unattended").WantExit(1)
		},
		byHand: func(n *lab.Node) { n.Remove(kubeletDropIns + "30-empty.conf") },
	}, {
		name: "new-ca", code: "ServerUntrusted", choose: "--set-ca",
		damage: started(func(n *lab.Node) {
			n.Write(stepFile, n.Cluster.CA().CertPEM(), 0o644)
			trustOnly(n, testpki.NewCA(testpki.Spec{}).CertPEM())
		}),
		then: byShell("cmp " + stepFile + " " + clusterPKI + "ca.crt"),
	}, {
		name: "client-ca-wrong", code: "ClientCAWrong",
		damage: inTurn(func(n *lab.Node) {
			n.Write(stepFile, n.Cluster.CA().CertPEM(), 0o644)
			n.Write(clusterPKI+"ca.crt", testpki.NewCA(testpki.Spec{}).CertPEM(), 0o644)
		}, wantKubeletStarts, func(n *lab.Node) { askThroughTheServer(n).WantExit(1) }),
		then: func(n *lab.Node) { askThroughTheServer(n).WantExit(0) },
	}, {
		name: "extended-elsewhere", code: "CAExpired", notBlamed: "ServerCertificateExpired",
		damage: started(func(n *lab.Node) {
			n.Write(stepFile, n.Cluster.CA().CertPEM(), 0o644)
			trustOnly(n, n.Cluster.CA().Redate(time.Now().Add(-10*lab.Year), time.Now().Add(-lab.Day)).CertPEM())
		}),
	}, {
		name: "node-deleted", code: "NodeDeleted", choose: "bring it back",
		damage: inTurn(wantKubeletStarts, func(n *lab.Node) { n.Cluster.Kubectl("delete", "node", n.Name) }),
	}, {
		name: "kubelet-hangs", code: "KubeletSilent", says: []string{"error KubeletSilent"},
		damage: inTurn(wantKubeletStarts, byShell("systemctl kill --kill-whom=main --signal=STOP kubelet")),
	}, {
		name: "serving-cert-not-loaded", code: "KubeletOutdated", says: []string{"still serves"},
		damage: inTurn(configuring("featureGates: {ReloadKubeletServerCertificateFile: false}\n"), wantKubeletStarts, wantHealthy, selfSigned(-lab.Day)),
	}, {
		name: "serving-csr-pending", code: "ServingCertificateUnusable", says: []string{"kubelet-csr-approver"}, choose: "kubelet-csr-approver",
		damage: inTurn(configuring("serverTLSBootstrap: true\n"), wantKubeletStarts),
		byHand: func(n *lab.Node) {
			n.Cluster.Kubectl("certificate", "approve", awaitPendingCSR(n).Name)
			n.Write("/etc/kubernetes/admin.conf", n.Cluster.Node("cp").Read("/etc/kubernetes/admin.conf"), 0o600)
			wantHealthy(n)
		},
	},
}

// controlPlaneTroubles follow each other on one cluster.
var controlPlaneTroubles = []trouble{{
	name: "etcd-client-wrong-ca", code: "ControlPlaneUnusable", says: []string{"apiserver-etcd-client.crt was issued by"},
	damage: overAReboot(func(cp *lab.Node) { reissueLeaf(cp, "apiserver-etcd-client", "ca", time.Now().Add(300*lab.Day)) }),
}, {
	name: "renewed-never-restarted", code: "ControlPlaneOutdated", says: []string{"error ControlPlaneOutdated: kube-controller-manager"},
	damage: func(cp *lab.Node) {
		expireLeaders(cp)
		cp.Must("kubeadm", "certs", "renew", "all", "--config", "/root/kubeadm.yaml")
	},
}, {
	name: "key-lost", code: "ControlPlaneUnusable", says: []string{"apiserver.crt has no usable key"},
	damage: overAReboot(func(cp *lab.Node) { cp.Remove(clusterPKI + "apiserver.key") }),
}, {
	name: "leaf-lost", code: "ControlPlaneUnusable", says: []string{"front-proxy-client.crt is missing"},
	damage: overAReboot(func(cp *lab.Node) { cp.Remove(clusterPKI + "front-proxy-client.crt") }),
}, {
	name: "all-lost", code: "ControlPlaneUnusable", says: []string{"apiserver.crt is missing", "admin.conf is missing"},
	damage: overAReboot(func(cp *lab.Node) {
		for leaf := range leafCAs {
			cp.Remove(clusterPKI + leaf + ".*")
		}
		for _, name := range controlPlaneKubeconfigs {
			cp.Remove("/etc/kubernetes/" + name)
		}
	}),
	// Only the cluster knows its DNS domain, so the first run cannot add that name.
	byHand: func(cp *lab.Node) {
		cp.Finalize("run", "--renew-control-plane").WantExit(3).WantOutput("Proven: kube-apiserver", "cluster.local")
	},
	then: byShell("kubeadm-finalize certs renew super-admin.conf && kubeadm certs renew all && kubeadm-finalize run --renew-control-plane"),
}, {
	name: "new-address", code: "ConnectionBroken", says: []string{"does not list " + spareAddress + ", which is the server address in /etc/kubernetes/scheduler.conf"},
	damage: inTurn(withSpareAddress, byShell("sed -i s/10.77.0.10/"+spareAddress+"/ /etc/kubernetes/scheduler.conf")),
	then:   byShell("sed -i s/" + spareAddress + "/10.77.0.10/ /etc/kubernetes/scheduler.conf"),
}, {
	name: "own-kubelet-at-a-new-name", code: "ServerUntrusted", choose: "add-san",
	damage: started(byShell("echo 10.77.0.10 api.lab.test >>/etc/hosts"), naming("api.lab.test:6443")),
	then:   started(naming(labServer)),
}, {
	name: "all-expired", code: "ControlPlaneExpired",
	damage: overAReboot(func(cp *lab.Node) {
		endControlPlane(cp, time.Now().Add(-lab.Day))
		cp.Store(expiredPair(cp))
	}),
}}

// expireLeaders boots the node with expired certificates for the controller manager and the scheduler.
func expireLeaders(cp *lab.Node) {
	// On a new cluster, the controller manager may not have begun its work. Without its Lease, nothing shows that it
	// is down. Without its signature on cluster-info, which it writes later, there would be a second finding.
	tokenID, _, _ := strings.Cut(lab.Token, ".")
	cp.Cluster.Kubectl("-n", "kube-public", "wait", "--for=jsonpath={.data.jws-kubeconfig-"+tokenID+"}", "--timeout=2m", "configmap/cluster-info")
	overAReboot(func(cp *lab.Node) {
		reissueKubeconfig(cp, "controller-manager.conf", time.Now().Add(-lab.Day))
		reissueKubeconfig(cp, "scheduler.conf", time.Now().Add(-lab.Day))
	})(cp)
	cp.WaitReady()
	waitForClusterFindings(cp.T(), cp, "ControllerManagerDown")
}

// expiredServer is seen from a worker, and cured on the control plane.
var expiredServer = trouble{name: "server-expired", code: "ServerCertificateExpired", damage: started(func(n *lab.Node) {
	reissueLeaf(n.Cluster.Node("cp"), "apiserver", "ca", time.Now().Add(-lab.Day))
})}

// askThroughTheServer has the API server call the kubelet, as for kubectl logs.
func askThroughTheServer(n *lab.Node) lab.Result {
	return n.Cluster.TryKubectl("get", "--raw", "/api/v1/nodes/"+n.Name+"/proxy/healthz")
}

func withSpareAddress(n *lab.Node) {
	cp := n.Cluster.Node("cp")
	cp.Must("ip", "addr", "add", spareAddress+"/24", "dev", "eth0")
	n.T().Cleanup(func() { cp.Exec("ip", "addr", "del", spareAddress+"/24", "dev", "eth0") }) // a reboot removes it too
}

// selfSigned writes a year's serving pair with the names that a kubelet gives its own.
func selfSigned(start time.Duration) damage {
	return inFiles(lab.CertDir+"/kubelet", func(n *lab.Node) testpki.Pair {
		return testpki.NewCA(testpki.Spec{CommonName: n.Name + "-ca@1700000000"}).Issue(testpki.Spec{
			CommonName: n.Name + "@1700000001", NotBefore: time.Now().Add(start), Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		})
	})
}

// overAReboot does damage while the node is off, so that every process starts from it.
func overAReboot(step damage) damage {
	return inTurn((*lab.Node).PowerOff, step, (*lab.Node).PowerOn, (*lab.Node).WaitKubeletSettled)
}

// addProxyPod has the kubelet run a proxy to the API server on 127.0.0.1:6443, as kubespray does.
func addProxyPod(n *lab.Node) {
	n.Cluster.Lab("image", n.Name, "lab.invalid/forward:1", "", "/usr/bin/systemd-socket-activate", "/usr/lib/systemd/systemd-socket-proxyd")
	n.Write("/etc/kubernetes/manifests/api-proxy.yaml", []byte(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "api-proxy"},
			"spec": {"hostNetwork": true, "terminationGracePeriodSeconds": 1, "containers": [{"name": "proxy", "image": "lab.invalid/forward:1",
			"command": ["systemd-socket-activate", "-l", "127.0.0.1:6443", "/usr/local/bin/systemd-socket-proxyd", "`+labServer+`"]}]}}`), 0o644)
}
