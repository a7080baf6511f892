//go:build soak

package e2e

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const runsUnderSkew = 20

// TestNodeClockIsOff gives the tool a wrong clock and the real API server.
func TestNodeClockIsOff(t *testing.T) {
	cluster := lab.Shared(t)
	oldCA := backdateCluster(cluster.ControlPlane(t))
	workers := cluster.Workers(t, 3)
	for _, n := range workers {
		trustOnly(n, oldCA.CertPEM())
		// Without /proc and /run, the tool sees the node's files and not its kubelet, whose clock is right.
		n.Shell("mkdir -p /mnt; mount --bind / /mnt").WantExit(0)
	}
	program := cluster.Program("skewed")
	skewed := func(n *lab.Node, by time.Duration, args ...string) lab.Result {
		return n.Exec(append([]string{program, "-by", by.String(), "-rootfs", "/mnt"}, args...)...)
	}

	var cases lab.Subtests
	for _, by := range []time.Duration{15 * time.Minute, -15 * time.Minute, 3 * time.Hour} {
		for _, tc := range []struct {
			name     string
			rotation bool
			damage   damage
			args     []string
			csrs     int
		}{
			{"ca-key", true, inTurn(inStore(expiredPair), withCAKey), []string{"run"}, 0},
			{"token", true, inStore(expiredPair), []string{"-token", lab.Token, "run"}, 1},
			{"own-identity", false, inTurn(noStore, inKubeconfig(dyingPair)), []string{"run"}, 1},
		} {
			cases.Add(fmt.Sprint(by, "/", tc.name), func(t *testing.T, n *lab.Node) {
				n.SetRotation(tc.rotation)
				tc.damage(n)
				status := answerOf(skewed(n, by, "status"))
				status.wantFinding(t, "ClockSkew")
				if reported := time.Duration(status.Server.ClockSkewSeconds) * time.Second; (reported + by).Abs() > 30*time.Second {
					t.Errorf("status says that the server is %v ahead", reported)
				}
				skewed(n, by, tc.args...).WantExit(0)
				wantNoWrite(n, func() {
					for range runsUnderSkew - 1 {
						skewed(n, by, tc.args...).WantExit(0)
					}
				})
				wantToolCSRs(n, tc.csrs)
				n.RestartKubelet()
				n.WantSound(formFor(tc.rotation))
			})
		}
	}

	for _, by := range []time.Duration{2 * lab.Year, -30 * lab.Year} {
		cases.Add(fmt.Sprint(by, "/loses-nothing"), func(t *testing.T, n *lab.Node) {
			withCAKey(n)
			wantNoWrite(n, func() {
				status := answerOf(skewed(n, by, "status"))
				if status.wantFinding(t, "ClockWrong"); status.has("CertificateExpired") {
					t.Error("a good certificate is called expired")
				}
				skewed(n, by, "-token", lab.Token, "run").WantExit(1).WantOutput("clock")
			})
			wantToolCSRs(n, 0)
		})
	}
	cases.Run(workers...)
}

// backdateCluster gives the API server's certificate an early start, and returns the CA with one too.
// To a clock that is behind, a cluster that was made minutes ago does not exist yet.
func backdateCluster(cp *lab.Node) *testpki.CA {
	const base = "/etc/kubernetes/pki/apiserver"
	serving, err := testpki.LoadCA(cp.Read(base+".crt"), cp.Read(base+".key"))
	failOn(cp.T(), err)
	spec := testpki.Spec{
		CommonName: "backdated", NotBefore: time.Now().Add(-lab.Day), Key: serving.Key,
		Hosts: serving.Cert.DNSNames, Usages: serving.Cert.ExtKeyUsage,
	}
	for _, ip := range serving.Cert.IPAddresses {
		spec.Hosts = append(spec.Hosts, ip.String())
	}
	ca := cp.Cluster.CA()
	cp.Write(base+".crt", ca.Issue(spec).CertPEM(), 0o644)
	lab.Eventually(cp.T(), 3*time.Minute, func() error {
		return cp.Shell("shown=$(openssl s_client -connect 127.0.0.1:6443 </dev/null || true); [[ $shown == *backdated* ]]").Err()
	})
	return testpki.NewCA(testpki.Spec{Key: ca.Key})
}

// TestSignerIsAhead has certificates start in the API server's future.
func TestSignerIsAhead(t *testing.T) {
	worker := lab.Shared(t).Worker(t)
	wantPatience := func(n *lab.Node, args ...string) {
		wantNoWrite(n, func() {
			for range runsUnderSkew {
				result := n.Finalize(args...).WantExit(1).WantOutput("not valid for")
				if strings.Contains(result.Output(), "expired") {
					n.T().Fatalf("a certificate that has yet to start is called expired: %v", result)
				}
			}
		})
	}

	worker.Subtest("in-the-store", func(t *testing.T, n *lab.Node) {
		n.Store(n.Mint(15*time.Minute, lab.Year))
		withCAKey(n)
		startAndSettle(n)
		status := askTool(n, "status").WantExit(2)
		if answerOf(status).wantFinding(t, "CertificateNotYetValid"); strings.Contains(strings.ToLower(status.Output()), "expired") {
			t.Error("status calls it expired")
		}
		wantPatience(n, runWithToken...)
		wantToolCSRs(n, 0)
	})

	worker.Subtest("in-answer-to-our-request", func(t *testing.T, n *lab.Node) {
		n.Cluster.StopApprovingRenewals()
		request := leaveCSRPending(n)
		signAhead(n, request, 15*time.Minute)
		before := n.Mark()
		n.Finalize("run").WantExit(1)
		wantPatience(n, "run")
		failOn(t, before.Untouched())
		wantToolCSRs(n, 1)
	})

	worker.Subtest("by-seconds-in-answer", func(_ *testing.T, n *lab.Node) {
		n.Cluster.StopApprovingRenewals()
		signAhead(n, leaveCSRPending(n), 20*time.Second)
		n.Finalize("run").WantExit(0)
		wantToolCSRs(n, 1)
		n.WantSound(lab.Embedded)
	})

	worker.Subtest("by-seconds-in-the-store", func(t *testing.T, n *lab.Node) {
		n.Store(n.Mint(30*time.Second, lab.Year))
		startAndSettle(n)
		before := n.Mark()
		if !answerOf(askTool(n, runWithToken...).WantExit(0)).Verified {
			t.Error("the run exits 0 without proof")
		}
		failOn(t, before.Unchanged())
		wantToolCSRs(n, 0)
		n.WantSound(lab.Pointer)
	})
}

// signAhead answers a Pending request as a signer with a fast clock would.
func signAhead(n *lab.Node, csr lab.CSR, by time.Duration) {
	n.T().Helper()
	requestPEM, err := base64.StdEncoding.DecodeString(n.Cluster.Kubectl("get", "csr", csr.Name, "-o", "jsonpath={.spec.request}"))
	failOn(n.T(), err)
	block, _ := pem.Decode(requestPEM)
	request, err := x509.ParseCertificateRequest(block.Bytes)
	failOn(n.T(), err)
	signed := n.Cluster.CA().Sign(request, time.Now().Add(by), time.Now().Add(lab.Year))
	patch := fmt.Sprintf(`{"status": {"certificate": %q}}`, base64.StdEncoding.EncodeToString(signed.CertPEM()))
	n.Cluster.Kubectl("patch", "csr", csr.Name, "--subresource=status", "--type=merge", "-p", patch)
	n.Cluster.Kubectl("certificate", "approve", csr.Name)
}
