package lab

import (
	"crypto/x509"
	"encoding/pem"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
)

// Kubectl runs kubectl as the administrator, requires success and returns its trimmed stdout.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	return c.TryKubectl(args...).text()
}

// TryKubectl is Kubectl for a command that may fail.
func (c *Cluster) TryKubectl(args ...string) Result {
	return script(c.t, nil, append([]string{"kubectl"}, args...)...)
}

// Apply creates or updates the objects in a manifest.
func (c *Cluster) Apply(manifest string) {
	c.t.Helper()
	scriptWithInput(c.t, nil, manifest, "kubectl", "apply", "-f", "-").WantExit(0)
}

// StopApprovingRenewals leaves the CSRs that nodes make for themselves Pending, until the test ends.
func (c *Cluster) StopApprovingRenewals() {
	c.t.Helper()
	const binding = "kubeadm:node-autoapprove-certificate-rotation"
	c.Kubectl("delete", "clusterrolebinding", binding)
	c.t.Cleanup(func() {
		c.Kubectl("create", "clusterrolebinding", binding, "--group", "system:nodes",
			"--clusterrole", "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient")
	})
}

// CSR is a CertificateSigningRequest.
type CSR struct {
	Name string
	// Requester is the user who made it, and Subject the common name that it asks for.
	Requester, Subject       string
	Approved, Denied, Issued bool
}

// CSRs lists the cluster's requests, oldest first.
func (c *Cluster) CSRs() []CSR {
	c.t.Helper()
	var list certificatesv1.CertificateSigningRequestList // v1beta1 has the same fields
	c.TryKubectl("get", "csr", "-o", "json").WantExit(0).Decode(&list)
	slices.SortStableFunc(list.Items, func(a, b certificatesv1.CertificateSigningRequest) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	var csrs []CSR
	for _, item := range list.Items {
		block, _ := pem.Decode(item.Spec.Request) // the API server has validated it
		request, err := x509.ParseCertificateRequest(block.Bytes)
		check(c.t, err)
		csr := CSR{Name: item.Name, Requester: item.Spec.Username, Subject: request.Subject.CommonName, Issued: len(item.Status.Certificate) > 0}
		for _, condition := range item.Status.Conditions {
			csr.Approved = csr.Approved || condition.Type == certificatesv1.CertificateApproved
			csr.Denied = csr.Denied || condition.Type == certificatesv1.CertificateDenied
		}
		csrs = append(csrs, csr)
	}
	return csrs
}

// CSRs lists the requests for this node's name, oldest first. A worker starts with none.
func (n *Node) CSRs() []CSR {
	n.t.Helper()
	return slices.DeleteFunc(n.Cluster.CSRs(), func(csr CSR) bool { return csr.Subject != n.User() })
}

func (n *Node) deleteCSRs() {
	n.t.Helper()
	for _, csr := range n.CSRs() {
		n.Cluster.Kubectl("delete", "csr", csr.Name, "--ignore-not-found")
	}
}
