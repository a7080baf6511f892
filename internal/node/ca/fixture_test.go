package ca

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testplane"
)

const (
	handoverFile = "/root/handover.pem"
	manager      = "/etc/kubernetes/manifests/kube-controller-manager.yaml"
	kubeadmYAML  = "apiVersion: kubeadm.k8s.io/v1beta4\ncontrollerManager: {}\nkind: ClusterConfiguration\n"
)

// world is the files of two control-plane nodes, and a cluster with one worker whose servers act on those files at once.
type world struct {
	t       *testing.T
	cps     []*testnode.Node
	objects *fake.Clientset
	clock   time.Duration // how far it is ahead

	// What the worker trusts, and who has signed its certificate.
	workerCAs    pki.Bundle
	workerIssuer *x509.Certificate
	apiServices  string
	webhooks     string // like apiServices, the JSON of the list's items
	etcd         []staticpod.StackedMember

	// lag is how long an API server takes to reload ca.crt. It needs a synctest bubble.
	lag    time.Duration
	loaded [3]loadedCAs
	// stuck holds the cluster CAs that an API server or a ConfigMap keeps whatever the files say, by its name.
	stuck map[string]pki.Bundle
	// stranger signs CSRs in the controller manager's place.
	stranger *testpki.CA
	// returns is until when each worker's recovery token works. syncs counts the syncs of those tokens.
	returns map[string]time.Time
	syncs   int
	// staleRequests is what each API server has counted. workerTokens are the files that the worker reports.
	staleRequests int
	workerTokens  []string
	// down makes the cluster unreachable from a node, for as long as it returns true.
	down func(at int) bool
}

type loadedCAs struct {
	cas pki.Bundle
	// outdatedSince is when the file was first seen to differ, or zero.
	outdatedSince time.Time
}

// accepted returns the CAs by which a node's API server checks its clients at this moment.
func (w *world) accepted(at int) pki.Bundle {
	if cas, stuck := w.stuck[name(at)]; stuck {
		return cas
	}
	loaded, onDisk := &w.loaded[at], w.certs(at, "ca.crt")
	if loaded.outdatedSince.IsZero() {
		loaded.outdatedSince = time.Now()
	}
	if loaded.cas == nil || loaded.cas.Equal(onDisk) || time.Since(loaded.outdatedSince) >= w.lag {
		*loaded = loadedCAs{cas: onDisk}
	}
	return loaded.cas
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func name(at int) string { return fmt.Sprint("cp", at+1) }

// hangsUp is the kubelets' server. It answers nothing, so that the engine goes by the files. It runs outside every
// test, because a goroutine that waits for a connection would stop the clock of a synctest bubble.
var hangsUp string

func TestMain(m *testing.M) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			connection.Close()
		}
	}()
	hangsUp = "https://" + listener.Addr().String()
	debug.SetGCPercent(800) // the tests make much garbage, and keep little
	m.Run()
}

func newWorld(t *testing.T) *world { return newWorldOf(t, 2) }

func newWorldOf(t *testing.T, controlPlanes int) *world {
	return newWorldWith(t, controlPlanes, testpki.NewCA(testpki.Spec{}), testpki.NewCA(testpki.Spec{CommonName: pki.FrontProxyCA}), testpki.NewCA(testpki.Spec{CommonName: pki.EtcdCA}))
}

