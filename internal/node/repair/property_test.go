package repair_test

import (
	"crypto/tls"
	"crypto/x509"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
	"pgregory.net/rapid"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

func TestASecondRunChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generate(t)
		_, firstErr := g.run()
		files, csrs := g.Snapshot("/"), g.csrs()
		second, secondErr := g.run()
		if diff := cmp.Diff(files, g.Snapshot("/")); diff != "" || second.Changed() || g.csrs() != csrs {
			t.Fatalf("the second run made %d CSRs and changed %v:\n%s", g.csrs()-csrs, changes(second), diff)
		}
		if firstErr != nil && secondErr == nil {
			t.Fatalf("the first run failed with %v, and the second did not", firstErr)
		}
	})
}

func TestADryRunListsExactlyWhatARunDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generate(t)
		now := time.Now() // new files are named after the clock
		g.options.Surveyor.Now = func() time.Time { return now }
		files := g.Snapshot("/")
		g.options.Policy.DryRun = true
		forecast, forecastErr := g.run()
		if diff := cmp.Diff(files, g.Snapshot("/")); diff != "" || g.csrs() > 0 {
			t.Fatalf("the dry run made %d CSRs and changed:\n%s", g.csrs(), diff)
		}
		g.options.Policy.DryRun = false
		outcome, err := g.run()
		if diff := cmp.Diff(changes(forecast), changes(outcome)); diff != "" || (err == nil) != (forecastErr == nil) {
			t.Fatalf("the dry run gave %v and the run %v:\n%s", forecastErr, err, diff)
		}
	})
}

func TestARunRepairsOrChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generate(t)
		online := g.facts().Server.Reachable()
		files, hadOne := g.kubeletFiles(), g.holdsWorkingPair()
		_, err := g.run()
		if hadOne && !g.holdsWorkingPair() {
			t.Fatal("the last working credential is gone")
		}
		if diff := cmp.Diff(files, g.kubeletFiles()); err != nil && diff != "" {
			t.Fatalf("it failed with %v, and changed:\n%s", err, diff)
		}
		if online && err != nil && g.options.Policy.Token != "" && g.options.Surveyor.NodeName != "" {
			t.Fatalf("with a token, a name and a server it failed: %v", err)
		}
		if online && err == nil {
			g.wantSound()
		}
	})
}

func TestEveryPrefixOfTheEditsIsSafeAndGetsFinished(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generate(t)
		before := g.facts()
		couldStart, couldWork := before.NextStart().Exit == nil, before.StartFault() == nil
		if outcome, _ := g.run(); !outcome.Changed() {
			t.Skip("nothing to interrupt")
		}
		root := g.options.Surveyor.Root
		backup, err := ledger.Ledger{Root: root}.Backup(1)
		if err != nil {
			t.Fatal(err)
		}
		made := rapid.IntRange(0, len(backup.Edits)-1).Draw(t, "edits made before the crash")
		if err := change.Apply(root, change.Reverse(backup.Edits[made:])); err != nil {
			t.Fatal(err)
		}
		g.Remove(ledger.Dir + "/ledger.json") // what the run did is recorded after the last edit

		if crashed := g.facts(); couldStart && crashed.NextStart().Exit != nil || couldWork && crashed.StartFault() != nil {
			t.Fatalf("after %d of %d edits: %v", made, len(backup.Edits), crashed.StartFault())
		}
		if _, err := g.run(); g.facts().StartFault() != nil {
			t.Fatalf("the next run gave %v, and left: %v", err, g.facts().StartFault())
		}
	})
}

// The rest judges a node with the standard library and client-go alone.

func (g generated) works(certPEM, keyPEM []byte) bool {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil || pair.Leaf.Subject.CommonName != "system:node:"+testnode.Name {
		return false
	}
	options := x509.VerifyOptions{Roots: g.CA.Pool(), Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	options.Intermediates.AppendCertsFromPEM(certPEM)
	_, err = pair.Leaf.Verify(options)
	return err == nil
}

func (g generated) file(path string) []byte {
	if !filepath.IsAbs(path) {
		path = filepath.Join("/etc/kubernetes", path)
	}
	data, _ := g.options.Surveyor.Root.ReadFile(path)
	return data
}

// own returns the pair that kubelet.conf holds or names, and the name of its certificate's file.
func (g generated) own() (certPEM, keyPEM []byte, path string) {
	config, err := clientcmd.Load(g.file(testnode.KubeletConf))
	if err != nil || config.CurrentContext == "" {
		return nil, nil, ""
	}
	user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
	if len(user.ClientCertificateData) > 0 {
		return user.ClientCertificateData, user.ClientKeyData, user.ClientCertificate
	}
	return g.file(user.ClientCertificate), g.file(user.ClientKey), user.ClientCertificate
}

func (g generated) holdsWorkingPair() bool {
	pems, _ := filepath.Glob(g.Path(testnode.CertDir + "/*.pem"))
	cert, key, _ := g.own()
	return g.works(cert, key) || g.works(g.file(testnode.CertDir+"/kubelet-client.crt"), g.file(testnode.CertDir+"/kubelet-client.key")) ||
		slices.ContainsFunc(pems, func(host string) bool {
			content := g.file(testnode.CertDir + "/" + filepath.Base(host))
			return g.works(content, content)
		})
}

func (g generated) wantSound() {
	cert, key, path := g.own()
	if !g.works(cert, key) {
		g.t.Fatal("kubelet.conf has no working credential")
	}
	if pair, _ := tls.X509KeyPair(cert, key); time.Until(pair.Leaf.NotAfter) < 30*day {
		g.t.Fatalf("the certificate ends on %v", pair.Leaf.NotAfter)
	}
	if link, _ := g.options.Surveyor.Root.Entry(testnode.Current); g.rotation && (path != testnode.Current || link.Kind != hostfs.Link) {
		g.t.Fatalf("kubelet.conf names %q, and the store's entry is: %s", path, link.Kind)
	}
	if codes := g.codes(); len(codes) > 0 {
		g.t.Fatalf("these findings remain: %v", codes)
	}
}
