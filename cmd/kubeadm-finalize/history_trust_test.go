package main

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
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
	s := &succession{life: l, old: l.CA}
	s.succeed()
	return s
}

// succeed makes a new CA, which the old one endorses.
func (s *succession) succeed() {
	l := s.life
	old, err := pki.Parse(s.old.CertPEM(), s.old.KeyPEM())
	l.require(err == nil, "the CA can be read")
	successor, err := pki.Successor(old, time.Now(), time.Now().Add(50*testpki.Year))
	l.require(err == nil, "it has a successor")
	endorsement, err := pki.Endorse(old, successor.Leaf())
	l.require(err == nil, "it endorses that")
	s.successor, s.endorsement = &testpki.CA{Pair: testpki.Pair{Cert: successor.Leaf(), Key: successor.Key()}}, endorsement
}

func (s *succession) announce(announcement api.Announcement) {
	text, err := json.Marshal(announcement)
	s.require(err == nil, "it can be encoded")
	s.API.Change(func(b *testnode.Behaviour) { b.Announcement, b.ClientCAs = string(text), announcement.CAs })
}

func (s *succession) reach(stage api.Stage) {
	s.announce(s.serve(stage))
}

// serve puts the API server at a stage, and returns that stage's announcement.
func (s *succession) serve(stage api.Stage) api.Announcement {
	announcement := api.Announcement{CAs: pki.Bundle{s.old.Cert, s.successor.Cert}, Endorsements: pki.Bundle{s.endorsement}, Reissue: true, Stage: stage}
	if stage >= api.StageSwitch {
		serving := s.successor.Server().TLS()
		serving.Certificate = append(serving.Certificate, s.endorsement.Raw)
		s.API.Change(func(b *testnode.Behaviour) { b.Serving, b.Signer = &serving, s.successor })
		announcement.CAs, announcement.Reissue = pki.Bundle{s.successor.Cert, s.old.Cert}, stage > api.StageSwitch
	}
	if stage == api.StageFinish {
		announcement.CAs, announcement.Retired = announcement.CAs[:1], []string{pki.KeyHash(s.old.Cert)}
	}
	return announcement
}

// abandon announces that the rotation has gone back, with the signature of signer.
func (s *succession) abandon(signer *testpki.CA) {
	s.replaced = "" // going back to the old CA is a change of its own, and no undo
	s.announce(api.Announcement{CAs: pki.Bundle{s.old.Cert}, Abandoned: s.disown(signer, s.successor)})
}

