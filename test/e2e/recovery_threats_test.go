//go:build soak

package e2e

import (
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestRecoveryThreats plays the rows of the table in docs/recovery.md. Each builds on those before it.
func TestRecoveryThreats(t *testing.T) {
	c := lab.Private(t, lab.Options{})
	n, other, cp := c.Worker(t), c.Worker(t), c.ControlPlane(t)
	sync := func() lab.Result { return manageRecovery(c, "sync").WantExit(0) }
	row := func(name string) { t.Log("--- " + name) }
	enrolAgain := func() heldToken {
		sync()
		n.Finalize("run").WantExit(0).WantOutput("accepts the offered token")
		sync()
		insist(t, tokenOn(n).works())
		return tokenOn(n)
	}
	grantToAllTokens := func() {
		c.Kubectl("create", "clusterrolebinding", "all-tokens", "--group=system:bootstrappers", "--clusterrole=system:certificates.k8s.io:certificatesigningrequests:nodeclient")
	}

	row("every bootstrap token may be any node")
	grantToAllTokens()
	manageRecovery(c, "enable").WantExit(1).WantOutput("every bootstrap token may")
	if made := recoveryObjects(c); made != nil {
		t.Fatalf("a refusal has made %q", made)
	}
	c.Kubectl("delete", "clusterrolebinding", "all-tokens")
	manageRecovery(c, "enable").WantExit(0)
	token, othersToken := protectAndEnrol(n), protectAndEnrol(other)
	sync()
	grantToAllTokens()
	waitForClusterFindings(t, cp, "RecoverySuspended")
	manageRecovery(c, "sync").WantExit(3).WantOutput("the token is turned off")
	token.wantDead()
	n.Finalize("run").WantExit(0)
	c.Kubectl("delete", "clusterrolebinding", "all-tokens")
	sync().WantOutput("turned on again")
	lab.Eventually(t, time.Minute, tokenOn(n).works)

	row("a stolen token is used")
	wantOnlyItsOwnCertificate(token, other)
	c.Kubectl("create", "secret", "generic", "bootstrap-token-"+token.id())
	for _, path := range []string{
		"nodes/" + n.Name, "namespaces/kube-system/secrets", "namespaces/default/secrets/bootstrap-token-" + token.id(),
		"namespaces/kube-system/secrets/bootstrap-token-" + token.id(), "namespaces/kube-system/secrets/bootstrap-token-" + othersToken.id(),
	} {
		token.kubectl("", "get", "--raw", "/api/v1/"+path).WantExit(1).WantOutput("Forbidden")
		token.asItsNode("", "get", "--raw", "/api/v1/"+path).WantExit(1).WantOutput("Forbidden")
	}
	for _, as := range [][]string{{other.User(), recoveringGroup}, {n.User(), "system:nodes"}, {n.User(), "system:masters"}} {
		token.kubectl("", "get", "--raw", "/api", "--as="+as[0], "--as-group="+as[1]).WantExit(1).WantOutput("cannot impersonate")
	}

	row("a node forges its annotations")
	asNode := func(args ...string) lab.Result {
		return n.Exec(append([]string{"kubectl", "--kubeconfig", lab.KubeletConf}, args...)...)
	}
	for _, id := range []string{othersToken.id(), lab.Token[:6], "zzzzzz", "no-token"} {
		asNode("annotate", "--overwrite", "node", n.Name, recoveryNotes+"held="+id, recoveryNotes+"offered="+id).WantExit(0)
		sync()
		asNode("get", "--raw", "/api/v1/namespaces/kube-system/secrets/bootstrap-token-"+id).WantExit(1).WantOutput("Forbidden")
		insist(t, othersToken.works())
	}
	c.Kubectl("-n", "kube-system", "get", "secret", "bootstrap-token-"+lab.Token[:6])
	if count := len(strings.Fields(c.Kubectl("-n", "kube-system", "get", "secrets", "-o", "name", "-l", recoveryNotes+"node-uid"))); count != 2 {
		t.Errorf("there are %d tokens for two workers", count)
	}
	n.Finalize("run").WantExit(0)

	row("an old copy of a running node's disk")
	manageRecovery(c, "enable", "--lifetime=400d").WantExit(0)
	sync()
	insist(t, token.works())
	offered := c.Kubectl("get", "node", n.Name, "-o", `jsonpath={.metadata.annotations.kubeadm-finalize\.github\.io/recovery-offered}`)
	readOffer := []string{"get", "--raw", "/api/v1/namespaces/kube-system/secrets/bootstrap-token-" + offered}
	token.asItsNode("", readOffer...).WantExit(1).WantOutput("Forbidden")
	token.kubectl("", append(readOffer, "--as=kubeadm-finalize:offer:"+offered)...).WantExit(1).WantOutput("cannot impersonate")
	successor := enrolAgain()
	token.wantDead()

	row("a disk is stolen, and the token revoked")
	manageRecovery(c, "revoke", n.Name, "--dry-run").WantExit(0)
	insist(t, successor.works())
	manageRecovery(c, "revoke", n.Name).WantExit(0)
	successor.wantDead()
	insist(t, othersToken.works())
	bootExpired(n)
	status := n.Finalize("status").WantExit(2).WantOutput("RecoveryTokenUnusable", "revoked", "kubeadm token create")
	n.Finalize("run").WantExit(1).WantOutput("revoked", "kubeadm token create")
	if strings.Contains(status.Output(), successor.Token) {
		t.Error("the token is shown")
	}
	n.Finalize("run", "--token", lab.Token).WantExit(0)
	token = enrolAgain()

	row("the admission policy's binding is deleted")
	c.Kubectl("delete", "validatingadmissionpolicybinding", "kubeadm-finalize-recovering")
	followClusterStep("RecoveryPolicyMissing", clusterStep{reader: cp})

	row("somebody who may patch nodes/status says that a node that is off has lost its token")
	n.PowerOff()
	c.Kubectl("wait", "node/"+n.Name, "--for=condition=Ready=Unknown", "--timeout=2m")
	time.Sleep(40 * time.Second) // the lab's controller manager may give up on a node before its Lease has run out
	claim := func(held string) {
		c.Kubectl("patch", "node", n.Name, "--subresource=status", "-p", fmt.Sprintf(`{"metadata":{"annotations":{"%sheld":%q}}}`, recoveryNotes, held))
	}
	claim("none")
	sync()
	insist(t, token.works())
	claim(token.id())
	n.PowerOn()
	n.WaitReady()

	row("all recovery is suspended")
	c.Kubectl("delete", "clusterrolebinding", recoveringGroup)
	sync()
	n.Finalize("status").WantOutput("recovery is suspended")
	waitForClusterFindings(t, cp, "RecoverySuspended")
	manageRecovery(c, "enable").WantExit(0)
	lab.Eventually(t, time.Minute, token.works)

	row("a disk is cloned")
	other.Write(recoveryFile, n.Read(recoveryFile), 0o600)
	bootExpired(other)
	other.Finalize("run").WantExit(1).WantOutput(fmt.Sprintf("belongs to node %q", n.Name))
	other.Finalize("run", "--token", lab.Token).WantExit(0)

	row("a machine joins again under the old Node")
	n.Must("kubeadm", "reset", "-f")
	lab.Eventually(t, 2*time.Minute, func() error {
		return c.TryKubectl("wait", "node/"+n.Name, "--for=condition=Ready=Unknown", "--timeout=20s").Err()
	})
	n.Join()
	runUnattended(n, "0").WantOutput("asking for a new one")
	rejoined := enrolAgain()
	token.wantDead()

	row("the Node is deleted")
	n.StopKubelet()
	c.Kubectl("delete", "node", n.Name)
	rejoined.wantDead()

	row("a Node of the same name is made")
	restartAndHear(n)
	if token = enrolAgain(); token.id() == rejoined.id() {
		t.Error("it has the old token")
	}

	row("a deleted Node's name is kept out")
	n.StopKubelet()
	c.Kubectl("delete", "node", n.Name)
	manageRecovery(c, "revoke", "--keep-out", n.Name).WantExit(0)
	restartAndHear(n)
	if result := sync(); strings.Contains(result.Stdout, "Created") {
		t.Error(result)
	}
	manageRecovery(c, "enable", "--let-in", n.Name).WantExit(0)
	token = enrolAgain()

	row("the node is no longer selected")
	manageRecovery(c, "enable", "-l", "kubernetes.io/hostname="+other.Name).WantExit(0)
	token.wantDead()
	manageRecovery(c, "disable").WantExit(0)
	if left := recoveryObjects(c); left != nil {
		t.Errorf("the cluster still holds %q", left)
	}
}

// wantOnlyItsOwnCertificate posts CSRs as a thief would, and sees what the real approver and signer make of them.
func wantOnlyItsOwnCertificate(token heldToken, other *lab.Node) {
	t, c := other.T(), other.Cluster
	csr := func(name, user, organization, signer, usage string) string {
		request, err := cert.MakeCSR(c.CA().Key, &pkix.Name{CommonName: user, Organization: []string{organization}}, nil, nil)
		insist(t, err)
		return fmt.Sprintf(`{"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": %q},
			"spec": {"request": %q, "signerName": "kubernetes.io/%s", "usages": ["digital signature", %q]}}`, name, base64.StdEncoding.EncodeToString(request), signer, usage)
	}
	const client, nodes = "kube-apiserver-client-kubelet", "system:nodes"
	post := []string{"create", "--raw", "/apis/certificates.k8s.io/v1/certificatesigningrequests", "-f", "-"}
	own := token.node.User()
	token.kubectl(csr("unmasked", own, nodes, client, "client auth"), post...).WantExit(1).WantOutput("Forbidden")
	token.asItsNode(csr("serving", own, nodes, "kubelet-serving", "server auth"), post...).WantExit(1).WantOutput("only for a kubelet's client certificate")
	token.asItsNode(csr("user", own, nodes, "kube-apiserver-client", "client auth"), post...).WantExit(1).WantOutput("only for a kubelet's client certificate")
	token.asItsNode(csr("another", other.User(), nodes, client, "client auth"), post...).WantExit(0)
	token.asItsNode(csr("admin", own, "system:masters", client, "client auth"), post...).WantExit(0)
	// This comes last, to show that the approver has had its turn at the others.
	token.asItsNode(csr("own", own, nodes, client, "client auth"), post...).WantExit(0)
	issued := func(name string) bool {
		return slices.ContainsFunc(c.CSRs(), func(found lab.CSR) bool { return found.Name == name && (found.Approved || found.Issued) })
	}
	c.Kubectl("wait", "csr/own", "--for=condition=Approved", "--timeout=1m")
	time.Sleep(3 * time.Second)
	if issued("another") || issued("admin") {
		t.Errorf("the CSRs are %+v", c.CSRs())
	}
	status := waitForClusterFindings(t, c.Node("cp"), "ForeignCSR")
	if own := status.node(token.node.Name).Findings.codes(); own != nil || !strings.Contains(status.Findings[0].Remedy, "do not approve") {
		t.Errorf("the findings are %+v, and the node's own are %q", status.Findings, own)
	}
	c.Kubectl("delete", "csr", "another", "admin", "own")
}
