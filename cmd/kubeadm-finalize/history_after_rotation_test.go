package main

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const servingLink = testnode.CertDir + "/kubelet-server-current.pem"

func (l *life) chainIn(path string) pki.Bundle {
	chain, err := certutil.ParseCertsPEM(l.Read(path))
	l.require(err == nil, path+" holds certificates")
	return chain
}

// TestAServingCertificateFollowsItsCA holds the histories of a worker with serverTLSBootstrap.
func TestAServingCertificateFollowsItsCA(t *testing.T) {
	t.Parallel()
	approve := func(s *succession) { s.API.Change(func(b *testnode.Behaviour) { b.ApprovesServing = true }) }
	csrs := func(s *succession) int {
		_, count := s.API.Counts()
		return count
	}
	for name, play := range map[string]func(*succession){
		"it keeps the old one until the request is approved": func(s *succession) {
			s.reach(api.StageSwitch)
			s.want(exitOK, byTimer)
			s.require(csrs(s) == 0, "nothing is requested before every signer has the new CA")
			s.reach(api.StageReissue)
			s.want(exitOK, byTimer, "waiting for approval")
			s.require(s.want(exitOK, byTimer, "waiting for approval").untouched() && csrs(s) == 2, "there is one request for each certificate")
			s.require(s.reported().ServingIssuer == s.old.Cert.Subject.CommonName, "it counts as behind")
			s.want(exitNeedsAction, askStatus, "warning ServingCertificateUnusable")

			approve(s)
			s.require(s.want(exitOK, byTimer).restarted("kubelet") && csrs(s) == 2, "the same request is used")
			chain := s.chainIn(servingLink)
			s.require(chain[0].CheckSignatureFrom(s.successor.Cert) == nil && chain[0].VerifyHostname(testnode.Name) == nil, "it is from the new CA")
			s.require(pki.IssuerOf(chain, pki.Bundle{s.old.Cert}) != nil, "a client with the old CA can verify it")
			s.require(s.reported().ServingIssuer == s.successor.Cert.Subject.CommonName, "it is no longer behind")
			s.want(exitOK, askStatus)
		},
		"after the old CA is gone": func(s *succession) {
			s.reach(api.StageReissue)
			s.want(exitOK, byTimer)
			s.reach(api.StageFinish)
			s.want(exitOK, byTimer)
			approve(s)
			s.want(exitOK, byTimer)
			s.require(s.chainIn(servingLink)[0].CheckSignatureFrom(s.successor.Cert) == nil, "it is from the new CA")
		},
		"one from a separate signer is left alone": func(s *succession) {
			s.Write(servingLink+".1", testpki.NewCA(testpki.Spec{CommonName: "separate"}).Server().PEM())
			s.reach(api.StageReissue)
			s.want(exitOK, byTimer)
			s.require(csrs(s) == 1, "only the client certificate is requested")
		},
		"by hand": func(s *succession) {
			renew, before := command{Args: "certs renew kubelet-serving --timeout 20s"}, s.chainIn(servingLink)
			s.require(s.want(exitFailed, renew, "kubectl certificate approve").untouched(), "nothing changes without an approval")
			approve(s)
			s.require(s.want(exitOK, renew).restarted("kubelet") && csrs(s) == 1 && !before.Equal(s.chainIn(servingLink)), "it is renewed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := newSuccession(begin(t, origin{Rotation: true, Age: day}))
				s.Configure("serverTLSBootstrap: true")
				s.Write(servingLink+".1", s.old.Server(testnode.Name, "127.0.0.1").PEM())
				s.Symlink(servingLink+".1", servingLink)
				s.StartKubelet()
				s.Pass(time.Minute)
				play(s)
			})
		})
	}
}

// rotated makes the node's CA the successor of an earlier one that lasts that long. kubeadm has dropped the endorsement.
func (l *life) rotated(lasts time.Duration) (earlier pki.Bundle) {
	ca := testpki.NewCA(testpki.Spec{CommonName: "earlier", NotAfter: time.Now().Add(lasts)})
	pair, err := pki.Parse(ca.CertPEM(), ca.KeyPEM())
	l.require(err == nil, "the CA can be read")
	endorsement, err := pki.Endorse(pair, l.CA.Cert)
	l.require(err == nil, "it endorses the present CA")
	text, err := json.Marshal(api.Announcement{CAs: pki.Bundle{l.CA.Cert}, Endorsements: pki.Bundle{endorsement}, Since: time.Now()})
	l.require(err == nil, "the announcement can be encoded")
	l.API.Change(func(b *testnode.Behaviour) { b.Announcement = string(text) })
	l.API.Enrol(func(e *testnode.Enrolment) { e.Says = map[string]string{"trust": `{"cas": []}`} })
	return pair.Chain
}