func (s *succession) disown(signer, other *testpki.CA) []api.Abandonment {
	pair, err := pki.Parse(signer.CertPEM(), signer.KeyPEM())
	s.require(err == nil, "the CA can be read")
	key := pki.KeyHash(other.Cert)
	signature, err := pki.Abandons(key).Sign(pair)
	s.require(err == nil, "it signs")
	return []api.Abandonment{{KeyHash: key, Signature: signature}}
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
	t.Parallel()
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
		"its kubelet refuses the old CA's clients a stage early, and takes them back": {rotating, func(s *succession) {
			s.reach(api.StageReissue)
			s.want(exitOK, byTimer)
			s.reach(api.StageRetire)
			s.want(exitOK, byTimer)
			s.require(bytes.Equal(s.Read(testnode.PKIDir+"ca.crt"), s.successor.CertPEM()) && !s.reported().Holds(s.old.Cert), "ca.crt has only the new CA")
			s.require(s.want(exitOK, byTimer).untouched(), "that is the end of it")
			s.reach(api.StageReissue)
			s.want(exitOK, byTimer)
			s.require(s.reported().Holds(s.old.Cert), "the old CA is back")
		}},
		"an adopted CA that is no longer announced is dropped, and any other is reported": {rotating, func(s *succession) {
			s.reach(api.StageTrust)
			s.want(exitOK, byTimer)
			s.replaced = ""
			s.announce(api.Announcement{CAs: pki.Bundle{s.old.Cert}})
			s.require(s.want(exitOK, byTimer).restarted("kubelet") && s.trusts(s.old), "it drops the CA")
			s.Write(testnode.PKIDir+"ca.crt", append(s.old.CertPEM(), testpki.NewCA(testpki.Spec{CommonName: "ops"}).CertPEM()...))
			s.want(exitOK, byTimer)
			s.require(slices.Equal(s.reported().OtherCAs, []string{"ops"}), "it keeps and reports a CA that somebody else has added")
		}},
		"after a leak it drops the old CA at the switch, and takes nothing more from it": {rotating, func(s *succession) {
			s.reach(api.StageTrust)
			s.want(exitOK, byTimer)
			leak := s.serve(api.StageSwitch)
			leak.AfterLeak, leak.Reissue, leak.Retired, leak.Abandoned = true, true, []string{pki.KeyHash(s.old.Cert)}, s.disown(s.successor, s.old)
			s.announce(leak)
			s.require(s.want(exitOK, command{Args: byTimer.Args, LaterChanges: 1}).renewed() && s.trusts(s.successor), "one run does it")
			s.want(exitOK, askStatus)

			thief := &succession{life: s.life, old: s.old}
			thief.succeed()
			leak.CAs, leak.Endorsements = pki.Bundle{thief.successor.Cert, s.old.Cert, s.successor.Cert}, pki.Bundle{thief.endorsement}
			leak.Retired, leak.Abandoned = nil, s.disown(s.old, s.successor)
			s.announce(leak)
			s.want(exitOK, byTimer, "CANotEndorsed")
			var record ondisk.CAKeys
			s.require(json.Unmarshal(s.Read(testnode.PKIDir+ondisk.CAKeysFile), &record) == nil, "the record can be read")
			s.require(s.trusts(s.successor) && slices.Equal(record.Abandoned, []string{pki.KeyHash(s.old.Cert)}), "the old key counts for nothing")
		}},
		"a key that waited for the old CA is never sent to the new one": {dueWorker, func(s *succession) {
			waitingKey := func() []byte {
				s.run(byTimer)
				root, _ := hostfs.New(s.Dir)
				pending, err := ledger.Ledger{Root: root}.PendingKey(ledger.Renewal)
				s.require(err == nil && pending.Key != nil, "a key waits for its certificate")
				return pending.Key
			}
			s.API.Change(func(b *testnode.Behaviour) { b.Verdict = testnode.Pend })
			early := waitingKey()
			s.reach(api.StageTrust)
			s.require(slices.Equal(waitingKey(), early), "it is kept while the old CA signs")
			s.reach(api.StageReissue)
			s.require(!slices.Equal(waitingKey(), early), "the new CA gets another key")
		}},
		"its kubelet is restarted once for a new sa.key": {rotating, func(s *succession) {
			key, err := pki.WrapTokenKey(s.old.KeyPEM())
			s.require(err == nil, "the key can be read")
			token, err := pki.Resign("e30.eyJhIjoxfQ.c2ln", key)
			s.require(err == nil, "it signs")
			const ofPod, ofPlugin = "/var/lib/kubelet/pods/1/volumes/kubernetes.io~projected/access/token", "/etc/cni/net.d/calico-kubeconfig"
			s.Write(ofPod, []byte(token))
			s.Write(ofPlugin, []byte("token: "+token))
			change := api.Announcement{CAs: pki.Bundle{s.old.Cert}, Stage: api.StageSwitch, Tokens: &api.TokenChange{Replaced: pki.KeyID(key.Leaf()), Since: time.Now()}}
			s.announce(change)
			s.require(!s.want(exitOK, byTimer).restarted("kubelet"), "it waits for the next stage")
			change.Stage, change.Reissue = api.StageReissue, true
			s.announce(change)
			s.require(s.want(exitOK, byTimer, "replaced sa.key").restarted("kubelet") && s.reported().Tokens == nil, "it reports nothing while a pod has an old token")
			s.Remove(ofPod)
			s.require(!s.want(exitOK, byTimer).restarted("kubelet") && slices.Equal(s.reported().Tokens.Files, []string{ofPlugin}), "it reports the copy")
			change.Tokens.Since = time.Now().Add(day)
			s.announce(change)
			s.require(!s.want(exitOK, byTimer).restarted("kubelet"), "a date in the future causes no restart")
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

			s.Write(testnode.PKIDir+ondisk.CAKeysFile, []byte("{"))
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
