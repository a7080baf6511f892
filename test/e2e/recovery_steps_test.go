//go:build e2e || soak

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const (
	recoveryFile    = lab.CertDir + "/kubeadm-finalize-recovery.json"
	recoveringGroup = "kubeadm-finalize:recovering"
	recoveryNotes   = "kubeadm-finalize.github.io/recovery-"
)

// manageRecovery runs a "cluster recovery" command on the node "cp".
func manageRecovery(c *lab.Cluster, args ...string) lab.Result {
	return c.Node("cp").Finalize(slices.Concat([]string{"cluster", "recovery"}, args, []string{asAdministrator})...)
}

// protectAndEnrol does what the worker's timer would do within the hour, in its sandbox.
func protectAndEnrol(n *lab.Node) heldToken {
	n.T().Helper()
	n.Must(lab.Binary, "install")
	runUnattended(n, "0").WantOutput("The API server accepts the offered token")
	return tokenOn(n)
}

// heldToken is a recovery token in the hands of whoever has the node's disk.
type heldToken struct {
	Token string
	node  *lab.Node
}

func tokenOn(n *lab.Node) heldToken {
	n.T().Helper()
	held := heldToken{node: n}
	insist(n.T(), json.Unmarshal(n.Read(recoveryFile), &held))
	return held
}

func (h heldToken) id() string { return h.Token[:6] }

// kubectl has the token, and no other credential.
func (h heldToken) kubectl(stdin string, args ...string) lab.Result {
	return h.node.Cluster.Node("cp").ExecWithInput(stdin, append([]string{
		"kubectl", "--kubeconfig=/dev/null", "--server=https://" + labServer, "--certificate-authority=/etc/kubernetes/pki/ca.crt", "--token=" + h.Token,
	}, args...)...)
}

func (h heldToken) asItsNode(stdin string, args ...string) lab.Result {
	return h.kubectl(stdin, append(args, "--as="+h.node.User(), "--as-group="+recoveringGroup)...)
}

// works asks the authorizer what the approver will ask it.
func (h heldToken) works() error {
	return h.asItsNode("", "auth", "can-i", "create", "certificatesigningrequests", "--subresource=selfnodeclient").Err()
}

// wantDead waits until the API server has forgotten the token itself, and not only its rights.
func (h heldToken) wantDead() {
	h.node.T().Helper()
	lab.Eventually(h.node.T(), time.Minute, func() error {
		if result := h.kubectl("", "get", "--raw", "/api"); !strings.Contains(result.Stderr, "You must be logged in") {
			return fmt.Errorf("token %s is still accepted: %s", h.id(), result.Output())
		}
		return nil
	})
}

// wantSecret fails if the token is anywhere on the node but in its file.
func (h heldToken) wantSecret() {
	h.node.T().Helper()
	found := h.node.ExecWithInput(h.Token[7:], "bash", "-c", `secret=$(cat); journalctl --sync
		{ journalctl -o cat; for format in text json prometheus; do kubeadm-finalize status -o $format; done
		  cat /var/lib/kubeadm-finalize/backups/* | jq -r '.. | .data? // empty | @base64d'; } 2>&1 | grep -aF "$secret"
		grep -rlF "$secret" /var/lib/kubeadm-finalize /var/lib/node_exporter /var/lib/kubelet/pki /etc/kubernetes`)
	if strings.TrimSpace(found.Stdout) != recoveryFile {
		h.node.T().Errorf("the token is in:\n%s", found.Stdout)
	}
	if mode := h.node.Must("stat", "-c", "%a %U", recoveryFile); mode != "600 root" {
		h.node.T().Errorf("its file is %s", mode)
	}
}

// recoveryObjects lists all that the cluster holds for recovery.
func recoveryObjects(c *lab.Cluster) (found []string) {
	listed := c.Kubectl("-n", "kube-system", "get", "-o", "name", "clusterroles,clusterrolebindings,roles,rolebindings,leases,configmaps,validatingadmissionpolicies,validatingadmissionpolicybindings") + "\n" +
		c.Kubectl("-n", "kube-system", "get", "secrets", "-o", `jsonpath={range .items[*]}{.metadata.labels}{"\n"}{end}`) + "\n" +
		c.Kubectl("get", "nodes", "-o", `go-template={{range .items}}{{range $key, $_ := .metadata.annotations}}{{println $key}}{{end}}{{end}}`)
	for line := range strings.Lines(listed) {
		if strings.Contains(line, "recover") || strings.Contains(line, "kubeadm-finalize:offer:") {
			found = append(found, line)
		}
	}
	return found
}

// bootExpired switches the node off, and on again with a certificate that has expired meanwhile.
func bootExpired(n *lab.Node) {
	n.PowerOff()
	n.Store(n.Mint(-lab.Day-lab.Year, lab.Year))
	n.PowerOn()
}