func newWorldWith(t *testing.T, controlPlanes int, ca, frontProxyCA, etcdCA *testpki.CA) *world {
	w := &world{t: t, workerCAs: pki.Bundle{ca.Cert}, workerIssuer: ca.Cert, stuck: map[string]pki.Bundle{}}
	worker := newNode("w1", nil)
	worker.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.11"}}
	objects, tokenKey := []runtime.Object{worker}, ca.Server()
	for at := range controlPlanes {
		cp := testnode.New(t.TempDir(), ca, hangsUp)
		cp.Write("/etc/hostname", []byte(name(at)))
		cp.Store(ca.Issue(testpki.Node(name(at), time.Now().Add(-time.Hour), time.Now().Add(testpki.Year))).PEM())
		cp.LayOutControlPlane()
		cp.Write(manager, fmt.Appendf(nil, "# ours\nspec: {containers: [{command: [manager, --cluster-signing-cert-file=%[1]sca.crt, --cluster-signing-key-file=%[1]sca.key, --service-account-private-key-file=%[1]ssa.key]}]}\n", testnode.PKIDir))
		const server = "/etc/kubernetes/manifests/kube-apiserver.yaml"
		cp.Write(server, bytes.Replace(cp.Read(server), []byte("]}]}"), fmt.Appendf(nil, ", --service-account-key-file=%[1]ssa.pub, --service-account-signing-key-file=%[1]ssa.key]}]}", testnode.PKIDir), 1))
		cp.Write(testnode.PKIDir+"sa.key", tokenKey.KeyPEM())
		cp.Write(testnode.PKIDir+"sa.pub", testplane.PublicKey(tokenKey))
		cp.Write("/root/.profile", nil)
		for base, ca := range map[string]*testpki.CA{"front-proxy-ca": frontProxyCA, "etcd/ca": etcdCA} {
			cp.Write(testnode.PKIDir+base+".crt", ca.CertPEM())
			cp.Write(testnode.PKIDir+base+".key", ca.KeyPEM())
		}
		for leaf := range leafCAs {
			cp.IssueLeaf(leaf, nil, -testpki.Day, testpki.Year)
		}
		w.cps = append(w.cps, cp)
		objects = append(objects, newNode(name(at), map[string]string{"node-role.kubernetes.io/control-plane": ""}), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name(at), Labels: map[string]string{"component": "kube-apiserver", "tier": "control-plane"}},
			Spec:       corev1.PodSpec{NodeName: name(at), Containers: []corev1.Container{{Command: []string{fmt.Sprint("--advertise-address=127.0.0.", at+1)}}}},
		})
	}
	configMap := func(namespace, name, key, value string) runtime.Object {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{key: value}}
	}
	w.objects = fake.NewSimpleClientset(append(objects,
		configMap("kube-public", "cluster-info", "kubeconfig", string(w.cps[0].Read(testnode.KubeletConf))),
		configMap("kube-system", "kubeadm-config", "ClusterConfiguration", kubeadmYAML),
		configMap("kube-system", kube.AuthenticationConfigMap, "client-ca-file", ""),
		configMap("default", kube.RootCAConfigMap, "ca.crt", ""),
	)...)
	return w
}

