package ca

import (
	"bytes"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

var next, back = moving(Forward, true), moving(Back, true)

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error()+remedy.Of(err), text) {
			t.Fatalf("want an error with %q, got %v", text, err)
		}
	}
}

// wantNoTrace requires the files of a cluster that has never rotated, but for the CA itself.
func (w *world) wantNoTrace(manifest []byte, keys [][]byte) {
	w.t.Helper()
	for at, cp := range w.cps {
		root := w.options(at).Surveyor.Root
		if root.Exists(handoverFile) || root.Exists(testnode.PKIDir+controlplane.RotationFile) || !bytes.Equal(cp.Read(manager), manifest) ||
			bytes.Contains(cp.Read(testnode.PKIDir+"ca.key"), []byte("CERTIFICATE")) {
			w.t.Errorf("%s has kept something of the rotation", name(at))
		}
		for _, backup := range must(ledger.Ledger{Root: root}.Backups()) {
			for _, edit := range backup.Edits {
				stored := string(edit.Before.Data) + string(edit.After.Data)
				if slices.ContainsFunc(keys, func(key []byte) bool { return strings.Contains(stored, string(bytes.Split(key, []byte("\n"))[1])) }) {
					w.t.Errorf("a backup has a CA's key, for %s", edit.Path)
				}
			}
		}
		if status := w.status(at); status.Next != "" {
			w.t.Errorf("there is more to do: %+v", status)
		}
	}
	w.edit("kube-system", "kubeadm-config", func(data map[string]string) {
		if data["ClusterConfiguration"] != kubeadmYAML {
			w.t.Errorf("kubeadm-config is %s", data)
		}
	})
	if cas := w.certs(0, "ca.crt"); len(cas) != 1 || !cas.Equal(w.workerCAs) || !cas.Equal(w.joiningCAs()) || !cas.Equal(w.certs(1, "ca.crt")) {
		w.t.Error("not everyone trusts the one CA")
	}
}

func (w *world) keys() (keys [][]byte) {
	for _, base := range []string{"ca", "etcd/ca", "front-proxy-ca"} {
		keys = append(keys, w.cps[0].Read(testnode.PKIDir+base+".key"))
	}
	return keys
}

func TestARotationThatIsKilledAfterEachWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	manifest, oldKeys, old := w.cps[0].Read(manager), w.keys(), w.certs(0, "ca.crt")
	haltingly := func(at int, do command) {
		for kills := 0; w.killAfterOneWrite(at, do); kills++ {
			if w.wantWorking(); kills > 60 {
				t.Fatal("it makes no progress")
			}
		}
		w.check(w.try(at, do))
		w.workerFollows()
		w.wantWorking()
	}
	haltingly(0, from(Source{Out: handoverFile}, firstStage))
	haltingly(1, from(w.carry(), firstStage))
	for stage := api.StageTrust; stage <= api.StageFinish; stage++ {
		haltingly(0, next)
		haltingly(1, next)
	}
	w.wantNoTrace(manifest, append(w.keys(), oldKeys...))
	for i, key := range w.keys() {
		if bytes.Equal(key, oldKeys[i]) {
			t.Errorf("key %d is the old one", i)
		}
	}

	// A worker that has slept through two rotations finds its way.
	w.start(pki.ClusterCA)
	for range 5 {
		w.everywhere(next)
	}
	if a := w.announced(); !pki.Follow(old, a.CAs, a.Endorsements).Without(a.Retired...).Equal(w.certs(0, "ca.crt")) {
		t.Error("the announcement does not lead from the first CA to the third")
	}
}

// TestNoOrderOfCommandsBreaksTheCluster gives both nodes random commands, kills some, and then goes all the way on or back.
// In half of the histories the API servers reload their CAs late, and the timer runs between the commands.
func TestNoOrderOfCommandsBreaksTheCluster(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		synctest.Test(t, func(t *testing.T) { playRandomCommands(t, seed) })
	}
}

