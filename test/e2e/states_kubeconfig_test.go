//go:build e2e || soak

package e2e

import (
	"maps"
	"slices"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const ownFiles = "/etc/kubernetes/ssl/node" // .crt and .key

var corruptKubeconfig = byShell("head -c 2000 /dev/zero >" + lab.KubeletConf)

// kubeconfigStates are the states of a worker's kubelet.conf and of its name.
var kubeconfigStates = []nodeState{{
	name: "admin-embedded", on: mended, off: mended, quick: true,
	damage: inKubeconfig(adminPair), finding: "WrongIdentity",
}, {
	name: "old-ca-embedded", on: mended, off: mended,
	damage: inKubeconfig(oldCAPair), finding: "CertificateRejected",
}, {
	name: "mismatched-embedded", on: mended, off: mended,
	damage: inKubeconfig(mismatchedPair), finding: "CertificateUnreadable",
}, {
	// The API server accepts this one only together with its intermediate.
	name: "chain-embedded", on: mended, stopped: true, damage: inTurn(noStore, inKubeconfig(chainedPair)),
}, {
	name: "chain-to-embed", off: mended, damage: inTurn(inStore(chainedPair), inKubeconfig(expiredPair)),
}, {
	name: "rsa-embedded", on: mended, stopped: true, damage: inTurn(noStore, inKubeconfig(rsaPair)),
}, {
	name: "rsa-to-embed", off: mended, damage: inTurn(inStore(rsaPair), inKubeconfig(expiredPair)),
}, {
	name: "ca-bundle-and-token", on: mended,
	damage: inTurn(caBundle, inStore(expiredPair)), args: runWithToken, csrs: 1,
}, {
	name: "ca-bundle-and-key", on: mended, off: mended, damage: inTurn(caBundle, withCAKey, inStore(expiredPair)),
}, {
	// Nothing else on a worker names the API server.
	name: "missing", on: turnedDown,
	damage: noKubeconfig, finding: "KubeconfigUnusable", says: "--api-server",
}, {
	name: "missing-and-api-server", on: mended, off: mended, quick: true,
	damage: noKubeconfig, args: []string{"run", "--api-server", thisServer},
}, {
	name: "missing-and-bootstrap-file", on: mended, off: mended, stopped: true,
	damage: inTurn(bootstrapFile, noKubeconfig),
}, {
	name: "corrupt", on: turnedDown, damage: corruptKubeconfig, finding: "KubeconfigUnusable", says: "--api-server",
}, {
	name: "corrupt-and-expired", on: mended, off: mended,
	damage: inTurn(inStore(expiredPair), corruptKubeconfig), csrs: 1,
	args: slices.Concat(runWithToken, []string{"--api-server", thisServer}),
}, {
	name: "cut-off", on: mended, off: mended,
	damage: byShell("sed -i '/^contexts:/,$d' " + lab.KubeletConf), finding: "KubeconfigUnusable",
}, {
	name: "separate-files", on: mended, off: leftAlone,
	damage:  inTurn(noStore, inFiles(ownFiles, goodPair), namingFiles("ssl/node.crt", "ssl/node.key")),
	finding: "KubeconfigNotRotating",
}, {
	name: "separate-files-due", off: mended,
	damage:  inTurn(noStore, inFiles(ownFiles, dyingPair), namingFiles(ownFiles+".crt", ownFiles+".key")),
	finding: "RenewalDue", csrs: 1,
}, {
	name: "hand-made-names", on: mended, off: mended, quick: true,
	damage: inTurn(inKubeconfig(expiredPair), nameByHand), check: wantNamesKept,
}, {
	name: "crlf", on: mended, off: mended,
	damage: inTurn(inKubeconfig(expiredPair), byShell(`sed -i 's/$/\r/' `+lab.KubeletConf)), finding: "CertificateExpired",
}, {
	name: "bom", on: mended, off: mended,
	damage: inTurn(inKubeconfig(expiredPair), byShell(`sed -i '1s/^/\xef\xbb\xbf/' `+lab.KubeletConf)), finding: "CertificateExpired",
}, {
	name: "json", on: mended, off: mended,
	damage: inTurn(inKubeconfig(expiredPair), asJSON), finding: "CertificateExpired",
}, {
	name: "healthy-json-with-crlf", on: leftAlone,
	damage: inTurn(asJSON, byShell(`sed -i 's/$/\r/' `+lab.KubeletConf)),
}, {
	name: "host-name-changed", on: turnedDown, off: turnedDown, quick: true,
	damage: newHostName, args: runWithToken, finding: "WrongIdentity", says: "--node-name",
}, {
	name: "hostname-override", on: mended, off: mended,
	damage: inTurn(newHostName, inStore(expiredPair), func(n *lab.Node) { withKubeletFlags("--hostname-override=" + n.Name)(n) }),
	args:   runWithToken, csrs: 1,
}}

// controlPlaneStates need no flag, since other files there name the API server and hold the CA key.
var controlPlaneStates = []nodeState{{
	name: "missing", on: mended, off: mended, damage: noKubeconfig, finding: "KubeconfigUnusable",
}, {
	name: "corrupt", on: mended, damage: corruptKubeconfig, finding: "KubeconfigUnusable",
}, {
	name: "missing-with-the-store", on: mended, off: mended, quick: true, damage: inTurn(noStore, noKubeconfig),
}, {
	name: "copy-of-admin-conf", on: mended, stopped: true,
	damage: inTurn(noStore, byShell("cp /etc/kubernetes/admin.conf "+lab.KubeletConf)), finding: "WrongIdentity",
}}

func asJSON(n *lab.Node) {
	n.Write(lab.KubeletConf, []byte(n.Must("kubectl", "--kubeconfig", lab.KubeletConf, "config", "view", "--raw", "-o", "json")), 0o600)
}

func nameByHand(n *lab.Node) {
	editKubeletConf(n, func(config *clientcmdapi.Config) {
		current := config.Contexts[config.CurrentContext]
		config.Clusters = map[string]*clientcmdapi.Cluster{"prod": config.Clusters[current.Cluster]}
		config.AuthInfos = map[string]*clientcmdapi.AuthInfo{"the node": config.AuthInfos[current.AuthInfo], "alice": {Token: "hers"}}
		config.Contexts = map[string]*clientcmdapi.Context{
			"mine": {Cluster: "prod", AuthInfo: "the node"}, "debug": {Cluster: "prod", AuthInfo: "alice"},
		}
		config.CurrentContext = "mine"
	})
}

func wantNamesKept(t *testing.T, n *lab.Node) {
	config := loadKubeletConf(n)
	names := slices.Concat([]string{config.CurrentContext},
		slices.Sorted(maps.Keys(config.Clusters)), slices.Sorted(maps.Keys(config.Contexts)), slices.Sorted(maps.Keys(config.AuthInfos)))
	if want := []string{"mine", "prod", "debug", "mine", "alice", "the node"}; !slices.Equal(names, want) {
		t.Fatalf("the names in kubelet.conf are %q, not %q", names, want)
	}
	if config.AuthInfos["alice"].Token != "hers" {
		t.Error("the other user's credential has changed")
	}
}
