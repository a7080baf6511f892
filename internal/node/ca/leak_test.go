package ca

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// publicKeys returns the hash of every key below /etc/kubernetes, by its file.
func (w *world) publicKeys(at int) map[string]string {
	hashes := map[string]string{}
	for _, leaf := range must(open(w.t.Context(), w.options(at))).certificates() {
		if leaf.Cert() != nil {
			hashes[leaf.Path] = pki.KeyHash(leaf.Cert())
		}
	}
	for _, base := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
		hashes[base] = pki.KeyHash(w.certs(at, base+".crt")[0])
	}
	hashes["sa"] = pki.KeyHash(w.tokenKey(at).Leaf())
	return hashes
}

// keptKeys returns the files whose key is one of the earlier ones.
func (w *world) keptKeys(at int, earlier map[string]string) (kept []string) {
	for path, hash := range w.publicKeys(at) {
		if slices.Contains(slices.Collect(maps.Values(earlier)), hash) {
			kept = append(kept, path)
		}
	}
	return kept
}

func (w *world) addSecret(name string, kind corev1.SecretType, token string) {
	must(w.objects.CoreV1().Secrets("kube-system").Create(w.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Type: kind, Data: map[string][]byte{"token": []byte(token)},
	}, metav1.CreateOptions{}))
}

func (w *world) secrets() int {
	return len(must(w.objects.CoreV1().Secrets("").List(w.t.Context(), metav1.ListOptions{})).Items)
}

func tokenOf(key *pki.Pair) string { return must(pki.Resign("e30.eyJhIjoxfQ.c2ln", key)) }

func TestAPlainRotationReplacesEveryKeyButSaKey(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t).alone()
		earlier, oldCA, oldEtcdCA := w.publicKeys(0), w.certs(0, "ca.crt"), w.certs(0, "etcd/ca.crt")
		w.addSecret("bootstrap-token-abcdef", corev1.SecretTypeBootstrapToken, "")
		said, err := w.attended(whole(Source{}, Request{Until: new(api.StageSwitch)}))
		w.check(err)
		wantText(t, said, "This rotation keeps sa.key, the tokens of service accounts, all bootstrap and recovery tokens", "have no working timer, or the timer of an earlier release: w1")
		if kept := w.keptKeys(0, earlier); !slices.Equal(kept, []string{"sa"}) || len(earlier) < 15 {
			t.Errorf("of %d keys, these are unchanged: %q", len(earlier), kept)
		}

		// The endorsements let an old client verify a server, and let nobody in.
		if !w.verifies(w.certs(0, "apiserver.crt"), oldCA) || pki.IssuerOf(w.certs(0, "etcd/server.crt"), oldEtcdCA) == nil {
			t.Error("a client with only the old CA cannot verify its server")
		}
		client := must(pki.CA{Pair: must(w.signer(0)), Now: time.Now(), Endorsements: w.announced().Endorsements}.NewPair(pki.NodeSubject("w1")))
		if len(client.Chain) != 2 || w.verifies(client.Chain, oldCA) {
			t.Error("a client certificate is accepted through the endorsement")
		}

		said, err = w.attended(whole(Source{}, Request{Confirmed: true}))
		w.check(err)
		wantText(t, said, "This rotation has kept sa.key", "Refused: a certificate from the old etcd-ca, by 1 etcd member", "Not tried: a certificate from the old ca, on the kubelet on cp1", ledger.Dir+"/backups/")
		if w.secrets() != 1 {
			t.Error("the token is deleted")
		}
	})
}

func TestNoNewCACertifiesAnOldKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	earlier, oldKey := w.publicKeys(0), w.cps[0].Read(testnode.PKIDir+"etcd/peer.key")
	w.everywhere(from(Source{Names: []string{pki.EtcdCA}}, firstStage))
	w.everywhere(until(Forward, api.StageSwitch, false))

	// Another tool signs the old key with the new CA.
	n := must(open(t.Context(), w.options(0)))
	w.cps[0].Write(testnode.PKIDir+"etcd/peer.key", oldKey)
	for _, edit := range must(n.facts.ControlPlane.Leaf(controlplane.EtcdPeer).Reissue(n.root, pki.CA{Pair: must(n.load(pki.EtcdCA)), Now: time.Now()}, nil)) {
		w.cps[0].Write(edit.Path, edit.After.Data)
	}
	w.check(n.look(t.Context()))
	wantError(t, n.proveNewKeys(must(n.rotation())), "peer.crt is from a new CA, but has a key from before")
	w.everywhere(next)
	if w.wantStage(0, api.StageSwitch); slices.Contains(w.keptKeys(0, earlier), testnode.PKIDir+"etcd/peer.crt") {
		t.Error("the old key is still certified")
	}
}