func playRandomCommands(t *testing.T, seed uint64) {
	random, w := rand.New(rand.NewPCG(seed, 14)), newWorldOf(t, []int{2, 3, 3, 2}[seed])
	w.lag = time.Duration(seed/2) * 3 * time.Second
	manifest, keys := w.cps[0].Read(manager), w.keys()
	w.start()
	w.everywhere(next)
	stage := func(at int) api.Stage { return w.status(at).Stage }
	for range 25 {
		at, do := random.IntN(len(w.cps)), []command{next, next, back}[random.IntN(3)]
		switch stage(at) {
		case api.StageRetire:
			do = back
		case api.StageTrust: // going back from here would abandon the key
			do = next
		}
		if random.IntN(4) == 0 {
			for range random.IntN(8) + 1 {
				w.killAfterOneWrite(at, do)
			}
			// The real command says this while it has the turn, which a kill does not give back.
			n := must(open(t.Context(), w.options(at)))
			w.check(n.report(t.Context(), w, must(observe(t.Context(), w)), must(n.rotation())))
		} else if err := w.try(at, do); errors.Is(err, repair.ErrUnproven) {
			t.Fatal(err)
		}
		if random.IntN(2) == 0 {
			w.workerFollows()
		} else if w.lag > 0 {
			w.check(w.try(at, finishPending))
		}
		w.wantWorking()
	}
	onward := []command{next, back}[seed%2]
	rotates := func(at int) bool { return must(must(open(t.Context(), w.options(at))).rotation()) != nil }
	for tries := 0; slices.ContainsFunc([]int{0, 1, 2}[:len(w.cps)], rotates); tries++ {
		at, do := tries%len(w.cps), onward
		if status := w.status(at); status.Unfinished {
			do = until(Forward, status.Stage, false)
		}
		if err := w.try(at, do); tries > 15*len(w.cps) {
			t.Fatalf("seed %d is stuck on %s: %v", seed, name(at), err)
		}
		w.workerFollows()
		w.wantWorking()
	}
	w.wantNoTrace(manifest, keys)
}

// runPod adds a pod that has read kube-root-ca.crt at that time.
func (w *world) runPod(name string, started time.Time) {
	must(w.objects.CoreV1().Pods("default").Create(w.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: kube.RootCAConfigMap}}}},
		}}}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}}}}},
	}, metav1.CreateOptions{}))
}

// TestTheSecondNodeIsToldWhenToConfirm goes on to stage 5, back to stage 2, and on to the end.
func TestTheSecondNodeIsToldWhenToConfirm(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.runPod("old", time.Now().Add(-time.Hour))
	w.start()
	var confirmed []api.Stage
	for _, direction := range slices.Concat(slices.Repeat([]Direction{Forward}, 4), slices.Repeat([]Direction{Back}, 3), slices.Repeat([]Direction{Forward}, 4)) {
		to := w.status(1).Stage + api.Stage(direction)
		w.check(w.try(0, moving(direction, true)))
		told, toldHere := w.status(0).Next, w.status(1).Next
		// A node does not know which way another has gone, so after a change of direction it may name that one.
		if strings.HasPrefix(toldHere, "on cp2") && told != toldHere {
			t.Errorf("before %q, cp1 says %q and cp2 says %q", to, told, toldHere)
		}
		if strings.HasSuffix(told, " --confirm") {
			confirmed = append(confirmed, to)
			wantError(t, w.try(1, moving(direction, false)), "needs your confirmation")
		}
		w.check(w.try(1, moving(direction, strings.HasSuffix(told, " --confirm"))))
		w.workerFollows()
	}
	if want := []api.Stage{api.StageRetire, api.StageTrust, api.StageRetire, api.StageFinish}; !slices.Equal(confirmed, want) {
		t.Errorf("--confirm was named for %v, want %v", confirmed, want)
	}
}

