package repair_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// passTime moves the clocks of the node, the server and the signer together.
func (w *world) passTime(d time.Duration) {
	w.clock += d
	w.server.Change(func(b *testnode.Behaviour) { b.Skew, b.SignerSkew = w.clock, w.clock })
}

func TestShortCertificatesAreRenewedOnceEach(t *testing.T) {
	w := newWorld(t)
	w.SetRotation(false)
	w.Remove(testnode.CertDir)
	w.Embed(w.Mint(-time.Hour, time.Hour+time.Minute))
	// Backdating puts these past 70% of their life from the start.
	w.server.Change(func(b *testnode.Behaviour) { b.Lifetime = 2 * time.Minute })

	for range 30 {
		w.mustRun()
		if fault := w.facts().Fault(); fault != nil {
			t.Fatalf("after %v: %v", w.clock, fault)
		}
		w.passTime(15 * time.Second)
	}
	// One every 84 seconds of the 450, give or take the time that the runs take.
	if csrs := w.csrs(); csrs < 5 || csrs > 7 {
		t.Errorf("got %d CSRs", csrs)
	}
}

func TestACAAboutToEndGivesOneRenewalAtMost(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{NotAfter: time.Now().Add(10 * day)})
	w := newWorldOf(t, ca, ca.Server())
	w.GiveCAKey()
	w.options.Surveyor.Offline = true
	w.SetRotation(false)
	w.Remove(testnode.CertDir)
	w.Embed(w.Mint(-360*day, year))

	w.mustRun()
	if end := w.facts().Best().Pair.NotAfter(); !end.Equal(ca.Cert.NotAfter) {
		t.Errorf("the certificate ends on %v, and the CA on %v", end, ca.Cert.NotAfter)
	}
	for range 9 {
		w.passTime(day)
		if outcome := w.mustRun(); outcome.Changed() || !slices.Contains(w.codes(), "CAExpiring") {
			t.Fatalf("after %v: changed %t, with findings %v", w.clock, outcome.Changed(), w.codes())
		}
	}
}

func TestASignerFromTheWrongCAIsAskedOnce(t *testing.T) {
	w := newWorld(t)
	w.Store(w.Mint(-400*day, year).PEM())
	w.options.Policy.Token = testnode.Token
	w.server.Change(func(b *testnode.Behaviour) { b.Signer = testpki.NewCA(testpki.Spec{}) })
	for range 3 {
		if _, err := w.run(); err == nil || !strings.Contains(err.Error(), "rejected by the API server") {
			t.Fatalf("got %v", err)
		}
	}
	w.server.Change(func(b *testnode.Behaviour) { b.Signer = nil })
	w.passTime(61 * time.Minute)
	if w.mustRun(); w.csrs() != 2 {
		t.Errorf("got %d CSRs", w.csrs())
	}
}

func TestTenRunsAtOnceMakeOneChange(t *testing.T) {
	w := newWorld(t)
	w.Store(w.Mint(-400*day, year).PEM())
	w.options.Policy.Token = testnode.Token
	var runs sync.WaitGroup
	for range 10 {
		runs.Go(func() {
			if _, err := w.run(); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	backups, err := ledger.Ledger{Root: w.options.Surveyor.Root}.BackupIDs()
	if err != nil || len(backups) != 1 || w.csrs() != 1 {
		t.Errorf("got %d backups and %d CSRs: %v", len(backups), w.csrs(), err)
	}
}

func TestTheLongestLastingOfManyDatedFilesIsFound(t *testing.T) {
	w := newWorld(t)
	w.Store(nil)
	expired, good := w.Mint(-400*day, year).PEM(), w.Mint(-day, year)
	for i := range 300 {
		w.Write(fmt.Sprintf("%s/kubelet-client-2019-%04d.pem", testnode.CertDir, i), expired)
		w.Write(fmt.Sprintf("%s/kubelet-client-2021-%04d.pem", testnode.CertDir, i), w.Mint(-100*day, year).PEM())
	}
	w.Write(testnode.CertDir+"/kubelet-client-2020-06-01-00-00-00.pem", good.PEM())
	w.mustRun()
	if !w.facts().NextStart().Credential.Pair.Leaf().Equal(good.Cert) || w.csrs() > 0 {
		t.Error("the store does not lead to the longest-lasting pair")
	}
}

// BenchmarkDatedFiles shows that the search of a store takes time in proportion to its size.
func BenchmarkDatedFiles(b *testing.B) {
	for _, files := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			w := newWorld(b)
			expired := w.Mint(-400*day, year).PEM()
			w.Store(expired)
			for i := range files {
				w.Write(fmt.Sprintf("%s/kubelet-client-2019-%05d.pem", testnode.CertDir, i), expired)
			}
			for b.Loop() {
				w.facts()
			}
		})
	}
}
