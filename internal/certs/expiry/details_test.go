package expiry

import (
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestTheRowOfSAKey(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{KeyType: testpki.RSA})
	read := func(content string) (Key, Details) {
		files := testnode.New(t.TempDir(), ca, "https://127.0.0.1:1")
		files.Write(pkiDir+"/ca.key", ca.KeyPEM())
		if content != "" {
			files.Write(pkiDir+"/sa.key", []byte(content))
		}
		root, err := hostfs.New(files.Dir)
		if err != nil {
			t.Fatal(err)
		}
		table, err := Read(Node{Root: root, Now: time.Now(), PKIDir: pkiDir})
		if err != nil || len(table.Keys) != 1 {
			t.Fatal(table.Keys, err)
		}
		return table.Keys[0], table.CertificateAuthorities[0].Details
	}
	key := string(ca.KeyPEM())
	clean, details := read(key)
	if want := (KeyType{"RSA", 2048}); clean.KeyType != want || details.KeyType != want || len(clean.Fingerprint) != 64 || !details.NotBefore.Equal(ca.Cert.NotBefore) {
		t.Errorf("got %+v and %+v", clean, details)
	}
	if saved, _ := read("\ufeff" + strings.ReplaceAll(key, "\n", "\r\n")); saved != clean {
		t.Errorf("with a byte order mark and CRLF: %+v", saved)
	}
	if cut, _ := read(key[:200]); !strings.Contains(cut.Error, pkiDir+"/sa.key") || strings.Contains(cut.Error, key[40:60]) {
		t.Errorf("a damaged key: %+v", cut)
	}
	if missing, _ := read(""); !missing.Missing {
		t.Errorf("no key: %+v", missing)
	}
}