func TestSaKeyAlone(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		earlier, old := w.publicKeys(0), w.tokenKey(0)
		w.addSecret("legacy", corev1.SecretTypeServiceAccountToken, tokenOf(old))
		w.cps[1].Write("/etc/cni/net.d/calico-kubeconfig", []byte("token: "+tokenOf(old)))
		w.runPod("fixed", time.Now().Add(-time.Hour))
		pod := must(w.objects.CoreV1().Pods("default").Get(t.Context(), "fixed", metav1.GetOptions{}))
		pod.Spec.Volumes[0].Projected.Sources[0].ServiceAccountToken = &corev1.ServiceAccountTokenProjection{}
		pod.Spec.Containers = []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{SubPath: "token"}}}}
		must(w.objects.CoreV1().Pods("default").Update(t.Context(), pod, metav1.UpdateOptions{}))
		w.staleRequests = 2
		w.start(pki.TokenKey)
		w.staleRequests = 0 // the restarts reset it

		w.everywhere(next)
		w.stuck["sa.pub"] = old.Chain
		wantError(t, w.try(0, next), "rejects tokens from the new sa.key")
		delete(w.stuck, "sa.pub")
		w.everywhere(next)
		for at := range w.cps {
			w.check(w.try(at, next))
		}
		wantError(t, w.try(0, next), "w1 has not replaced the tokens")
		w.workerFollows()

		announced := time.Now()
		err := w.try(0, until(Forward, api.StageRetire, false))
		wantError(t, err, "cp2:/etc/cni/net.d/calico-kubeconfig", "kube-system/legacy", "subPath (to update one, restart it): default/fixed", "4 requests")
		if strings.Contains(err.Error(), "eyJ") || w.announced().Tokens.Since.Add(time.Minute).After(time.Now()) || time.Since(announced) > 2*time.Minute {
			t.Errorf("it shows a token, or does not give the pods a minute: %v", err)
		}
		w.everywhere(until(Forward, api.StageRetire, true))
		w.everywhere(until(Forward, api.StageFinish, true))
		if kept := w.keptKeys(0, earlier); len(kept) != len(earlier)-1 || slices.Contains(kept, "sa") || w.acceptsTokens(1, old) {
			t.Errorf("these keys are unchanged: %q", kept)
		}
	})
}

func TestGoingBackWaitsForTokensFromTheOldKey(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t).alone()
		public := w.cps[0].Read(testnode.PKIDir + "sa.pub")
		w.everywhere(from(Source{Names: []string{pki.TokenKey}}, firstStage))
		w.everywhere(until(Forward, api.StageReissue, false))
		w.check(w.try(0, until(Back, api.StageTrust, true)))
		wantError(t, w.try(0, back), "w1 has not replaced the tokens")
		_, err := w.attended(patient(until(Back, api.StageNone, true)))
		if w.check(err); !bytes.Equal(w.cps[0].Read(testnode.PKIDir+"sa.pub"), public) {
			t.Error("sa.pub is not as it was")
		}
	})
}

