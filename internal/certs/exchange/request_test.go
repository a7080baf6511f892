package exchange

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func factsOf(name string, stored []byte) *diagnosis.Facts {
	facts := &diagnosis.Facts{Now: time.Now(), Machine: diagnosis.Machine{Name: name}, Node: &ondisk.Snapshot{}}
	facts.Node.Store.Current.Pair, _ = pki.Parse(stored, stored)
	return facts
}

func requestedKey(t *testing.T, stored ledger.Ledger, facts *diagnosis.Facts) string {
	return string(must(Approve(must(Request(t.Context(), stored, facts)), facts.Name)).request.RawSubjectPublicKeyInfo)
}

func TestRequestsShareAKeyUntilItIsInstalled(t *testing.T) {
	stored := ledger.Ledger{Root: must(hostfs.New(t.TempDir()))}
	keys := make([]string, 8)
	var requests sync.WaitGroup
	for i := range keys {
		requests.Go(func() { keys[i] = requestedKey(t, stored, factsOf("w1", nil)) })
	}
	requests.Wait()
	signer := must(pki.NewRequest(pki.NodeSubject("w1"), must(stored.PendingKey(ledger.Exchange)).Key)).Key
	installed := testpki.NewCA(testpki.Spec{}).Issue(testpki.Spec{Key: signer})
	for _, key := range keys {
		if key != string(installed.Cert.RawSubjectPublicKeyInfo) {
			t.Fatal("a request is not for the stored key")
		}
	}

	next := requestedKey(t, stored, factsOf("w1", installed.PEM()))
	if next == keys[0] {
		t.Error("the installed key was requested again")
	}
	if requestedKey(t, stored, factsOf("clone", nil)) == next {
		t.Error("another node got the same key")
	}
}

func TestRequestRefusesAnUnconfirmedRename(t *testing.T) {
	stored := ledger.Ledger{Root: must(hostfs.New(t.TempDir()))}
	facts := factsOf("new", testpki.NewCA(testpki.Spec{}).Issue(testpki.Node("old", time.Time{}, time.Time{})).PEM())
	if _, err := Request(t.Context(), stored, facts); err == nil || !strings.Contains(err.Error(), "would register a new Node") || stored.Root.Exists(ledger.Dir) {
		t.Fatalf("got %v, or something was written", err)
	}
	facts.NameGiven = true
	if _, err := Request(t.Context(), stored, facts); err != nil {
		t.Error(err)
	}
}

func TestSaveReplacesOnlyItsOwnKind(t *testing.T) {
	root, ca := must(hostfs.New(t.TempDir())), testpki.NewCA(testpki.Spec{})
	mint := func(name string, hosts ...string) testpki.Pair {
		spec := testpki.Node(name, time.Time{}, time.Time{})
		spec.Hosts = hosts
		return ca.Issue(spec)
	}
	certificate, request := mint("w1").CertPEM(), armored("CERTIFICATE REQUEST", requestDER(nil))
	for name, test := range map[string]struct {
		present, content []byte
		replaced         bool
	}{
		"empty":               {nil, request, true},
		"earlier request":     {armored("CERTIFICATE REQUEST", requestDER(nil)), request, true},
		"earlier certificate": {mint("w1").CertPEM(), certificate, true},
		"the request":         {request, certificate, false},
		"another node's":      {mint("w2").CertPEM(), certificate, false},
		"serving certificate": {mint("w1", "w1").CertPEM(), certificate, false},
		"a pair":              {mint("w1").PEM(), certificate, false},
		"CA certificate":      {ca.CertPEM(), certificate, false},
		"CA key":              {ca.KeyPEM(), request, false},
	} {
		if err := os.WriteFile(filepath.Join(root.Dir(), "out"), test.present, 0o600); err != nil {
			t.Fatal(err)
		}
		err, want := Save(t.Context(), root, "/out", test.content), test.present
		if test.replaced {
			want = test.content
		}
		if (err == nil) != test.replaced || !bytes.Equal(must(root.ReadFile("/out")), want) {
			t.Errorf("%s: got %v, or the file is not as it should be", name, err)
		}
	}
}