func newNode(name string, labels map[string]string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func (w *world) now() time.Time { return time.Now().Add(w.clock) }

func (w *world) options(at int) Options {
	return Options{
		Options: repair.Options{Surveyor: survey.Surveyor{Root: must(hostfs.New(w.cps[at].Dir)), Now: w.now}},
		Phase:   RealPhase,
		Connect: func(context.Context, *survey.Surveyor, *diagnosis.Facts) (Cluster, error) {
			if w.down != nil && w.down(at) {
				return nil, survey.ErrNoAPI
			}
			return w, nil
		},
		Recovery: w,
	}
}

func (w *world) ReturnDates(context.Context, *diagnosis.Facts) (map[string]time.Time, error) {
	return w.returns, nil
}

func (w *world) Sync(context.Context, *diagnosis.Facts) error {
	w.syncs++
	return nil
}

func serverAt(url string) int {
	return slices.Index([]string{"https://127.0.0.1:6443", "https://127.0.0.2:6443", "https://127.0.0.3:6443"}, url)
}

func (w *world) tokenKey(at int) *pki.Pair {
	return must(pki.WrapTokenKey(w.cps[at].Read(testnode.PKIDir + "sa.key")))
}

func (w *world) acceptsTokens(at int, key *pki.Pair) bool {
	content := w.cps[at].Read(testnode.PKIDir + "sa.pub")
	if stuck, found := w.stuck["sa.pub"]; found {
		return stuck.HasKeyOf(key.Leaf())
	}
	return slices.ContainsFunc(must(keyutil.ParsePublicKeysPEM(content)), func(public any) bool {
		return bytes.Equal(must(x509.MarshalPKIXPublicKey(public)), key.Leaf().RawSubjectPublicKeyInfo)
	})
}

func (w *world) ProbeToken(_ context.Context, url string, key *pki.Pair) (string, kube.Answer, error) {
	return pki.KeyID(w.tokenKey(serverAt(url)).Leaf()), answerOf(w.acceptsTokens(serverAt(url), key)), nil
}

func (w *world) StaleTokenRequests(context.Context, string) (int, error) { return w.staleRequests, nil }

func (w *world) EtcdURLs(context.Context) (map[string]string, error) {
	urls := map[string]string{}
	for at := range w.cps {
		urls[name(at)] = fmt.Sprintf("https://127.0.0.%d:6443", at+1)
	}
	return urls, nil
}

// Accepts goes by the files. Of the kubelets, only the worker's has an address.
func (w *world) Accepts(_ context.Context, s server, client *pki.Pair) (kube.Answer, error) {
	if s.kind == kubeletServer {
		return answerOf(w.verifies(client.Chain, w.workerCAs)), nil
	}
	file := map[serverKind]string{apiServer: "ca.crt", frontProxy: "front-proxy-ca.crt", etcdMember: "etcd/ca.crt"}[s.kind]
	cas, stuck := w.stuck[file]
	if !stuck {
		cas = w.certs(serverAt(s.url), file)
	}
	return answerOf(w.verifies(client.Chain, cas)), nil
}

func (w *world) certs(at int, file string) pki.Bundle {
	return must(certutil.ParseCertsPEM(w.cps[at].Read(testnode.PKIDir + file)))
}

// API first does what the controller manager and the API servers would have done meanwhile.
func (w *world) API() kubernetes.Interface {
	w.edit("default", kube.RootCAConfigMap, func(data map[string]string) { data["ca.crt"] = string(w.cps[0].Read(testnode.PKIDir + "ca.crt")) })
	w.edit("kube-system", kube.AuthenticationConfigMap, func(data map[string]string) {
		for name, key := range authenticationKeys {
			for at := range w.cps {
				for _, ca := range w.certs(at, name+".crt") {
					if !holdsAll(data[key], pki.Bundle{ca}) {
						data[key] += string(pki.EncodeChain(pki.Bundle{ca}))
					}
				}
			}
		}
	})
	for _, place := range [][3]string{{"default", kube.RootCAConfigMap, "ca.crt"}, {"kube-system", kube.AuthenticationConfigMap, "client-ca-file"}} {
		if cas, stuck := w.stuck[place[1]]; stuck {
			w.edit(place[0], place[1], func(data map[string]string) { data[place[2]] = string(pki.EncodeChain(cas)) })
		}
	}
	return w.objects
}

func (w *world) edit(namespace, name string, edit func(map[string]string)) {
	w.check(new(node).editConfigMap(w.t.Context(), w.objects, namespace, name, func(data map[string]string) error {
		edit(data)
		return nil
	}))
}

func (w *world) verifies(chain, roots pki.Bundle) bool {
	// As in a handshake, the whole chain must allow what the certificate is for.
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: pki.Pool(roots), Intermediates: pki.Pool(chain[1:]), CurrentTime: w.now(), KeyUsages: chain[0].ExtKeyUsage})
	return err == nil
}

func (w *world) Probe(_ context.Context, url string, roots pki.Bundle, client *pki.Pair) (kube.Answer, error) {
	switch at := serverAt(url); {
	case !w.verifies(w.certs(at, "apiserver.crt"), roots):
		return kube.Unknown, errors.New("unknown authority")
	case w.verifies(client.Chain, w.accepted(at)):
		return kube.Yes, nil
	}
	return kube.No, nil
}

func (w *world) TestCSR(context.Context, string) (pki.Bundle, error) {
	signer, err := w.signer(0)
	if w.stranger != nil {
		signer, err = pki.Parse(w.stranger.CertPEM(), w.stranger.KeyPEM())
	}
	if err != nil {
		return nil, err
	}
	return must(pki.CA{Pair: signer, Now: w.now()}.NewPair(pki.NodeSubject("cp1"))).Chain, nil
}

func (w *world) List(_ context.Context, path string, _ metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	items := map[string]string{"apiservices": w.apiServices, "mutatingwebhookconfigurations": w.webhooks}[filepath.Base(path)]
	list := &unstructured.UnstructuredList{}
	return list, list.UnmarshalJSON([]byte(`{"apiVersion": "v1", "kind": "ObjectList", "items": [` + items + `]}`))
}

