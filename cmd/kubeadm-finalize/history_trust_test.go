package main

import (
	"crypto/x509"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// succession plays the control plane's part in a change of the CA.
type succession struct {
	*life
	old, successor *testpki.CA
	endorsement    *x509.Certificate
}

func newSuccession(l *life) *succession {
	l.Configure("authentication: {x509: {clientCAFile: " + testnode.PKIDir + "ca.crt}}")
	old, err := pki.Parse(l.CA.CertPEM(), l.CA.KeyPEM())
	l.require(err == nil, "the CA can be read")
	successor, err := pki.Successor(old, time.Now(), time.Now().Add(50*testpki.Year))
	l.require(err == nil, "it has a successor")
	endorsement, err := pki.Endorse(old, successor.Leaf())
	l.require(err == nil, "it endorses that")
	return &succession{l, l.CA, &testpki.CA{Pair: testpki.Pair{Cert: successor.Leaf(), Key: successor.Key()}}, endorsement}
}

func (s *succession) announce(announcement api.Announcement) {
	text, err := json.Marshal(announcement)
	s.require(err == nil, "it can be encoded")
	s.API.Change(func(b *testnode.Behaviour) { b.Announcement, b.ClientCAs = string(text), announcement.CAs })
}

func (s *succession) reach(stage api.Stage) {
	announcement := api.Announcement{CAs: pki.Bundle{s.old.Cert, s.successor.Cert}, Endorsements: pki.Bundle{s.endorsement}, Reissue: true}
	if stage >= api.StageSwitch {
		serving := s.successor.Server().TLS()
		serving.Certificate = append(serving.Certificate, s.endorsement.Raw)
		s.API.Change(func(b *testnode.Behaviour) { b.Serving, b.Signer = &serving, s.successor })
		announcement.CAs, announcement.Reissue = pki.Bundle{s.successor.Cert, s.old.Cert}, stage > api.StageSwitch
	}
	if stage == api.StageFinish {
		announcement.CAs, announcement.Retired = announcement.CAs[:1], []string{pki.KeyHash(s.old.Cert)}
	}
	s.announce(announcement)
}

// abandon announces that the rotation has gone back, with the signature of signer.
func (s *succession) abandon(signer *testpki.CA) {
	s.replaced = "" // going back to the old CA is a change of its own, and no undo
	pair, err := pki.Parse(signer.CertPEM(), signer.KeyPEM())
	s.require(err == nil, "the CA can be read")
	key := pki.KeyHash(s.successor.Cert)
	signature, err := pki.Abandons(key).Sign(pair)
	s.require(err == nil, "it signs")
	s.announce(api.Announcement{CAs: pki.Bundle{s.old.Cert}, Abandoned: []api.Abandonment{{KeyHash: key, Signature: signature}}})
}

// trusts reports whether both kubelet.conf and ca.crt hold just these.
func (s *succession) trusts(cas ...*testpki.CA) bool {
	var want pki.Bundle
	for _, ca := range cas {
		want = append(want, ca.Cert)
	}
	root, _ := hostfs.New(s.Dir)
	kubeconfig := ondisk.ReadKubeconfig(root, testnode.KubeletConf)
	forClients, _ := certutil.ParseCertsPEM(s.Read(testnode.PKIDir + "ca.crt"))
	return want.Equal(kubeconfig.EmbeddedCAs()) && want.Equal(forClients)
}

func (s *succession) reported() *api.TrustReport {
	return api.TrustReportIn(map[string]string{api.TrustAnnotation: s.says(api.TrustAnnotation)})
}

// TestAWorkerFollowsItsCA holds the histories of a worker whose cluster changes its CA.
func TestAWorkerFollowsItsCA(t *testing.T) {
	wholeRotation := func(s *succession) {
		s.require(s.want(exitOK, byTimer).untouched() && s.reported() == nil, "nothing is reported before a change")
		s.reach(api.StageTrust)
		s.want(exitNeedsAction, askStatus, "warning CAChangePending")
		s.want(exitOK, command{Args: "run --dry-run"}, "Would write")
		s.require(s.want(exitOK, byTimer).restarted("kubelet") && s.trusts(s.old, s.successor) && s.reported().Holds(s.successor.Cert), "it trusts both")
		s.reach(api.StageSwitch)
		s.require(s.want(exitOK, byTimer, "Nothing to do").untouched(), "the switch needs nothing of it")
		s.reach(api.StageReissue)
		s.require(s.want(exitOK, byTimer, "being replaced").renewed() && s.reported().Issuer == pki.KeyHash(s.successor.Cert), "it has a new certificate")
		s.reach(api.StageFinish)
		s.require(s.want(exitOK, byTimer).restarted("kubelet") && s.trusts(s.successor) && !s.reported().Holds(s.old.Cert), "it drops the old CA")
		s.want(exitOK, askStatus)
	}
	rotating := origin{Rotation: true, Age: day}
	for name, tc := range map[string]struct {
		from origin
		play func(*succession)
	}{
		"through a rotation":           {rotating, wholeRotation},
		"with an embedded certificate": {origin{Embedded: true, Age: day}, wholeRotation},
		"it reports nothing that the kubelet has not loaded": {rotating, func(s *succession) {
			s.reach(api.StageTrust)
			s.run(command{Args: byTimer.Args, Mishap: killed, At: "Wrote"})
			s.want(exitOK, command{Args: "run phase preflight"})
			s.require(s.reported() == nil, "there is no report")
			s.require(s.want(exitOK, byTimer).restarted("kubelet") && s.reported().Holds(s.successor.Cert), "the next run finishes")
		}},
		"a CA with no endorsement is ignored": {rotating, func(s *succession) {
			stranger := testpki.NewCA(testpki.Spec{CommonName: "stranger"})
			s.announce(api.Announcement{
				CAs: pki.Bundle{stranger.Cert, s.old.Cert}, Endorsements: pki.Bundle{stranger.Cert, s.endorsement},
				Retired: []string{pki.KeyHash(s.old.Cert)}, Reissue: true,
			})
			s.require(s.want(exitOK, byTimer, "CANotEndorsed").untouched() && s.trusts(s.old), "nothing changes")

			serving := stranger.Server().TLS()
			s.API.Change(func(b *testnode.Behaviour) { b.Serving = &serving })
			s.require(s.want(exitFailed, byHand, "cannot be trusted").untouched(), "nor does it for a server with that CA")
		}},
		"a CA that is still needed is not dropped": {rotating, func(s *succession) {
			s.reach(api.StageTrust)
			s.want(exitOK, byTimer)
			early := api.Announcement{CAs: pki.Bundle{s.successor.Cert, s.old.Cert}, Retired: []string{pki.KeyHash(s.old.Cert)}}
			s.announce(early)
			s.require(s.want(exitOK, byTimer).untouched(), "its own certificate needs it")

			early.Reissue = true
			s.announce(early)
			s.require(s.want(exitOK, byTimer, "Keeping the current certificate").untouched(), "another from the old CA is no gain")
			s.API.Change(func(b *testnode.Behaviour) { b.Signer = s.successor })
			s.require(s.want(exitOK, byTimer).renewed(), "it is reissued")
			s.require(s.want(exitOK, byTimer).untouched() && s.trusts(s.old, s.successor), "the API server's needs it")
		}},
		"an abandoned key is never adopted again": {rotating, func(s *succession) {
			s.reach(api.StageTrust)
			s.want(exitOK, byTimer)
			s.abandon(s.old)
			s.require(s.want(exitOK, byTimer, "abandoned").restarted("kubelet") && s.trusts(s.old), "it drops the key")
			s.want(exitOK, askStatus)

			s.reach(api.StageTrust)
			s.require(s.want(exitOK, byTimer, "CANotEndorsed").untouched() && s.trusts(s.old), "the endorsement no longer counts")
			s.reach(api.StageFinish)
			serving := s.successor.Server().TLS()
			s.API.Change(func(b *testnode.Behaviour) { b.Serving = &serving })
			s.require(s.want(exitFailed, byHand, "cannot be trusted").untouched(), "nor does it from a server that is not verified")
		}},
		"one that never had the abandoned key records it too": {rotating, func(s *succession) {
			s.abandon(s.old)
			s.want(exitNeedsAction, askStatus, "has not yet recorded")
			s.require(!s.want(exitOK, byTimer, "abandoned").restarted("kubelet") && s.reported() != nil, "it records the key without a restart")
			s.reach(api.StageTrust)
			s.require(s.want(exitOK, byTimer).untouched(), "it does not adopt the key")

			s.Write(testnode.PKIDir+ondisk.AbandonedCAsFile, []byte("{"))
			s.require(s.want(exitOK, byTimer).untouched(), "nor does it with a damaged record")
			s.want(exitUnproven, askStatus, "NotChecked", "abandoned-cas.json, the list of CA keys that must never be trusted, is damaged")
		}},
		"an abandonment that no trusted CA has signed is ignored": {rotating, func(s *succession) {
			s.abandon(testpki.NewCA(testpki.Spec{}))
			s.require(s.want(exitOK, byTimer).untouched(), "nothing is recorded")
			s.reach(api.StageTrust)
			s.want(exitOK, byTimer)
			s.require(s.trusts(s.old, s.successor), "it follows the rotation")
		}},
		"a damaged announcement is no pass": {rotating, func(s *succession) {
			s.API.Change(func(b *testnode.Behaviour) { b.Announcement = `{"cas": "\u001b[2J"}` })
			s.require(!strings.Contains(s.want(exitUnproven, askStatus, "NotChecked", "is damaged").output, "\x1b"), "it stays text")
		}},
		"one that was off until the endorsement expired returns with its token": {rotating, func(s *succession) {
			s.offer("first1")
			s.API.Enrol(func(e *testnode.Enrolment) { e.Tokens["first1"] = time.Now().Add(30 * testpki.Year) })
			s.want(exitOK, byTimer)
			s.offFor(21 * testpki.Year)
			s.reach(api.StageFinish)
			s.want(exitNeedsAction, askStatus, "error CAChangePending")
			s.want(exitUnproven, byHook, "from the recovery token")
			s.StartKubelet()
			s.Pass(time.Minute)
			s.want(exitOK, byTimer)
			s.require(s.trusts(s.successor) && s.State().Works, "it is back")
		}},
		"it takes an extension after its copy has expired": {rotating, func(s *succession) {
			s.offFor(21 * testpki.Year)
			extended := s.old.Redate(s.old.Cert.NotBefore, time.Now().Add(testpki.Year))
			serving := extended.Server().TLS()
			s.API.Change(func(b *testnode.Behaviour) { b.Serving = &serving })
			s.want(exitFailed, byHand, "ca status")
			s.announce(api.Announcement{CAs: pki.Bundle{extended.Cert}})
			s.want(exitOK, command{Args: "run --token " + testnode.Token})
			s.require(s.trusts(extended), "it has the new certificate")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { tc.play(newSuccession(begin(t, tc.from))) })
		})
	}
}
