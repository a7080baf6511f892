package ca

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const rotationFile = testnode.PKIDir + controlplane.RotationFile

func TestGoingBackNeedsNoCluster(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t).alone()
		old := w.certs(0, "ca.crt")
		// The cluster works only while the old CA signs.
		w.down = func(at int) bool { return !w.certs(at, "ca.crt")[0].Equal(old[0]) }
		w.everywhere(from(Source{}, firstStage))
		w.everywhere(next)
		wantError(t, w.try(0, next), "no API server answers")
		w.check(w.try(0, w.advised(w.status(0).Error.Remedy)))
		w.wantStage(0, api.StageTrust)

		// Now the damage shows only after two more stages.
		breaks := w.down
		w.down = nil
		w.everywhere(next)
		w.everywhere(next)
		w.down = breaks
		err := w.try(0, until(Back, api.StageNone, false))
		wantError(t, err, "without the cluster")
		_, err = w.attended(patient(w.advised(remedy.Of(err))))
		w.check(err)
		if w.workerFollows(); !w.certs(0, "ca.crt").Equal(old) || w.status(0).Next != "" {
			t.Errorf("%+v", w.status(0))
		}
		w.wantWorking()
	})
}

func TestNothingThatIsInUseIsDroppedWithoutTheCluster(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t).alone()
		w.everywhere(from(Source{Names: []string{pki.ClusterCA}}, firstStage))
		_, err := w.attended(patient(until(Forward, api.StageRetire, true)))
		w.check(err)
		w.down = func(int) bool { return true }
		for _, want := range []api.Stage{api.StageReissue, api.StageTrust, api.StageTrust} {
			wantError(t, w.try(0, until(Back, api.StageNone, true)), "no API server answers")
			if got := w.status(0).Stage; got != want {
				t.Fatalf("the node has gone back to %q, and not to %q", got, want)
			}
		}
		w.down = nil
		w.check(w.try(0, until(Back, api.StageTrust, true)))
		w.down = func(int) bool { return true }
		wantError(t, w.try(0, until(Back, api.StageNone, true)), "no API server answers")
		w.wantWorking()
	})
}

func TestStatusWorksAtEveryUnfinishedStage(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	w.everywhere(from(Source{Names: []string{pki.FrontProxyCA}}, firstStage))
	for stage := api.StageTrust; stage <= api.StageFinish; stage++ {
		w.killAfterOneWrite(0, until(Forward, stage, true))
		w.everywhere(w.advised(w.status(0).Next))
	}
	w.wantStage(0, api.StageNone)
}

func TestALostFileAddsNothingToTheAnnouncement(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	w.everywhere(from(Source{}, firstStage))
	before := w.announced().Retired
	w.cps[0].Remove(rotationFile)
	if w.upkeep(0); !slices.Equal(w.announced().Retired, before) {
		t.Errorf("the retired keys are %q", w.announced().Retired)
	}
}

func TestAStageThatFailsOnTwoNodesCanBeUndone(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.start()
		for at := range w.cps {
			w.killAfterOneWrite(at, next)
		}
		for at := range w.cps {
			n := must(open(t.Context(), w.options(at)))
			w.check(n.report(t.Context(), w, must(observe(t.Context(), w)), must(n.rotation())))
		}
		w.everywhere(back)
		w.wantStage(1, api.StagePrepare)
	})
}

// backup is a copy of a control-plane node's files, or of the cluster's objects.
type backup struct {
	dir     string
	objects []runtime.Object
}

var backedUp = []string{"/etc/kubernetes", "/var/lib/kubelet/pki"}

func (w *world) backUp(at int) backup {
	saved := backup{dir: w.t.TempDir()}
	for _, dir := range backedUp {
		w.check(os.CopyFS(saved.dir+dir, os.DirFS(w.cps[at].Dir+dir)))
	}
	for _, node := range must(w.objects.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})).Items {
		saved.objects = append(saved.objects, &node)
	}
	for _, configMap := range must(w.objects.CoreV1().ConfigMaps("").List(w.t.Context(), metav1.ListOptions{})).Items {
		saved.objects = append(saved.objects, &configMap)
	}
	return saved
}

func (w *world) restoreFiles(at int, saved backup) {
	for _, dir := range backedUp {
		w.check(os.RemoveAll(w.cps[at].Dir + dir))
		w.check(os.CopyFS(w.cps[at].Dir+dir, os.DirFS(saved.dir+dir)))
	}
}

func (w *world) restoreEtcd(saved backup) {
	for _, object := range saved.objects {
		switch object := object.(type) {
		case *corev1.Node:
			must(w.objects.CoreV1().Nodes().Update(w.t.Context(), object, metav1.UpdateOptions{}))
		case *corev1.ConfigMap:
			must(w.objects.CoreV1().ConfigMaps(object.Namespace).Update(w.t.Context(), object, metav1.UpdateOptions{}))
		}
	}
}

// operator follows the printed advice to the letter, and knows nothing else.
type operator struct {
	*world
	// newest is a backup of each node from before any restore, and handover is the operator's copy of the --out file.
	newest   []backup
	handover []byte
	log      []string
}