func TestGates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wantError(t, w.try(0, next), "no rotation is in progress")
	w.check(w.try(0, from(Source{Out: handoverFile}, firstStage)))
	wantError(t, w.try(0, next), "cp2 has not started")
	wantError(t, w.try(1, from(Source{Out: handoverFile}, firstStage)), "cp1 has started a different rotation")
	wantError(t, w.try(1, from(Source{Out: handoverFile, Lifetime: 30 * testpki.Year}, Extend)), `"cp1" is in the middle of a rotation`)
	if got := w.status(1).Next; got != "on cp2:  kubeadm-finalize ca rotate start --from FILE" {
		t.Error(got)
	}
	w.check(w.try(1, from(w.carry(), firstStage)))
	w.edit("kube-system", "kubeadm-config", func(data map[string]string) {
		if !strings.Contains(data["ClusterConfiguration"], "value: "+testnode.PKIDir+"ca.key") {
			t.Error("kubeadm-config lacks the flag")
		}
	})

	w.check(w.try(0, next))
	_, err := repair.Rollback(t.Context(), w.options(0).Options, repair.NewestBackup)
	wantError(t, err, "ca rotate back")
	wantError(t, w.try(0, next), `cp2 is at the stage "prepare"`)
	wantError(t, w.try(1, back), `cp1 is at the stage "trust"`)
	w.check(w.try(1, next))
	wantError(t, w.try(0, next), "w1 has not reported")
	if status := w.status(0); !strings.Contains(status.Next, "on w1:  kubeadm-finalize run") || len(status.Waiting) != 1 || len(status.CAs) != 6 {
		t.Errorf("%+v", status)
	}
	w.workerFollows()
	w.apiServices = `{"metadata": {"name": "v1.metrics"}, "status": {"conditions": [{"type": "Available", "status": "False"}]}}`
	wantError(t, w.try(0, moving(Forward, false)), "v1.metrics", "--confirm")
	w.apiServices = ""
	w.everywhere(moving(Forward, false))

	w.check(w.try(0, next))
	w.check(w.try(1, next))
	wantError(t, w.try(0, next), `w1 has a certificate from "kubernetes"`)
	off := must(w.objects.CoreV1().Nodes().Get(t.Context(), "w1", metav1.GetOptions{}))
	off.Status.Conditions[0].Status = corev1.ConditionUnknown
	must(w.objects.CoreV1().Nodes().Update(t.Context(), off, metav1.UpdateOptions{}))
	wantError(t, w.try(0, moving(Forward, false)), "no usable recovery token: w1", "every user", "client of etcd")
	w.workerFollows()
	w.everywhere(next)

	w.runPod("old", time.Now().Add(-time.Hour))
	w.runPod("young", time.Now().Add(time.Second))
	wantError(t, w.try(0, moving(Forward, false)), ": default/old")
	if pods := w.status(0).OldPods; !slices.Equal(pods, []string{"default/old"}) {
		t.Error(pods)
	}

	// The last node is removed instead of finishing.
	w.check(w.try(0, next))
	w.check(w.objects.CoreV1().Nodes().Delete(t.Context(), "cp2", metav1.DeleteOptions{}))
	w.check(w.try(0, next))
	if w.workerFollows(); len(w.workerCAs) != 1 || !w.workerCAs.Equal(w.joiningCAs()) {
		t.Error("the worker still trusts the old CA")
	}
}

// TestAFailedRequestIsMadeAgain fails each write to the cluster in turn, and then repeats the command.
func TestAFailedRequestIsMadeAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	manifest, keys := w.cps[0].Read(manager), w.keys()
	w.start()
	allowed := -1
	w.objects.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if action.GetVerb() == "patch" || action.GetVerb() == "update" && action.GetNamespace() == "kube-public" {
			if allowed--; allowed == -1 {
				return true, nil, errors.New("etcdserver: request timed out")
			}
		}
		return false, nil, nil
	})
	for range 5 {
		for at := range w.cps {
			for writes := 1; ; writes++ {
				allowed = writes
				err := w.try(at, next)
				if allowed = -1; err == nil {
					break
				}
				wantError(t, err, "timed out")
				w.wantWorking()
			}
		}
		w.workerFollows()
	}
	w.wantNoTrace(manifest, keys)
}

func TestAKillWhileClearingAwayIsNotUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	key := w.cps[0].Read(testnode.PKIDir + "ca.key")
	w.start(pki.ClusterCA)
	for w.killAfterOneWrite(0, back) {
		w.wantWorking()
	}
	w.cps[0].Write(testnode.PKIDir+"ca.key", key) // the first write after the proof
	if w.killAfterOneWrite(0, back) {
		t.Error("the next run puts the certificate back into ca.key")
	}
}

func TestAnOldCAThatExpiresInMidRotation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.certs(0, "ca.crt")
	w.check(w.try(0, from(Source{Out: handoverFile, Lifetime: 30 * testpki.Year}, firstStage)))
	w.check(w.try(1, from(w.carry(), firstStage)))
	w.clock = time.Until(old[0].NotAfter) + testpki.Day
	wantError(t, w.try(0, back), "no way back")
	w.check(w.try(0, next))
	w.check(w.try(1, next))
	w.workerFollows()
	w.workerIssuer = w.certs(0, "ca.crt")[0] // as by its recovery token
	w.wantWorking()
	for range 3 {
		w.everywhere(next)
	}
}

// newWorldWithExpiringFrontProxyCA returns a world whose front-proxy CA expires in one day.
func newWorldWithExpiringFrontProxyCA(t *testing.T) *world {
	w := newWorld(t)
	short := w.cps[0].LoadCA("front-proxy-ca").Redate(time.Now().Add(-testpki.Year), time.Now().Add(testpki.Day))
	for _, cp := range w.cps {
		cp.Write(testnode.PKIDir+"front-proxy-ca.crt", short.CertPEM())
	}
	return w
}

