package repair_test

import (
	"bytes"
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestTwentyRunsUnderSkewMakeOneKeyAndOneCertificate(t *testing.T) {
	w := newWorld(t)
	w.Store(w.Mint(-400*day, year).PEM())
	w.options.Policy.Token = testnode.Token
	w.server.Change(func(b *testnode.Behaviour) { b.Skew = -15 * time.Minute })
	files := w.kubeletFiles()

	var first []byte
	for i := range 20 {
		if _, err := w.run(); err == nil || !strings.Contains(err.Error(), "is not valid for another 10 minutes") {
			t.Fatalf("run %d gave %v", i, err)
		}
		pending := w.Read(string(ledger.Renewal))
		if i == 0 {
			first = pending
		} else if !bytes.Equal(pending, first) {
			t.Fatalf("run %d replaced the pending key or certificate", i)
		}
	}
	if diff := cmp.Diff(files, w.kubeletFiles()); diff != "" {
		t.Errorf("files changed for a certificate that is not accepted yet:\n%s", diff)
	}

	w.server.Change(func(b *testnode.Behaviour) { b.Skew = 0 })
	if outcome := w.mustRun(); !outcome.Changed() || w.csrs() != 1 {
		t.Errorf("once it is valid: changed %t after %d CSRs", outcome.Changed(), w.csrs())
	}
}

func TestACertificateThatIsAlmostValidIsWaitedFor(t *testing.T) {
	w := newWorld(t)
	w.Store(w.Mint(-400*day, year).PEM())
	w.options.Policy.Token = testnode.Token
	w.server.Change(func(b *testnode.Behaviour) { b.SignerSkew = 5*time.Minute + 2*time.Second })
	if outcome := w.mustRun(); !outcome.Changed() || w.csrs() != 1 || api.VerdictOf(outcome.Findings) == api.VerdictNeedsAction {
		t.Errorf("changed %t after %d CSRs, with findings %v", outcome.Changed(), w.csrs(), outcome.Findings)
	}
}

func TestAWrongClockIsToldFromAnExpiredServer(t *testing.T) {
	for name, tc := range map[string]struct {
		servingFrom, clock time.Duration
		want               api.Code
	}{
		"node two years ahead":  {-day, 2 * year, "ClockWrong"},
		"node two years behind": {-day, -2 * year, "ClockWrong"},
		"node before the CA":    {-day, -40 * year, "ClockWrong"},
		"server expired":        {-400 * day, 0, "ServerCertificateExpired"},
	} {
		t.Run(name, func(t *testing.T) {
			ca, from := testpki.NewCA(testpki.Spec{}), time.Now().Add(tc.servingFrom)
			w := newWorldOf(t, ca, ca.Issue(testpki.Spec{
				Hosts: []string{"127.0.0.1"}, NotBefore: from, NotAfter: from.Add(year), Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
			}))
			w.GiveCAKey()
			w.clock = tc.clock
			files := w.Snapshot("/")
			if got := w.codes(); !slices.Equal(got, []api.Code{tc.want}) {
				t.Errorf("got %v", got)
			}
			_, err := w.run()
			if diff := cmp.Diff(files, w.Snapshot("/")); diff != "" || (err != nil) != (tc.clock != 0) {
				t.Errorf("the run gave %v and changed:\n%s", err, diff)
			}
		})
	}
}

func TestAServerFromAnotherCANeverSeesTheToken(t *testing.T) {
	w := newWorldOf(t, testpki.NewCA(testpki.Spec{}), testpki.NewCA(testpki.Spec{}).Server())
	w.Store(w.Mint(-400*day, year).PEM())
	w.Write(testnode.KubeletConf, bytes.Replace(w.Read(testnode.KubeletConf), []byte("    server:"), []byte("    insecure-skip-tls-verify: true\n    server:"), 1))
	w.options.Policy.Token = testnode.Token
	_, err := w.run()
	if err == nil || !strings.Contains(err.Error(), "cannot be trusted") || w.server.SawCredential() {
		t.Errorf("got %v; the server has seen a credential: %t", err, w.server.SawCredential())
	}
}
