package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"
)

// The judge asks the API server, the disk and systemd. It shares no code with the tool, and reads none of its output.

// Form is the way kubelet.conf holds its credential.
type Form int

// With rotation on kubelet.conf must point at the store; with it off, it must embed a pair.
const (
	Pointer Form = iota
	Embedded
)

// Soundness is what a sound node has to show. The zero value suits a stock node.
type Soundness struct {
	Form Form
	// CertDir is the kubelet's --cert-dir, if it has one.
	CertDir string
	// Lasts is how long the certificate must still last: 30 days by default.
	Lasts time.Duration
}

// WantSound ends the test unless a stock node is sound. It restarts the kubelet.
func (n *Node) WantSound(form Form) {
	n.t.Helper()
	check(n.t, n.Sound(Soundness{Form: form}))
}

// Sound checks that the API server takes kubelet.conf for this node, that the certificate lasts and is
// in the right form, and that the kubelet renews its Lease, both now and after one more restart.
func (n *Node) Sound(want Soundness) error {
	n.t.Helper()
	if user := n.WhoIs(KubeletConf); user != n.User() {
		return fmt.Errorf("the API server takes kubelet.conf for %s", user)
	}
	content, err := n.credentialInForm(want)
	if err != nil {
		return err
	}
	cert, err := firstCertificate(content)
	if err != nil {
		return err
	}
	if lasts := cmp.Or(want.Lasts, 30*Day); time.Until(cert.NotAfter) < lasts {
		return fmt.Errorf("the certificate ends at %v, within %v", cert.NotAfter, lasts)
	}
	if err := n.Heartbeat(); err != nil {
		return err
	}
	n.RestartKubelet()
	if err := n.Heartbeat(); err != nil {
		return fmt.Errorf("the kubelet does not survive its next restart: %w", err)
	}
	return nil
}

func (n *Node) credentialInForm(want Soundness) ([]byte, error) {
	n.t.Helper()
	_, user, err := n.kubeconfig()
	if err != nil {
		return nil, err
	}
	if want.Form == Embedded {
		if len(user.ClientCertificateData) == 0 {
			return nil, errors.New("kubelet.conf embeds no certificate")
		}
		return user.ClientCertificateData, nil
	}
	current := cmp.Or(want.CertDir, CertDir) + "/kubelet-client-current.pem"
	if user.ClientCertificate != current || user.ClientKey != current {
		return nil, errors.New("kubelet.conf does not point at the store")
	}
	if kind, err := n.files().typeOf(current); err != nil || kind != fs.ModeSymlink {
		return nil, errors.New("the store's current entry is not a symlink, so rotation will fail")
	}
	return n.Read(current), nil
}

var forbiddenUser = regexp.MustCompile(`\(Forbidden\).* User "([^"]+)" cannot`)

// WhoIs returns the user that the API server takes a kubeconfig on the node for, or else says what happened.
func (n *Node) WhoIs(kubeconfig string) string {
	// Every version names the user when it forbids a request, while SelfSubjectReview needs 1.28.
	result := n.Exec("kubectl", "--kubeconfig", kubeconfig, "--request-timeout=60s",
		"get", "--raw", "/apis/rbac.authorization.k8s.io/v1/clusterroles")
	if result.Exit == 0 {
		return "an administrator"
	}
	if match := forbiddenUser.FindStringSubmatch(result.Stderr); match != nil {
		return match[1]
	}
	return fmt.Sprintf("nobody (%.300s)", result.Stderr)
}

// Heartbeat waits for the kubelet to renew its Lease.
func (n *Node) Heartbeat() error {
	var first string
	return poll(n.patience(time.Minute), func() error {
		lease := n.Cluster.TryKubectl("-n", "kube-node-lease", "get", "lease", n.Name, "--request-timeout=20s", "-o", "jsonpath={.spec.renewTime}")
		if err := lease.Err(); err != nil {
			return err
		}
		if first = cmp.Or(first, lease.Stdout); first == lease.Stdout {
			return errors.New("the kubelet does not renew its Lease")
		}
		return nil
	})
}

// Mark is a node's state before the tool runs.
type Mark struct {
	node  *Node
	files Files
	pid   string
}

// Mark notes the kubelet's files and process.
func (n *Node) Mark() Mark {
	n.t.Helper()
	return Mark{n, n.Snapshot(), n.KubeletPID()}
}

// Unchanged checks that the kubelet's files are as they were.
func (m Mark) Unchanged() error {
	if changes := m.files.Changes(m.node.Snapshot()); len(changes) > 0 {
		return fmt.Errorf("files changed: %v", changes)
	}
	return nil
}

// Untouched checks that the files are as they were, time stamps included, and the kubelet was not restarted.
func (m Mark) Untouched() error {
	if touched := m.files.Touched(m.node.Snapshot()); len(touched) > 0 {
		return fmt.Errorf("files were touched: %v", touched)
	}
	if m.node.KubeletPID() != m.pid {
		return errors.New("the kubelet was restarted")
	}
	return nil
}
