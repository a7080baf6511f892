package ca

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestAnExtensionThatIsKilledAfterEachWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	keys, first := w.keys(), from(Source{Out: handoverFile, Lifetime: 30 * testpki.Year}, Extend)
	w.cps[0].Write("/root/.kube/config", w.cps[0].Read(testnode.AdminConf)) // this copy follows admin.conf
	w.cps[0].Write("/home/ops/.kube/config", w.cps[0].Read(testnode.AdminConf))
	wantError(t, w.try(0, from(Source{Out: handoverFile, Lifetime: testpki.Year}, Extend)), "longer --lifetime")
	for w.killAfterOneWrite(0, first) {
		w.wantWorking()
	}
	w.check(w.try(0, first))
	if status := w.status(0); !strings.HasPrefix(status.Next, "on cp2, with") || !slices.Equal(status.OldCopies, []string{"/home/ops/.kube/config"}) {
		t.Errorf("%+v", status)
	}
	if !w.announced().Since.IsZero() {
		t.Error("pods count as up to date while a controller manager has the old certificate")
	}
	wantError(t, w.try(1, first), `"cp1" has already extended ca`, "--from")
	w.check(w.try(1, from(w.carry(), Extend)))
	if got := w.status(1).Next; !strings.Contains(got, "on w1:  kubeadm-finalize run") {
		t.Error(got)
	}
	w.workerFollows()

	for _, file := range []string{"ca.crt", "etcd/ca.crt", "front-proxy-ca.crt"} {
		if cas := w.certs(0, file); time.Until(cas[0].NotAfter) < 29*testpki.Year || !cas.Equal(w.certs(1, file)) {
			t.Errorf("%s is not extended on both nodes", file)
		}
	}
	if cas := w.certs(0, "ca.crt"); !cas.Equal(w.workerCAs) || !cas.Equal(w.joiningCAs()) || w.announced().Since.IsZero() || !slices.EqualFunc(keys, w.keys(), slices.Equal) {
		t.Error("the cluster has not followed, or a key has changed")
	}
	if got := w.status(1).Next; got != "" {
		t.Error(got)
	}
}

func TestAnExtensionAfterTheExpiry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.clock = time.Until(w.certs(1, "etcd/ca.crt")[0].NotAfter) + testpki.Day
	if got := w.status(0).Next; got != api.ExtendCA {
		t.Error(got)
	}
	wantError(t, w.try(0, from(Source{Out: handoverFile}, firstStage)), "has expired", "ca extend")
	w.check(w.try(0, from(Source{Out: handoverFile}, Extend)))
	second := from(w.carry(), Extend)
	for range 5 {
		w.killAfterOneWrite(1, second)
	}
	w.check(w.try(1, second))
	w.workerFollows()
	w.wantWorking()
}
