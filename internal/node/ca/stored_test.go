package ca

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// released holds what e97c7d6 stored. The tests run under synctest, whose clock starts at the date of those files.
const released = "testdata/e97c7d6"

func sample(path string) []byte { return must(os.ReadFile(filepath.Join(released, path))) }

func trustReportIn(content []byte) *api.TrustReport {
	return api.TrustReportIn(map[string]string{"kubeadm-finalize.github.io/trust": string(content)})
}

// newReleasedWorld has the old CAs of the samples.
func newReleasedWorld(t *testing.T) *world {
	var stored rotation
	if err := json.Unmarshal(sample("prepare/rotation.json"), &stored); err != nil {
		t.Fatal(err)
	}
	old := func(name string) *testpki.CA {
		ca := stored.of(name).Old
		return must(testpki.LoadCA(pki.EncodeChain(ca.Certificate), []byte(ca.Key)))
	}
	return newWorldWith(t, 2, old(pki.ClusterCA), old(pki.FrontProxyCA), old(pki.EtcdCA))
}

// wantWhole requires that a value, encoded again, has exactly the fields of the JSON from which it was read.
func wantWhole[T any](t *testing.T, path string, stored []byte, read T) {
	t.Helper()
	var want, got any
	if json.Unmarshal(stored, &want) != nil || json.Unmarshal(must(json.Marshal(read)), &got) != nil {
		t.Fatalf("%s is not JSON", path)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s is not read whole:\n%s", path, diff)
	}
}

func TestEveryStoredSampleOpensWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	n := must(open(t.Context(), w.options(0)))
	paths := must(filepath.Glob(released + "/*/*.json"))
	if len(paths) != 26 {
		t.Fatalf("there are %d samples", len(paths))
	}
	for _, path := range paths {
		switch content := must(os.ReadFile(path)); filepath.Base(path) {
		case "rotation.json":
			w.cps[0].Write("/etc/kubernetes/pki/kubeadm-finalize-rotation.json", content)
			wantWhole(t, path, content, must(n.rotation()))
			w.cps[0].Write("/etc/kubernetes/pki/kubeadm-finalize-rotation.json", append([]byte("\ufeff"), content...))
			wantWhole(t, path, content, must(n.rotation()))
		case "announcement.json":
			wantWhole(t, path, content, must(api.AnnouncementIn(map[string]string{"kubeadm-finalize-ca": string(content)})))
		default:
			wantWhole(t, path, content, trustReportIn(content))
		}
	}
	for path, k := range map[string]kind{"rotation.pem": rotating, "extension.pem": extension} {
		wantWhole(t, path, pki.Blocks(sample(path))[0].Bytes, must(decodeHandover(sample(path), k)))
	}
}

// resume puts both control-plane nodes and the cluster's objects where a directory of samples has them.
func (w *world) resume(dir string) {
	w.edit("kube-public", "cluster-info", func(data map[string]string) {
		data[api.AnnouncementKey] = string(sample(dir + "/announcement.json"))
	})
	for at, cp := range w.cps {
		cp.Write(handoverFile, sample("rotation.pem"))
		cp.Write(testnode.PKIDir+controlplane.RotationFile, sample(dir+"/rotation.json"))
		w.check(kube.ReportTrust(w.t.Context(), w.objects, name(at), trustReportIn(sample(dir+"/cp1-trust.json"))))
		// The samples hold no leaves, so the other files of the stage are made here.
		n := must(open(w.t.Context(), w.options(at)))
		r := must(n.rotation())
		if !r.Done {
			r.Stage = r.From
			cp.Write(testnode.PKIDir+controlplane.RotationFile, must(json.Marshal(r)))
		}
		must(n.enter(w.t.Context(), move{from: r, to: r}))
		cp.Write(testnode.PKIDir+controlplane.RotationFile, sample(dir+"/rotation.json"))
	}
	w.workerFollows()
}

func TestARotationThatAnEarlierReleaseBeganEndsEitherWay(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"prepare", "trust", "switch-unfinished", "retire", "back-to-reissue"} {
		for way, do := range map[string]command{"on": next, "back": back} {
			t.Run(dir+" "+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newReleasedWorld(t)
					manifest, keys, want := w.cps[0].Read(manager), w.keys(), w.certs(0, "ca.crt")
					if way == "on" {
						want = must(decodeHandover(sample("rotation.pem"), rotating)).CAs[0].Certificate
					}
					w.resume(dir)
					for range 6 {
						w.everywhere(do)
					}
					if w.wantNoTrace(manifest, keys); !w.certs(0, "ca.crt").Equal(want) {
						t.Error("the cluster has the wrong CA")
					}
				})
			})
		}
	}
}

func TestTheHandoverFilesOfAnEarlierReleaseAreTaken(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newReleasedWorld(t)
		extended := w.certs(0, "ca.crt")
		for _, cp := range w.cps {
			cp.Write(testnode.PKIDir+"ca.crt", cp.CA.Redate(extended[0].NotBefore, time.Now().Add(2*testpki.Year)).CertPEM())
		}
		w.everywhere(from(Source{Content: sample("extension.pem")}, Extend))
		if !w.certs(0, "ca.crt").Equal(extended) {
			t.Error("the CA is not extended")
		}

		w.everywhere(from(Source{Content: sample("rotation.pem")}, firstStage))
		for range 5 {
			w.everywhere(next)
		}
		if !w.workerCAs.Equal(must(decodeHandover(sample("rotation.pem"), rotating)).CAs[0].Certificate) {
			t.Error("the worker does not have the new CA")
		}
	})
}