func TestARotationAfterALeak(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		earlier, old := w.publicKeys(1), w.certs(0, "ca.crt")
		w.addSecret("bootstrap-token-abcdef", corev1.SecretTypeBootstrapToken, "")
		must(w.objects.CoreV1().Nodes().Create(t.Context(), newNode("w2", nil), metav1.CreateOptions{}))
		w.switchOff("w2")
		w.returns = map[string]time.Time{"w2": time.Now().Add(testpki.Year), "w3": time.Now().Add(testpki.Year)}
		leak := Source{Out: handoverFile, AfterLeak: true}
		wantError(t, w.try(0, whole(leak, Request{Confirmed: true})), "these workers are off", "--leave-behind w2")
		if must(must(open(t.Context(), w.options(0))).rotation()) != nil {
			t.Fatal("the rotation has started, although a worker is off")
		}
		dryRun := w.options(0)
		dryRun.Policy.DryRun = true
		_, err := whole(leak, Request{})(t.Context(), dryRun)
		wantError(t, err, "these workers are off", "--leave-behind w2")
		withoutW2 := Request{Until: new(api.StagePrepare), LeaveBehind: []string{"w2"}}
		w.check(w.try(0, whole(leak, withoutW2)))
		w.check(w.try(1, whole(w.carry(), withoutW2)))
		w.everywhere(next)
		if w.secrets() != 1 || !w.announced().PausesRecovery() {
			t.Error("the token is deleted too early, or recovery goes on")
		}
		must(w.objects.CoreV1().Nodes().Create(t.Context(), newNode("w3", nil), metav1.CreateOptions{}))
		w.switchOff("w3")
		for at := range w.cps {
			wantError(t, w.try(at, until(Forward, api.StageSwitch, true)), "recovery token: w3", "--confirm was not accepted")
		}
		w.check(w.try(0, until(Forward, api.StageSwitch, true)))
		if w.secrets() != 0 {
			t.Error("a token outlives the switch")
		}
		w.check(w.try(1, until(Forward, api.StageSwitch, true)))
		if a := w.announced(); !slices.Equal(a.AbandonedFor(a.CAs[:1]), []string{pki.KeyHash(old[0])}) || w.joiningCAs().HasKeyOf(old[0]) {
			t.Error("the new CA has not disowned the old one")
		}
		wantError(t, w.try(0, back), "no way back")
		for at := range w.cps {
			w.check(w.try(at, next))
		}
		w.workerFollows()
		report := must(observe(t.Context(), w)).member("w1").report
		report.OtherCAs = []string{old[0].Subject.CommonName}
		w.check(kube.ReportTrust(t.Context(), w.objects, "w1", report))
		wantError(t, w.try(0, next), "w1 still trusts a retired CA")
		w.workerFollows()

		w.addSecret("bootstrap-token-intrud", corev1.SecretTypeBootstrapToken, "")
		w.everywhere(until(Forward, api.StageRetire, true))
		if w.secrets() != 0 || w.announced().PausesRecovery() || w.syncs == 0 {
			t.Error("a token outlives the old keys, or the workers get no new ones")
		}
		w.stuck["etcd/ca.crt"] = must(must(open(t.Context(), w.options(0))).rotation()).of(pki.EtcdCA).trusted(api.StageTrust)
		wantError(t, w.try(0, until(Forward, api.StageFinish, true)), "the etcd member on cp1 still accepts")
		w.stuck["etcd/ca.crt"] = pki.Bundle{}
		said, err := w.attended(until(Forward, api.StageFinish, true))
		w.check(err)
		wantText(t, said, "Refused: a token from the old sa.key, by 2 API servers", "Refused: a certificate from the old ca, by 1 kubelet (w1)",
			"Not tried: a certificate from the old etcd-ca, on the etcd member on cp1, cp2 (it does not accept a new credential either)", "No rotation undoes")
		w.check(w.try(1, until(Forward, api.StageFinish, true)))
		if kept := w.keptKeys(1, earlier); kept != nil || strings.Contains(said, "has kept") {
			t.Errorf("these keys are unchanged: %q", kept)
		}
		wantError(t, w.try(0, whole(Source{Out: handoverFile, AfterLeak: true}, Request{Confirmed: true})), "no other is started")
	})
}

func TestAStageGoesOnFromAKillWithinAPair(t *testing.T) {
	t.Parallel()
	for written := 1; written < 5; written++ {
		w := newWorld(t).alone()
		w.everywhere(from(Source{Names: []string{pki.FrontProxyCA}}, firstStage))
		w.everywhere(next)
		options := w.options(0)
		options.Policy.DryRun = true
		steps := change.Steps(must(next(t.Context(), options)).Edits)
		w.check(change.Apply(options.Surveyor.Root, steps[:len(steps)-5+written]))
		w.wantWorking()
		w.everywhere(next)
		if entry := must(options.Surveyor.Root.Entry(testnode.PKIDir + "front-proxy-client.crt")); entry.Kind != hostfs.File || bytes.Contains(entry.Data, []byte("KEY")) {
			t.Errorf("after %d writes, the certificate does not get its own file back", written)
		}
		w.wantStage(0, api.StageSwitch)
	}
}