// TestAControlPlaneKeepsWhatOlderPodsNeed holds the histories of a control-plane node after a rotation.
func TestAControlPlaneKeepsWhatOlderPodsNeed(t *testing.T) {
	t.Parallel()
	const served = testnode.PKIDir + "apiserver.crt"
	verifies := func(l *life, roots pki.Bundle) bool { return pki.IssuerOf(l.chainIn(served), roots) != nil }
	young := origin{Rotation: true, Age: day, ControlPlaneAge: day, Version: "1.34"}
	for name, tc := range map[string]struct {
		from origin
		play func(*life)
	}{
		"a plain run adds the endorsement, even if a peer is down": {young, func(l *life) {
			earlier, leaf := l.rotated(testpki.Year), l.chainIn(served)[0]
			l.want(exitNeedsAction, askStatus, "warning CrossSignedCAMissing")
			l.SwitchOffPeer()
			l.require(len(l.want(exitOK, command{Args: "run --unattended"}).acts) == 0, "nothing is restarted")
			l.require(verifies(l, earlier) && l.chainIn(served)[0].Equal(leaf), "older pods can verify the same certificate")
			l.require(l.want(exitOK, byTimer, "Nothing to do").untouched(), "once is enough")
			l.want(exitOK, askStatus)
		}},
		"a renewal adds it too": {origin{Rotation: true, Age: day, ControlPlaneAge: 80 * day}, func(l *life) {
			earlier, leaf := l.rotated(testpki.Year), l.chainIn(served)[0]
			l.want(exitOK, command{Args: "run --renew-control-plane"})
			l.require(verifies(l, earlier) && !l.chainIn(served)[0].Equal(leaf), "older pods can verify the new certificate")
		}},
		"from the node's own copy": {young, func(l *life) {
			earlier, bare := l.rotated(testpki.Year), l.Read(served)
			l.want(exitOK, byTimer, controlplane.AnnouncementFile)
			l.API.Change(func(b *testnode.Behaviour) { b.Announcement = "" })
			l.Write(served, bare)
			l.want(exitNeedsAction, askStatus, "has lost its list of CAs")
			l.run(command{Args: "run --offline"})
			l.require(verifies(l, earlier), "older pods can verify the certificate")
		}},
		"not under a kube-vip that would exit, even in a renewal": {origin{Rotation: true, Age: day, ControlPlaneAge: 80 * day}, func(l *life) {
			earlier := l.rotated(testpki.Year)
			l.Write("/etc/kubernetes/manifests/vip.yaml", []byte(`{metadata: {name: vip}, spec: {containers: [{name: vip, env: [{name: cp_detect, value: "true"}]}]}}`))
			l.want(exitOK, command{Args: "run --renew-control-plane"}, "apiserver.crt", "remove cp_detect")
			l.require(!verifies(l, earlier), "the API server sends one certificate")
		}},
		"older pods are named before the earlier CA expires": {young, func(l *life) {
			l.rotated(100 * day)
			pod := corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "older"},
				Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{
					ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}},
				}}}},
				Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{
					Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(time.Now().Add(-day))},
				}}}},
			}
			l.API.Change(func(b *testnode.Behaviour) { b.Pods = []corev1.Pod{pod} })
			l.want(exitOK, byTimer)
			l.want(exitOK, askStatus)
			l.Pass(20 * day)
			l.want(exitNeedsAction, askStatus, "warning OldPodsExpiring", "default/older")
			l.API.Change(func(b *testnode.Behaviour) { b.Pods = nil })
			l.want(exitOK, askStatus)
		}},
		"a pod that has mounted a replaced file is named": {young, func(l *life) {
			const uid = "0b0d5f4e-8a53-4a4b-9d5e-3f1f0c6a7b21"
			mounts := []string{"1 0 8:1 /var/lib/kubelet/pods/" + uid + "/containers/backup/1f /dev/termination-log rw\n", "2 0 8:1 /etc/kubernetes/admin.conf /config ro\n"}
			l.Write("/proc/9999/stat", l.Read("/proc/1/stat"))
			l.Write("/proc/9999/mountinfo", []byte(mounts[0]+mounts[1]))
			l.want(exitOK, askStatus)
			l.Write("/proc/9999/mountinfo", []byte(mounts[0]+strings.Replace(mounts[1], ".conf", ".conf//deleted", 1)))
			l.want(exitNeedsAction, askStatus, "warning MountOutdated", uid)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { tc.play(begin(t, tc.from)) })
		})
	}
}