var (
	copyInAdvice  = regexp.MustCompile(`copy \S+ from (cp\d) to the same path on ([^,]+(?:, cp\d)*), then`)
	nodesInAdvice = regexp.MustCompile(`\bon (this node|each control-plane node|(?:(?:cp|w)\d(?:, )?)+)[:,]`)
)

// nodes returns the control-plane nodes that some words name, if the advice was printed on the node at.
func (o *operator) nodes(at int, words string) (named []int) {
	for i := range o.cps {
		if words == "each control-plane node" || words == "this node" && i == at || strings.Contains(words, name(i)) {
			named = append(named, i)
		}
	}
	return named
}

// do performs one line of advice.
func (o *operator) do(at int, line string) {
	where := "this node"
	if found := nodesInAdvice.FindStringSubmatch(line); found != nil {
		where = found[1]
	}
	switch copying := copyInAdvice.FindStringSubmatch(line); {
	case copying != nil:
		if source := o.nodes(at, copying[1])[0]; o.options(source).Surveyor.Root.Exists(rotationFile) {
			for _, to := range o.nodes(at, copying[2]) {
				o.cps[to].Write(rotationFile, o.cps[source].Read(rotationFile))
			}
		}
	case strings.Contains(line, "a backup that was made after the rotation"):
		o.restoreFiles(at, o.newest[at])
	case strings.HasSuffix(line, "kubeadm-finalize run") && strings.Contains(where, "w1"):
		o.workerFollows()
	}
	for _, on := range o.nodes(at, where) {
		var err error
		switch {
		case strings.HasSuffix(line, "kubeadm-finalize run"):
			_, err = finishPending(o.t.Context(), o.options(on))
			o.upkeep(on)
		case strings.Contains(line, "start --from"):
			_, err = from(Source{Content: o.handover}, firstStage)(o.t.Context(), o.options(on))
		case movesInAdvice.MatchString(line):
			if _, err = o.advised(line)(o.t.Context(), o.options(on)); errors.Is(err, errUnconfirmed) {
				_, err = o.advised(remedy.Of(err))(o.t.Context(), o.options(on))
			}
		}
		if err != nil {
			o.log = append(o.log, fmt.Sprintf("  %s: %v", name(on), err))
		}
	}
}

func (o *operator) state() string {
	state := string(must(json.Marshal(o.backUpObjects())))
	for _, cp := range o.cps {
		state += fmt.Sprint(cp.Snapshot(testnode.PKIDir))
	}
	return state
}

func (w *world) backUpObjects() []runtime.Object {
	return []runtime.Object{
		must(w.objects.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})),
		must(w.objects.CoreV1().ConfigMaps("").List(w.t.Context(), metav1.ListOptions{})),
	}
}

// followAdvice asks each node in turn, until none has a next step. A later line is an alternative, so it is followed only
// if the lines before it have changed nothing.
func (o *operator) followAdvice() {
	o.t.Helper()
	for round, content := 0, 0; content < len(o.cps); round++ {
		at := round % len(o.cps)
		if round%4 == 3 { // the worker's timer
			o.workerFollows()
		}
		status := o.status(at)
		if status.Error != nil {
			o.t.Fatal(status.Error)
		}
		if content++; status.Next == "" {
			continue
		}
		content, o.log = 0, append(o.log, fmt.Sprintf("%s at %s says: %q", name(at), status.Stage, status.Next))
		if round > 20*len(o.cps) {
			o.t.Fatalf("the advice does not end:\n%s", strings.Join(o.log[:min(len(o.log), 45)], "\n"))
		}
		before := o.state()
		for line := range strings.SplitSeq(status.Next, "\n") {
			if o.do(at, line); o.state() != before {
				break
			}
		}
	}
}

// wantSettled requires a working cluster with one CA, which is also what it tells joining nodes.
func (o *operator) wantSettled(manifest []byte) {
	o.t.Helper()
	defer func() {
		if o.t.Failed() {
			o.t.Log(strings.Join(o.log, "\n"))
		}
	}()
	o.workerFollows()
	o.wantWorking()
	for at, cp := range o.cps {
		cas := o.certs(at, "ca.crt")
		if len(cas) != 1 || !cas.Equal(o.joiningCAs()) || !cas.Equal(o.workerCAs) || !bytes.Equal(cp.Read(manager), manifest) || o.options(at).Surveyor.Root.Exists(rotationFile) {
			o.t.Errorf("%s, the worker and cluster-info do not have the same single CA, or the rotation has left something", name(at))
		}
	}
	if config := must(kube.ReadKubeadmConfig(o.t.Context(), o.objects)); string(config) != kubeadmYAML {
		o.t.Errorf("kubeadm-config is %s", config)
	}
}

// mishap is what goes wrong at some point of a rotation. earlier has the node's backups so far, oldest first.
type mishap func(o *operator, random *rand.Rand, at int, earlier []backup)