func (w *world) ControlPlanes(ctx context.Context) ([]staticpod.Member, error) {
	return staticpod.Members(ctx, w.objects, name(0), w.etcd)
}

func (*world) Close() {}

// signer reads the files as a controller manager does.
func (w *world) signer(at int) (*pki.Pair, error) {
	cp := w.cps[at]
	pod := must(controlplane.Component{Name: "kube-controller-manager"}.ReadPod(must(hostfs.New(cp.Dir)), "/etc/kubernetes/manifests"))
	signer, err := pki.Parse(cp.Read(pod.Command.Flag(signingFlag)), cp.Read(testnode.PKIDir+"ca.key"))
	if err == nil && len(signer.Chain) != 1 {
		err = errors.New("it is given a bundle")
	}
	return signer, err
}

func (w *world) announced() *api.Announcement { return must(observe(w.t.Context(), w)).announced }

// workerFollows is the worker's timer, run until it has nothing to do.
func (w *world) workerFollows() {
	a := w.announced()
	if a == nil {
		return
	}
	if w.workerCAs = pki.Follow(w.workerCAs, a.CAs, a.Endorsements); a.Reissue && !pki.SameCA(w.workerIssuer, a.CAs[0]) {
		w.workerIssuer = must(w.signer(0)).Leaf()
	}
	if kept := w.workerCAs.Without(a.Retired...); kept.HasKeyOf(w.workerIssuer) && w.verifies(w.certs(0, "apiserver.crt"), kept) {
		w.workerCAs = kept
	}
	report := &api.TrustReport{CAs: api.Held(w.workerCAs), Issuer: pki.KeyHash(w.workerIssuer), Serial: a.Serial}
	if a.Stage == api.StageRetire {
		report.CAs = api.Held(a.ForClients())
	}
	if a.Tokens != nil && a.Reissue {
		report.Tokens = &api.TokenReport{Replaced: a.Tokens.Replaced, At: a.Tokens.Since, Files: w.workerTokens}
	}
	w.check(kube.ReportTrust(w.t.Context(), w.objects, "w1", report))
}

var leafCAs = map[string]string{
	"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
	"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
}

// wantWorking requires that every program could start from its files, and be accepted by each of its peers.
func (w *world) wantWorking() {
	w.t.Helper()
	want := func(holds bool, format string, args ...any) {
		w.t.Helper()
		if !holds {
			w.t.Fatalf(format, args...)
		}
	}
	for a, cp := range w.cps {
		signer, err := w.signer(a)
		want(err == nil, "the controller manager of %s cannot sign: %v", name(a), err)
		want(w.verifies(w.certs(a, "apiserver.crt"), w.workerCAs) && w.verifies(w.certs(a, "apiserver-kubelet-client.crt"), w.workerCAs), "the worker rejects %s", name(a))
		want(w.certs(a, "ca.crt").HasKeyOf(w.workerIssuer), "%s rejects the worker", name(a))
		for b := range w.cps {
			want(w.certs(b, "ca.crt").HasKeyOf(signer.Leaf()) && (w.lag == 0 || w.accepted(b).HasKeyOf(signer.Leaf())), "%s rejects what %s signs", name(b), name(a))
			want(w.acceptsTokens(b, w.tokenKey(a)), "%s rejects the tokens of %s", name(b), name(a))
			for leaf, ca := range leafCAs {
				_, err := tls.X509KeyPair(cp.Read(testnode.PKIDir+leaf+".crt"), cp.Read(testnode.PKIDir+leaf+".key"))
				want(err == nil && w.verifies(w.certs(a, leaf+".crt"), w.certs(b, ca+".crt")), "%s rejects %s of %s", name(b), leaf, name(a))
			}
			for _, file := range []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf", "kubelet.conf"} {
				kubeconfig := ondisk.ReadKubeconfig(must(hostfs.New(cp.Dir)), "/etc/kubernetes/"+file)
				want(w.verifies(kubeconfig.Credential.Pair.Chain, w.certs(b, "ca.crt")), "%s rejects %s of %s", name(b), file, name(a))
				want(w.verifies(w.certs(b, "apiserver.crt"), kubeconfig.EmbeddedCAs()), "%s of %s rejects %s", file, name(a), name(b))
			}
		}
	}
}

