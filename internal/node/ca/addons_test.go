package ca

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func (w *world) runKubeVIP(detect string) {
	pods := w.objects.CoreV1().Pods("kube-system")
	_ = pods.Delete(w.t.Context(), "kube-vip-cp2", metav1.DeleteOptions{}) // there may be none
	must(pods.Create(w.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-vip-cp2"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Env: []corev1.EnvVar{{Name: "cp_detect", Value: detect}}}}},
	}, metav1.CreateOptions{}))
}

func (w *world) patchNode(name, patch string) {
	must(w.objects.CoreV1().Nodes().Patch(w.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (w *world) rotateWhole() {
	w.t.Helper()
	w.start()
	for range api.StageFinish - api.StagePrepare {
		w.everywhere(moving(Forward, true))
	}
}

func (w *world) extendBoth() {
	w.t.Helper()
	w.check(w.try(0, from(Source{Out: handoverFile, Lifetime: 30 * testpki.Year}, Extend)))
	w.check(w.try(1, from(w.carry(), Extend)))
	w.workerFollows()
}

var starting = from(Source{Out: handoverFile}, firstStage)

func TestARotationDoesNotStartWhereItWouldDoHarm(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.runKubeVIP("true")
	wantError(t, w.try(0, starting), "kube-system/kube-vip-cp2", "remove cp_detect")
	w.runKubeVIP("false")

	const manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	stock := w.cps[0].Read(manifest)
	w.cps[0].Write(manifest, bytes.Replace(stock, []byte("--tls-cert-file"), []byte("--service-cluster-ip-range=10.96.0.0/12, --tls-cert-file"), 1))
	wantError(t, w.try(0, starting), "does not list 10.96.0.1", "before a rotation")
	w.cps[0].Write(manifest, stock)

	w.patchNode("w1", `{"metadata": {"annotations": {"cluster.x-k8s.io/machine": "m1"}}}`)
	wantError(t, w.try(0, starting), "Cluster API", "ca extend")
	var said string
	w.check(w.try(0, saying(from(Source{Out: handoverFile, Lifetime: 30 * testpki.Year}, Extend), func(line string) { said += line })))
	if !strings.Contains(said, "replace tls.crt in the Secrets") {
		t.Error(said)
	}
}

func TestASecondRotationWaitsForThePodsFromBeforeTheFirst(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.runPod("old", time.Now().Add(-time.Hour))
		w.rotateWhole()
		time.Sleep(time.Minute)
		w.runPod("new", time.Now())
		err := w.try(0, starting)
		if wantError(t, err, "default/old", "restart those pods"); strings.Contains(err.Error(), "default/new") {
			t.Error(err)
		}

		must(w.objects.CoreV1().Pods("default").Patch(t.Context(), "old", types.MergePatchType, []byte(`{"spec": {"nodeName": "w1"}}`), metav1.PatchOptions{}))
		wantError(t, w.try(0, starting), "default/old")
		w.patchNode("w1", `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`)
		w.check(w.try(0, starting))
	})
}

// upkeep is a run of the timer. The kubelets' server answers nothing, so this adds what it would have said.
func (w *world) upkeep(at int) {
	w.t.Helper()
	p := &plan.Plan{Surveyor: new(w.options(at).Surveyor), Say: func(string) {}}
	n := must(open(w.t.Context(), w.options(at)))
	facts := *n.facts
	facts.CAHistory.Published, facts.CAHistory.Asked = w.announced(), true
	facts.Server.Node = kube.NodeRecord{Exists: kube.Yes, Trust: must(observe(w.t.Context(), w)).member(name(at)).report}
	p.Facts = &facts
	AddUpkeep(p, w.options(at).Connect)
	if len(p.Publications) > 0 {
		w.check(nodeOf(p, w.options(at).Connect).publishFiles(w.t.Context(), w))
	}
}

func TestALostAnnouncementIsPublishedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	lose := func(at int) {
		t.Helper()
		before := w.announced()
		w.edit("kube-public", "cluster-info", func(data map[string]string) { delete(data, api.AnnouncementKey) })
		w.upkeep(at)
		after := w.announced()
		if after == nil || after.Stage != before.Stage || !after.CAs.Equal(before.CAs) || len(after.Endorsements) != len(before.Endorsements) || !slices.Equal(after.Retired, before.Retired) {
			t.Fatalf("it was %+v, and is %+v", before, after)
		}
	}
	w.start()
	for range api.StageFinish - api.StagePrepare {
		// The first node has completed the next stage. Its copy must not tell the workers before the second has too.
		stage := w.announced().Stage
		w.check(w.try(0, moving(Forward, true)))
		if stage+1 != api.StageFinish {
			w.edit("kube-public", "cluster-info", func(data map[string]string) { delete(data, api.AnnouncementKey) })
			if w.upkeep(0); w.announced() != nil {
				t.Fatalf("the stage %s is announced too early", w.announced().Stage)
			}
		}
		w.check(w.try(1, moving(Forward, true)))
		lose(0)
		w.workerFollows()
	}
	lose(1)
	if endorsements := w.announced().Endorsements; len(endorsements) != 1 {
		t.Errorf("there are %d endorsements", len(endorsements))
	}
}