var mishaps = map[string]mishap{
	"etcd is restored": func(o *operator, random *rand.Rand, _ int, earlier []backup) {
		o.restoreEtcd(earlier[random.IntN(len(earlier))])
	},
	"a node's files are restored": func(o *operator, random *rand.Rand, at int, earlier []backup) {
		o.restoreFiles(at, earlier[random.IntN(len(earlier))])
	},
	"a node loses the rotation's file": func(o *operator, _ *rand.Rand, at int, _ []backup) {
		o.check(os.RemoveAll(o.cps[at].Dir + rotationFile))
	},
	"every node loses the rotation's file": func(o *operator, _ *rand.Rand, _ int, _ []backup) {
		for _, cp := range o.cps {
			o.check(os.RemoveAll(cp.Dir + rotationFile))
		}
	},
	"a node is replaced": func(o *operator, _ *rand.Rand, at int, _ []backup) {
		// It joins with the present CAs, and has nothing of ours.
		for _, file := range []string{rotationFile, testnode.PKIDir + controlplane.AnnouncementFile, handoverFile} {
			o.check(os.RemoveAll(o.cps[at].Dir + file))
		}
		o.patchNode(name(at), `{"metadata": {"annotations": null}}`)
	},
}

// TestAdviceEndsInAWorkingCluster takes a rotation some way, lets something go wrong, gives a few commands at random, and
// then does only what "ca status" says.
func TestAdviceEndsInAWorkingCluster(t *testing.T) {
	t.Parallel()
	kinds := slices.Sorted(maps.Keys(mishaps))
	seeds := sets.New(57, 68) // in these two, a restore meets a node that has gone back
	for seed := range histories(10) {
		seeds.Insert(seed)
	}
	for _, seed := range sets.List(seeds) {
		// In 30 histories, each kind of mishap meets each stage.
		kind, stage := kinds[seed%len(kinds)], api.Stage(1+seed%6)
		t.Run(fmt.Sprint(seed, " ", kind, " at ", stage), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 25))
				o := &operator{world: newWorldOf(t, 1+random.IntN(2))}
				at, manifest := random.IntN(len(o.cps)), o.cps[0].Read(manager)
				earlier := []backup{o.backUp(at)}
				o.start([][]string{{pki.ClusterCA}, {pki.ClusterCA, pki.EtcdCA, pki.TokenKey}}[random.IntN(2)]...)
				o.handover = o.cps[0].Read(handoverFile)
				for reached := api.StagePrepare; reached < stage; reached++ {
					earlier = append(earlier, o.backUp(at))
					time.Sleep(2 * time.Minute)
					o.everywhere(until(Forward, reached+1, true))
				}
				if len(o.cps) > 1 && stage < api.StageRetire && random.IntN(2) == 0 {
					o.check(o.try(random.IntN(2), until(Forward, stage+1, true)))
				}
				for on := range o.cps {
					o.newest = append(o.newest, o.backUp(on))
				}
				mishaps[kind](o, random, at, earlier)
				for range random.IntN(3) {
					on, which := random.IntN(len(o.cps)), random.IntN(4)
					wrong := []command{next, back, from(Source{Content: o.handover}, firstStage), from(Source{Out: "/root/other.pem", Lifetime: 30 * testpki.Year}, Extend)}[which]
					if which == 3 && len(o.cps) > 1 {
						continue // it may succeed, and the operator of this test carries only one file
					}
					_, err := wrong(t.Context(), o.options(on))
					o.log = append(o.log, fmt.Sprintf("command %d on %s: %v", which, name(on), err))
				}
				o.followAdvice()
				o.wantSettled(manifest)
			})
		})
	}
}

// histories returns how many histories to play. HISTORIES asks for more than the usual number.
func histories(usual int) int {
	count, _ := strconv.Atoi(os.Getenv("HISTORIES"))
	return cmp.Or(count, usual)
}

func TestTheTimerRepairsARestoredEtcdAndNotARestoredNode(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	before := w.backUp(0)
	w.rotateWhole()
	after, current := w.backUp(0), w.certs(0, "ca.crt")

	w.restoreFiles(0, before)
	w.upkeep(0)
	if wantText(t, w.status(0).Next, "a backup that was made after the rotation"); !w.joiningCAs().Equal(current) {
		t.Error("the retired CA is offered again")
	}
	wantError(t, w.try(0, from(Source{Lifetime: 30 * testpki.Year}, Extend)), "does not have the new one")
	wantError(t, w.try(0, from(Source{}, firstStage)), "does not have the new one")

	w.restoreFiles(0, after)
	w.restoreEtcd(before)
	wantText(t, w.status(0).Next, "kubeadm-finalize run")
	w.upkeep(0)
	trusted := must(kube.ReadConfigMap(t.Context(), w.API(), "kube-system", kube.AuthenticationConfigMap))
	if !w.joiningCAs().Equal(current) || len(w.announced().Endorsements) != 1 || strings.Count(trusted["client-ca-file"]+trusted["requestheader-client-ca-file"], "BEGIN") != 2 {
		t.Error("the cluster's objects are not repaired")
	}
}
