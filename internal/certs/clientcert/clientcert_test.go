package clientcert

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const day, year = testpki.Day, testpki.Year

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// machine has an etcd CA that was made a year before start, and a clock that a test sets.
type machine struct {
	Order
	t  *testing.T
	ca *testpki.CA
}

func newMachine(t *testing.T, caLeft time.Duration) *machine {
	root, err := hostfs.New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := &machine{t: t, Order: Order{Root: root, Path: "/out/client.pem", PKIDir: "/pki", CA: "etcd-ca", Subject: pkix.Name{CommonName: "backup"}}}
	m.setCA(testpki.Spec{NotBefore: start.Add(-year), NotAfter: start.Add(caLeft)})
	return m.at(0)
}

func (m *machine) setCA(spec testpki.Spec) {
	m.ca = testpki.NewCA(spec)
	m.write("/pki/etcd/ca.crt", m.ca.CertPEM())
	m.write("/pki/etcd/ca.key", m.ca.KeyPEM())
}

func (m *machine) at(offset time.Duration) *machine {
	m.Now = func() time.Time { return start.Add(offset) }
	return m
}

func (m *machine) host(path string) string { return filepath.Join(m.Root.Dir(), path) }

func (m *machine) write(path string, content []byte) {
	_ = os.MkdirAll(filepath.Dir(m.host(path)), 0o755) // the write reports it
	if err := os.WriteFile(m.host(path), content, 0o644); err != nil {
		m.t.Fatal(err)
	}
}

// want calls Ensure, and checks the result against the file.
func (m *machine) want(issued bool) Result {
	m.t.Helper()
	before, _ := m.Root.ReadFile(m.Path)
	result, err := Ensure(m.t.Context(), m.Order)
	if err != nil {
		m.t.Fatal(err)
	}
	after, _ := m.Root.ReadFile(m.Path)
	if (result.Issued != "") != issued || bytes.Equal(before, after) == issued || !bytes.Equal(after, result.Pair.PEM()) {
		m.t.Fatalf("at %s: issued because %q, file unchanged: %t; want issued: %t", m.Now(), result.Issued, bytes.Equal(before, after), issued)
	}
	return result
}

func (m *machine) wantRefusal(cause string) {
	m.t.Helper()
	before, _ := m.Root.Entry(m.Path)
	_, err := Ensure(m.t.Context(), m.Order)
	if err == nil || !strings.Contains(err.Error(), cause) || remedy.Of(err) == "" {
		m.t.Fatalf("got %v with the remedy %q, want %q and a remedy", err, remedy.Of(err), cause)
	}
	if after, _ := m.Root.Entry(m.Path); !after.SameContent(before) {
		m.t.Fatal("the file was changed")
	}
}

func TestReusesUntilDue(t *testing.T) {
	m := newMachine(t, 9*year)
	m.write(m.Path, nil) // as mktemp leaves it
	first := m.want(true)
	if !first.Pair.ChainsTo([]*x509.Certificate{m.ca.Cert}, start.Add(-59*time.Minute)) || first.Warning != "" {
		t.Errorf("a server that is 59 minutes behind would refuse it, or there is a warning: %q", first.Warning)
	}
	if entry, _ := m.Root.Entry(m.Path); entry.Mode != 0o600 {
		t.Errorf("the mode is %o", entry.Mode)
	}
	m.at(255 * day).want(false)
	if second := m.at(256 * day).want(true); bytes.Equal(first.Pair.KeyPEM(), second.Pair.KeyPEM()) {
		t.Error("the key was not renewed")
	}
	m.RenewBefore = 30 * day
	m.at((256 + 334) * day).want(false)
	m.at((256 + 335) * day).want(true)
	m.RenewBefore = 364 * day
	m.want(false)
	m.RenewBefore = 365 * day
	m.wantRefusal("immediately be due")
}

func TestFollowsTheOrderAndTheCA(t *testing.T) {
	m := newMachine(t, 9*year)
	m.want(true)
	m.Subject.Organization = []string{"long-name", "b", "b"}
	m.want(true)
	m.Subject.Organization = []string{"b", "long-name"}
	m.want(false)
	m.setCA(testpki.Spec{})
	m.want(true)
	m.want(false)
}

