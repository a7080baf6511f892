//go:build e2e || soak

package e2e

import (
	"errors"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// awaitPendingCSR returns the first request for the node's name that nobody has answered.
func awaitPendingCSR(n *lab.Node) (pending lab.CSR) {
	n.T().Helper()
	lab.Eventually(n.T(), 2*time.Minute, func() error {
		csrs := n.CSRs()
		at := slices.IndexFunc(csrs, func(csr lab.CSR) bool { return !csr.Approved && !csr.Denied })
		if at < 0 {
			return errors.New("no CSR is Pending")
		}
		pending = csrs[at]
		return nil
	})
	return pending
}

// leaveCSRPending has a run ask for a certificate in vain, on a cluster that has stopped approving renewals.
func leaveCSRPending(n *lab.Node) lab.CSR {
	n.T().Helper()
	inTurn(noRotation, noStore, inKubeconfig(dyingPair))(n)
	before := n.Mark()
	result := n.Finalize("run", "--timeout", "8s").WantExit(1)
	request := wantToolCSRs(n, 1)[0]
	result.WantOutput("kubectl certificate approve " + request.Name)
	failOn(n.T(), before.Untouched())
	return request
}

// inBackground starts the tool, and returns a function that waits for its end.
func inBackground(n *lab.Node, args ...string) func() lab.Result {
	done := make(chan struct{})
	var result lab.Result
	go func() {
		defer close(done)
		result = n.Finalize(args...)
	}()
	n.T().Cleanup(func() { <-done })
	return func() lab.Result {
		<-done
		return result
	}
}