func (w *world) joiningCAs() pki.Bundle {
	info := must(w.objects.CoreV1().ConfigMaps("kube-public").Get(w.t.Context(), "cluster-info", metav1.GetOptions{}))
	return must(certutil.ParseCertsPEM(must(clientcmd.Load([]byte(info.Data["kubeconfig"]))).Clusters["kubernetes"].CertificateAuthorityData))
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// command is one of this package's, with its arguments.
type command func(context.Context, Options) (repair.Outcome, error)

func from(source Source, do func(context.Context, Options, Source) (repair.Outcome, error)) command {
	return func(ctx context.Context, options Options) (repair.Outcome, error) { return do(ctx, options, source) }
}

func firstStage(ctx context.Context, options Options, source Source) (repair.Outcome, error) {
	return Start(ctx, options, source, Request{})
}

func moving(direction Direction, confirmed bool) command {
	return func(ctx context.Context, options Options) (repair.Outcome, error) {
		return Move(ctx, options, Request{Direction: direction, Confirmed: confirmed})
	}
}

// try runs a command, and requires that a refusal changes no file.
func (w *world) try(at int, do command) error {
	w.t.Helper()
	before := w.cps[at].Snapshot("/")
	_, err := do(w.t.Context(), w.options(at))
	after := w.cps[at].Snapshot("/")
	// A command first publishes its present stage again, and the ledger and the copy of the announcement then learn of it.
	isLedger := func(path, _ string) bool {
		return "/"+path == ledger.Dir || "/"+path == ledger.Dir+"/ledger.json" ||
			strings.HasSuffix(path, controlplane.AnnouncementFile) || path == strings.Trim(testnode.PKIDir, "/")
	}
	maps.DeleteFunc(before, isLedger)
	maps.DeleteFunc(after, isLedger)
	if errors.Is(err, errUnconfirmed) { // it records what it has shown
		isRotation := func(path, _ string) bool {
			return strings.HasSuffix(path, controlplane.RotationFile)
		}
		maps.DeleteFunc(before, isRotation)
		maps.DeleteFunc(after, isRotation)
	}
	if err != nil && !errors.Is(err, repair.ErrUnproven) && !maps.Equal(before, after) {
		w.t.Fatalf("files have changed, although: %v", err)
	}
	return err
}

// everywhere runs a command on each control-plane node, and then lets the worker follow.
func (w *world) everywhere(do command) {
	w.t.Helper()
	for at := range w.cps {
		w.check(w.try(at, do))
		w.wantWorking()
	}
	w.workerFollows()
	w.wantWorking()
}

// carry copies the first node's file to the second.
func (w *world) carry() Source {
	content := w.cps[0].Read(handoverFile)
	w.cps[1].Write(handoverFile, content)
	return Source{From: handoverFile, Content: content}
}

func (w *world) start(names ...string) {
	w.t.Helper()
	w.check(w.try(0, from(Source{Out: handoverFile, Names: names}, firstStage)))
	for at := 1; at < len(w.cps); at++ {
		w.cps[at].Write(handoverFile, w.cps[0].Read(handoverFile))
		w.check(w.try(at, from(Source{From: handoverFile, Content: w.cps[0].Read(handoverFile)}, firstStage)))
	}
}

// killAfterOneWrite makes the first of the writes that the command would, and reports whether there was one.
func (w *world) killAfterOneWrite(at int, do command) bool {
	w.t.Helper()
	options := w.options(at)
	options.Policy.DryRun = true
	outcome, err := do(w.t.Context(), options)
	if err != nil || len(outcome.Edits) == 0 {
		return false
	}
	steps := change.Steps(outcome.Edits)
	edits := steps[:1]
	// Nothing reads a dated file until its link leads to it, and each try writes another.
	if len(steps) > 1 && steps[1].After.Kind == hostfs.Link && !outcome.Edits[0].Paired {
		edits = steps[:2]
	}
	w.check(change.Apply(options.Surveyor.Root, edits))
	return true
}

func (w *world) status(at int) api.CAStatus { return must(Status(w.t.Context(), w.options(at))) }