func TestAnExpiredFrontProxyCASkipsNoStage(t *testing.T) {
	t.Parallel()
	w := newWorldWithExpiringFrontProxyCA(t)
	w.start()
	w.clock = 2 * testpki.Day
	if w.check(w.try(0, next)); w.status(0).Stage != api.StageTrust {
		t.Error("a cluster that works has gone past a gate")
	}
}

func TestAnAbandonedRotationCanBeCanceledAfterTheFrontProxyCAHasExpired(t *testing.T) {
	t.Parallel()
	w := newWorldWithExpiringFrontProxyCA(t)
	w.start()
	w.check(w.try(0, next))
	w.workerFollows()
	w.check(w.try(0, back))
	w.clock = 2 * testpki.Day
	wantError(t, w.try(0, next), "it was reversed")
	for at := range w.cps {
		if w.check(w.try(at, back)); w.status(at).Stage != api.StageNone {
			t.Errorf("the rotation is still in progress on %s", name(at))
		}
	}
}

func TestBadHandovers(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t), newWorld(t)
	other.check(other.try(0, from(Source{Out: "/root/extension.pem", Lifetime: 30 * testpki.Year}, Extend)))
	other.check(other.try(1, from(Source{Content: other.cps[0].Read("/root/extension.pem")}, Extend)))
	other.start()
	wantError(t, w.try(1, from(Source{Out: testnode.PKIDir + "ca.key"}, firstStage)), "ca.key already exists, and", nameAnotherFile)
	w.check(w.try(0, from(Source{Out: handoverFile}, firstStage)))
	good := w.cps[0].Read(handoverFile)
	for want, content := range map[string][]byte{
		"standard input is truncated": good[:len(good)-40],
		"was not written by":          w.cps[0].Read(testnode.PKIDir + "ca.crt"),
		`was written by "ca extend"`:  other.cps[0].Read("/root/extension.pem"),
		"is from another cluster":     other.cps[0].Read(handoverFile),
	} {
		wantError(t, w.try(1, from(Source{Content: content}, firstStage)), want, "copy the file")
	}

	// No changed byte gives another CA or key, and no error quotes one.
	random, block := rand.New(rand.NewPCG(1, 14)), pki.Blocks(good)[0]
	sound, n := must(decodeHandover(good, rotating)), must(open(t.Context(), w.options(1)))
	for range 200 {
		content := slices.Clone(block.Bytes)
		content[random.IntN(len(content))] ^= 1 << random.IntN(7)
		h, _, err := n.read([]byte("-----BEGIN "+block.Type+"-----"+base64.StdEncoding.EncodeToString(content)+"-----END "+block.Type+"-----"), rotating)
		same := slices.EqualFunc(h.CAs, sound.CAs, func(a, b newCA) bool {
			return a.Name == b.Name && a.cert().Equal(b.cert()) && bytes.Equal(a.Signature, b.Signature)
		})
		if err == nil && !same || err != nil && len(err.Error()) > 200 {
			t.Fatalf("got %v for %s", err, content)
		}
	}

	asSaved := append([]byte("# from cp1\r\n\r\n"), bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n  "))...)
	w.check(w.try(1, from(Source{Content: asSaved}, firstStage)))
}

func TestCAsThatAreNotOurs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	cp := w.cps[0]
	rotate := func(names ...string) error {
		return w.try(0, from(Source{Out: handoverFile, Names: names}, firstStage))
	}
	wantError(t, rotate("kubelet"), `a CA named "kubelet"`)
	wantError(t, w.try(0, from(Source{Out: handoverFile, Names: []string{pki.TokenKey}}, Extend)), `a CA named "sa"`)

	intermediate := cp.CA.Intermediate(testpki.Spec{CommonName: "front-proxy-ca"})
	cp.Write(testnode.PKIDir+"front-proxy-ca.crt", intermediate.CertPEM())
	cp.Write(testnode.PKIDir+"front-proxy-ca.key", intermediate.KeyPEM())
	wantError(t, rotate(pki.FrontProxyCA), "is an intermediate")
	cp.Remove(testnode.PKIDir + "etcd/server.crt")
	wantError(t, rotate(pki.EtcdCA), "etcd is external")

	cp.Write(manager, bytes.Replace(cp.Read(manager), []byte("ca.crt"), []byte("signer.crt"), 1))
	wantError(t, rotate(), "as kubeadm does")
	cp.Write(testnode.PKIDir+"ca.crt", append(cp.CA.CertPEM(), testpki.NewCA(testpki.Spec{}).CertPEM()...))
	wantError(t, rotate(), "more than one certificate")
	cp.Remove(testnode.PKIDir + "ca.key")
	wantError(t, rotate(), "it is an external CA")
}
