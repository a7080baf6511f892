package repair_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

const pkiDir = "/etc/kubernetes/pki/"

// newControlPlane has one certificate in each state: expired, due, fresh, and from another CA.
func newControlPlane(t *testing.T) *world {
	w := newWorld(t)
	w.options.Phases = append(w.options.Phases, phases.ControlPlane())
	leaf := func(ca *testpki.CA, name string, left time.Duration) testpki.Pair {
		end := time.Now().Add(left)
		return ca.Issue(testpki.Spec{
			CommonName: name, Hosts: []string{"cp", "127.0.0.1"}, NotBefore: end.Add(-year), NotAfter: end,
			Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		})
	}
	for base, pair := range map[string]testpki.Pair{
		"apiserver":                leaf(w.CA, "kube-apiserver", -day),
		"apiserver-kubelet-client": leaf(w.CA, "fresh", 200*day),
		"apiserver-etcd-client":    leaf(testpki.NewCA(testpki.Spec{}), "external", -day),
	} {
		w.Write(pkiDir+base+".crt", pair.CertPEM())
		w.Write(pkiDir+base+".key", pair.KeyPEM())
	}
	due := leaf(w.CA, "kubernetes-admin", 50*day)
	w.WriteKubeconfig("/etc/kubernetes/admin.conf", clientcmdapi.AuthInfo{ClientCertificateData: due.CertPEM(), ClientKeyData: due.KeyPEM()})
	return w
}

func TestOnlyExpiredAndDueLeavesOfALocalCAAreRenewed(t *testing.T) {
	w := newControlPlane(t)
	w.GiveCAKey()
	want := []string{"write /etc/kubernetes/admin.conf", "write " + pkiDir + "apiserver.crt"}
	outcome, err := w.run()
	if diff := cmp.Diff(want, changes(outcome)); diff != "" {
		t.Error(diff)
	}
	if !errors.Is(err, repair.ErrUnproven) || !strings.Contains(err.Error(), "apiserver-etcd-client.crt has expired") {
		t.Errorf("a run that leaves a certificate expired gives %v", err)
	}

	renewed, err := tls.X509KeyPair(w.Read(pkiDir+"apiserver.crt"), w.Read(pkiDir+"apiserver.key"))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"cp", "127.0.0.1"} {
		if _, err := renewed.Leaf.Verify(x509.VerifyOptions{Roots: w.CA.Pool(), DNSName: name, CurrentTime: time.Now().Add(360 * day)}); err != nil {
			t.Error(err)
		}
	}
	if left := w.facts().BrokenLeaves(); !slices.Equal(left, []string{"apiserver-etcd-client"}) {
		t.Errorf("still expired: %v", left)
	}
}

func TestAControlPlaneWithoutItsCAKeyIsRefused(t *testing.T) {
	w := newControlPlane(t)
	files := w.Snapshot("/")
	_, err := w.run()
	if diff := cmp.Diff(files, w.Snapshot("/")); diff != "" || err == nil || !strings.Contains(err.Error(), "apiserver.crt has expired, and its CA cannot be used for signing on this node") {
		t.Errorf("got %v, and these changes:\n%s", err, diff)
	}
}

func TestAControlPlaneFileThatIsAnothersIsRefused(t *testing.T) {
	w := newControlPlane(t)
	w.GiveCAKey()
	w.Symlink("admin.conf", "/etc/kubernetes/scheduler.conf")
	files := w.Snapshot("/")
	_, err := w.run()
	if diff := cmp.Diff(files, w.Snapshot("/")); diff != "" || !errors.Is(err, ondisk.ErrNotOurs) {
		t.Errorf("got %v, and these changes:\n%s", err, diff)
	}
}

func TestATimerRenewsTheRestBesideAFileThatIsAnothers(t *testing.T) {
	w := newControlPlane(t)
	w.GiveCAKey()
	w.Symlink("admin.conf", "/etc/kubernetes/scheduler.conf")
	w.options.Policy.Trigger = plan.Timer
	outcome, err := w.run()
	if !errors.Is(err, ondisk.ErrNotOurs) || !slices.Equal(changes(outcome), []string{"write " + pkiDir + "apiserver.crt"}) {
		t.Errorf("got %v after %v", err, changes(outcome))
	}
}

func TestAFailedChangeDoesNotHoldUpAnother(t *testing.T) {
	w := newControlPlane(t)
	w.GiveCAKey()
	w.Remove(pkiDir + "apiserver-etcd-client.crt") // which could not be renewed either
	w.SetRotation(false)
	w.Embed(w.Mint(-360*day, year))
	w.Remove(testnode.CertDir)
	w.server.Change(func(b *testnode.Behaviour) { b.Verdict = testnode.Deny })
	outcome, err := w.run()
	if !errors.Is(err, repair.ErrUnproven) || !errors.Is(err, issue.ErrDenied) || len(outcome.Edits) != 2 {
		t.Errorf("got %v after %v", err, changes(outcome))
	}
}

// kubeadm writes a certificate through a link, so it would overwrite the key that the link leads to.
func TestAnyRunSeparatesAKeyAndACertificateThatAKillLeftInOneFile(t *testing.T) {
	const certPath, keyPath = pkiDir + "apiserver.crt", pkiDir + "apiserver.key"
	for name, prepare := range map[string]func(*world){
		"by hand":        func(*world) {},
		"by the timer":   func(w *world) { w.options.Policy.Trigger = plan.Timer },
		"with a renewal": func(w *world) { w.options.Phases = append(w.options.Phases, phases.Renew("apiserver")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.GiveCAKey()
			prepare(w)
			pair := w.CA.Server()
			w.Write(keyPath, slices.Concat(pair.CertPEM(), []byte("\n"), pair.KeyPEM()))
			w.Symlink("apiserver.key", certPath)
			w.mustRun()
			cert, key := w.Read(certPath), w.Read(keyPath)
			if _, err := tls.X509KeyPair(cert, key); err != nil || bytes.Contains(cert, []byte("KEY-")) || bytes.Contains(key, []byte("CERTIFICATE-")) {
				t.Errorf("the key and the certificate must match, each in its own file; loading them gives the error %v", err)
			}
			if kept := bytes.Equal(key, pair.KeyPEM()); kept == (name == "with a renewal") {
				t.Errorf("only a renewal may replace the key, and it must; kept is %t", kept)
			}
			if again := changes(w.mustRun()); len(again) > 0 && name != "with a renewal" {
				t.Errorf("a second run makes the changes %v", again)
			}
		})
	}
}
