// Package lab runs tests on real kubeadm nodes, by driving scripts/lab/lab. See docs/lab.md.
//
// A scenario takes a healthy node, breaks it, runs the tool and judges the result:
//
//	node := lab.Shared(t).Worker(t)
//	node.StopKubelet()
//	node.Store(node.Mint(-2*lab.Day, lab.Day))
//	node.Finalize("run", "--token", lab.Token).WantExit(0)
//	node.WantSound(lab.Pointer)
//
// Clusters and nodes fail the test that asked for them, so most methods return no error.
// One cluster runs at a time: tests must not call t.Parallel.
package lab

import "github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"

// Paths on a node.
const (
	KubeletConf   = "/etc/kubernetes/kubelet.conf"
	BootstrapConf = "/etc/kubernetes/bootstrap-kubelet.conf"
	KubeletConfig = "/var/lib/kubelet/config.yaml"
	CertDir       = "/var/lib/kubelet/pki"
	Current       = CertDir + "/kubelet-client-current.pem"
	// Binary is the tool, in a directory that is first on the node's PATH. A node's /usr is read-only.
	Binary = "/opt/bin/kubeadm-finalize"
)

// Token is a bootstrap token that every lab cluster accepts for its first 24 hours.
const Token = "labtok.0123456789abcdef"

// Day and Year keep dates in scenarios readable.
const (
	Day  = testpki.Day
	Year = testpki.Year
)