func TestAControlPlaneThatJoinsWithTheEarlierCAIsBehind(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.check(w.try(0, from(Source{Out: handoverFile, Lifetime: 30 * testpki.Year}, Extend)))
	w.patchNode("cp2", fmt.Sprintf(`{"metadata": {"creationTimestamp": %q}}`, time.Now().Add(time.Hour).Format(time.RFC3339)))
	if next := w.status(0).Next; !strings.Contains(next, "on cp2:  kubeadm-finalize run") {
		t.Error(next)
	}
	w.upkeep(1)
	if next := w.status(0).Next; !strings.Contains(next, "on cp2, with") {
		t.Error(next)
	}
}

func TestCopiesThatFlagsNameFollowTheCA(t *testing.T) {
	t.Parallel()
	const flagged, separate = testnode.PKIDir + "copy.crt", testnode.PKIDir + "separate.crt"
	stranger := testpki.NewCA(testpki.Spec{CommonName: "stranger"})
	point := func(w *world) {
		for _, cp := range w.cps {
			cp.Write(flagged, slices.Concat(cp.Read(testnode.PKIDir+"ca.crt"), stranger.CertPEM()))
			cp.Write(separate, stranger.CertPEM())
			cp.Write("/etc/kubernetes/manifests/kube-apiserver.yaml", fmt.Appendf(nil,
				"spec: {containers: [{command: [server, --client-ca-file=%s, --kubelet-certificate-authority=%s], volumeMounts: [{name: pki, mountPath: %s}]}], volumes: [{name: pki, hostPath: {path: %[3]s}}]}",
				flagged, separate, testnode.PKIDir))
		}
	}
	for name, change := range map[string]func(*world){"extension": (*world).extendBoth, "rotation": (*world).rotateWhole} {
		w := newWorld(t)
		point(w)
		change(w)
		if !w.certs(1, "copy.crt").Equal(append(w.certs(1, "ca.crt"), stranger.Cert)) || !w.certs(1, "separate.crt").Equal(pki.Bundle{stranger.Cert}) {
			t.Errorf("after the %s, the copy is out of date or the separate CA has changed", name)
		}
	}

	w := newWorld(t)
	point(w)
	w.cps[0].Write(flagged, w.cps[0].CA.PEM())
	wantError(t, w.try(0, from(Source{Out: handoverFile, Lifetime: 30 * testpki.Year}, Extend)), flagged, "private key")
}

func TestAControlPlanesServingCertificateFollowsTheSigner(t *testing.T) {
	t.Parallel()
	const current = testnode.CertDir + "/kubelet-server-current.pem"
	w := newWorld(t)
	cp, old := w.cps[0], w.certs(0, "ca.crt")
	cp.Configure("serverTLSBootstrap: true")
	cp.Write(current+".1", cp.CA.Server("cp1", "127.0.0.7").PEM())
	cp.Symlink(current+".1", current)
	w.rotateWhole()
	pair := must(pki.Parse(cp.Read(current), cp.Read(current)))
	if pki.IssuerOf(pair.Chain[:1], w.certs(0, "ca.crt")) == nil || pki.IssuerOf(pair.Chain, old) == nil || pair.Leaf().VerifyHostname("127.0.0.7") != nil {
		t.Errorf("it is from %q, for %v, with a chain of %d", pair.Leaf().Issuer, pair.Leaf().IPAddresses, len(pair.Chain))
	}
}

func TestWhatAnExtensionTellsAboutTheRestOfTheCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.certs(0, "ca.crt")
	webhook := func(name string, cas pki.Bundle) string {
		return fmt.Sprintf(`{"metadata": {"name": %q}, "webhooks": [{}, {"clientConfig": {"caBundle": %q}}]}`, name, base64.StdEncoding.EncodeToString(pki.EncodeChain(cas)))
	}
	w.edit("kube-public", "cluster-info", func(data map[string]string) { data["jws-kubeconfig-abcdef"] = "of the earlier kubeconfig" })
	w.edit("kube-system", "kubeadm-config", func(data map[string]string) { data["ClusterConfiguration"] += "caCertificateValidityPeriod: 262800h\n" })
	w.check(w.try(0, from(Source{Out: handoverFile}, Extend)))
	if left := time.Until(w.certs(0, "ca.crt")[0].NotAfter); (left - 30*testpki.Year).Abs() > time.Hour {
		t.Errorf("the CA lasts %s", left)
	}
	w.webhooks = strings.Join([]string{webhook("old", old), webhook("new", w.certs(0, "ca.crt")), webhook("own", w.certs(0, "etcd/ca.crt"))}, ",")
	if got := w.status(0).OldBundles; !slices.Equal(got, []string{"mutatingwebhookconfigurations/old"}) {
		t.Error(got)
	}
	if end := w.announced().OldPodsExpiry(time.Now()); !end.Equal(old[0].NotAfter) {
		t.Errorf("old pods work until %s, and not %s", end, old[0].NotAfter)
	}
	info := must(w.objects.CoreV1().ConfigMaps("kube-public").Get(t.Context(), "cluster-info", metav1.GetOptions{}))
	if _, kept := info.Data["jws-kubeconfig-abcdef"]; kept {
		t.Error("kubeadm join would fail on the old signature")
	}
}
