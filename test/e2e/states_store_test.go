//go:build e2e || soak

package e2e

import (
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// storeStates are the states of the kubelet's certificate directory, on a worker that has joined as usual.
var storeStates = []nodeState{{
	name: "healthy", on: leftAlone, off: leftAlone, args: runWithToken,
}, {
	name: "dangling-link-and-older-file", on: mended, off: mended, quick: true,
	damage: linkedTo(lab.CertDir + "/gone.pem"), args: runWithToken, finding: "CertificateUnreadable",
}, {
	name: "dangling-link-and-token", on: mended, off: mended,
	damage: inTurn(noStore, linkedTo(lab.CertDir+"/gone.pem")), args: runWithToken, csrs: 1,
}, {
	name: "dangling-link-alone", on: turnedDown, off: turnedDown,
	damage: inTurn(noStore, linkedTo(lab.CertDir+"/gone.pem")), finding: "NoCertificateSource", says: "kubeadm token create",
}, {
	name: "looping-link", on: mended, off: mended,
	damage: linkedTo(lab.Current), finding: "CertificateUnreadable",
}, {
	name: "looping-link-behind-embedded", on: mended, off: mended,
	damage: inTurn(noStore, linkedTo(lab.Current), inKubeconfig(goodPair)),
}, {
	name: "relative-link", on: leftAlone, off: leftAlone,
	damage: byShell("ln -sfr $(readlink " + lab.Current + ") " + lab.Current),
}, {
	name: "file-in-place-of-link", on: mended, off: leftAlone, quick: true,
	damage: byShell("mv $(readlink " + lab.Current + ") " + lab.Current), finding: "StoreNotSymlink",
}, {
	name: "empty-pair", on: mended, off: mended,
	damage: func(n *lab.Node) { n.StoreBytes(nil) }, args: runWithToken, finding: "CertificateUnreadable", csrs: 1,
}, {
	name: "cut-off-pair-behind-embedded", on: mended, off: mended,
	damage: inTurn(byShell("truncate -s -60 "+lab.Current), inKubeconfig(goodPair)),
}, {
	// The kubelet exits on such a store even though it could bootstrap.
	name: "mismatched-pair-and-bootstrap-file", on: mended,
	damage: inTurn(inStore(mismatchedPair), bootstrapFile), finding: "CertificateUnreadable", csrs: 1,
}, {
	name: "mismatched-pair", off: mended,
	damage: inStore(mismatchedPair), args: runWithToken, finding: "CertificateUnreadable", csrs: 1,
}, {
	// The kubelet died between removing one link and renaming the other.
	name: "only-the-updated-link", on: mended, off: mended,
	damage: byShell("mv " + lab.Current + " " + updatedLink), finding: "NextStartFails",
}, {
	name: "leftovers-beside-a-good-store", on: leftAlone,
	damage: inTurn(deadUpdatedLink, inFiles(legacyPair, expiredPair)),
}, {
	name: "leftovers-beside-a-dead-store", on: mended, off: mended, quick: true,
	damage: inTurn(inStore(expiredPair), deadUpdatedLink, inFiles(legacyPair, expiredPair)),
	args:   runWithToken, finding: "CertificateExpired", csrs: 1,
	check: wantGone(updatedLink, legacyPair+".crt", legacyPair+".key"),
}, {
	name: "only-the-legacy-pair", on: mended, off: leftAlone,
	damage:  inTurn(noStore, inFiles(legacyPair, goodPair), namingFiles(legacyPair+".crt", legacyPair+".key")),
	finding: "KubeconfigNotRotating",
}, {
	name: "old-ca-and-token", on: mended, off: mended,
	damage: inStore(oldCAPair), args: runWithToken, finding: "CertificateRejected", csrs: 1,
}, {
	name: "old-ca-hides-embedded", on: mended, off: mended, quick: true,
	damage: inTurn(inStore(oldCAPair), inKubeconfig(goodPair)),
}, {
	name: "old-ca-alone", on: turnedDown,
	damage: inStore(oldCAPair), finding: "CertificateRejected", says: "kubeadm token create",
}, {
	// A cloned machine cannot be distinguished from a renamed one.
	name: "another-node", on: turnedDown, off: turnedDown, stopped: true,
	damage: inStore(otherNodePair), args: runWithToken, finding: "WrongIdentity", says: "--node-name",
}, {
	name: "another-node-and-node-name", on: mended, off: mended,
	damage: inStore(otherNodePair), args: slices.Concat(runWithToken, []string{"--node-name", thisNode}), csrs: 1,
}, {
	name: "another-node-hides-embedded", on: mended, stopped: true,
	damage: inTurn(inStore(otherNodePair), inKubeconfig(goodPair)), finding: "WrongIdentity",
}, {
	name: "admin-in-store", on: mended, off: mended, stopped: true,
	damage: inStore(adminPair), args: runWithToken, finding: "WrongIdentity", csrs: 1,
}, {
	name: "chain", on: leftAlone, damage: inStore(chainedPair),
}, {
	name: "rsa", on: leftAlone, damage: inStore(rsaPair),
}, {
	name: "cert-dir", on: mended, off: mended, certDir: movedCertDir,
	damage: inTurn(inStore(expiredPair), func(n *lab.Node) {
		const current = movedCertDir + "/kubelet-client-current.pem"
		n.Write(movedCertDir+"/kubelet-client-2020-01-01-00-00-00.pem", expiredPair(n).PEM(), 0o600)
		n.Symlink(movedCertDir+"/kubelet-client-2020-01-01-00-00-00.pem", current)
		namingFiles(current, current)(n)
	}, withKubeletFlags("--cert-dir="+movedCertDir)),
	args: runWithToken, finding: "CertificateExpired", csrs: 1,
}, {
	// kubelet.conf still names the old directory, where nothing is rotated any more.
	name: "cert-dir-added-later", on: mended, off: leftAlone, certDir: movedCertDir,
	damage: withKubeletFlags("--cert-dir=" + movedCertDir), finding: "KubeconfigNotRotating",
}, {
	name: "bad-token", on: turnedDown, quick: true,
	damage: inStore(expiredPair), args: []string{"run", "--token", "nosuch.0123456789abcdef"}, says: "token",
}, {
	name: "bad-token-in-bootstrap-file", on: turnedDown, stopped: true,
	damage:  inTurn(inStore(expiredPair), func(n *lab.Node) { n.WriteBootstrap("nosuch.0123456789abcdef") }),
	finding: "NoCertificateSource",
}}