func TestCAAboutToEnd(t *testing.T) {
	m := newMachine(t, 10*day)
	m.RenewBefore = 30 * day
	m.want(true)
	if kept := m.at(9 * day).want(false); !strings.Contains(kept.Warning, "the CA expires on 2030-01-11") {
		t.Errorf("the warning is %q", kept.Warning)
	}
	m.at(11 * day).wantRefusal("the CA expired on 2030-01-11")
	m.setCA(testpki.Spec{Key: m.ca.Key})
	m.want(true)
}

func TestWrongClockIssuesAtMostOnce(t *testing.T) {
	for offset, reissues := range map[time.Duration]bool{
		15 * time.Minute: false, -15 * time.Minute: false, 100 * day: false,
		-2 * time.Hour: true, -100 * day: true, 2 * year: true,
		-60 * year: false, // before the CA was made, so the certificate is not to blame
	} {
		t.Run(offset.String(), func(t *testing.T) {
			m := newMachine(t, 9*year)
			m.want(true)
			m.at(offset).want(reissues)
			m.want(false)
			// Once the clock is corrected, only a certificate from the future has to go.
			m.at(0).want(reissues && offset > 0)
		})
	}
	newMachine(t, year).at(-60 * year).wantRefusal("the CA was not created until 2029-01-01")
}

func TestNeverReplacesAnotherFile(t *testing.T) {
	m := newMachine(t, 9*year)
	ours := m.ca.Issue(testpki.Spec{CommonName: "backup"})
	server := testpki.Spec{CommonName: "backup", Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	for _, content := range [][]byte{
		m.ca.KeyPEM(), m.ca.CertPEM(), testpki.NewCA(testpki.Spec{CommonName: "backup"}).PEM(),
		m.ca.Issue(server).PEM(), m.ca.Issue(testpki.Spec{CommonName: "other"}).PEM(),
		ours.CertPEM(), ours.PEM()[:700], slices.Concat(ours.PEM(), m.ca.KeyPEM()), []byte("notes\n"),
	} {
		m.write(m.Path, content)
		m.wantRefusal("refusing to overwrite /out/client.pem")
	}

	m.Path = "/out/link"
	if err := os.Symlink("/pki/etcd/ca.key", m.host(m.Path)); err != nil {
		t.Fatal(err)
	}
	m.wantRefusal("refusing to overwrite")
	m.Path = "/out/fifo"
	if err := syscall.Mkfifo(m.host(m.Path), 0o600); err != nil {
		t.Fatal(err)
	}
	m.wantRefusal("not a regular file")
	m.Path = "/out/fifo/below"
	m.wantRefusal("not a directory")
	m.Path = "/out/large"
	m.write(m.Path, make([]byte, hostfs.MaxFileSize+1))
	m.wantRefusal("larger than the limit")
}

func TestConcurrentCallsIssueOne(t *testing.T) {
	m := newMachine(t, 9*year)
	for _, offset := range []time.Duration{0, 300 * day} {
		m.at(offset)
		var issued atomic.Int32
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				result, err := Ensure(t.Context(), m.Order)
				if stored, _ := m.Root.ReadFile(m.Path); err != nil || !bytes.Equal(stored, result.Pair.PEM()) {
					t.Errorf("a call got another pair than the file holds: %v", err)
				}
				if result.Issued != "" {
					issued.Add(1)
				}
			})
		}
		calls.Wait()
		if entries, _ := m.Root.ReadDir("/out", 10); issued.Load() != 1 || len(entries) != 1 {
			t.Errorf("%d certificates were issued, and the directory holds %v", issued.Load(), entries)
		}
	}
}

func TestAnotherUserGetsNoKeyByCreatingTheFile(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	const user = 1234
	m := newMachine(t, 9*year)
	give := func(content []byte) {
		m.write(m.Path, content)
		if err := os.Chown(m.host(m.Path), user, user); err != nil {
			t.Fatal(err)
		}
	}
	give(nil)
	m.wantRefusal("its owner, user 1234")

	// Only an administrator can have put a file into this directory, so it follows a change of the CA.
	foreign := testpki.NewCA(testpki.Spec{}).Issue(testpki.Spec{CommonName: "backup"}).PEM()
	give(foreign)
	m.want(true)
	if err := os.Chmod(m.host("/out"), 0o777|os.ModeSticky); err != nil {
		t.Fatal(err)
	}
	m.at(300 * day).want(true)
	if entry, _ := m.Root.Entry(m.Path); entry.Owner.UID != user {
		t.Error("a renewal has taken the file from its user")
	}
	give(foreign)
	m.wantRefusal("its owner, user 1234")
}
