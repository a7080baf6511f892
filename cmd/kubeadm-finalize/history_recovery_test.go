package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

const recoveryFile = testnode.CertDir + "/kubeadm-finalize-recovery.json"

var byHook = command{Args: "run --before-start"}

func (l *life) offer(id string) {
	l.API.Enrol(func(e *testnode.Enrolment) { e.Tokens[id], e.Says["offered"] = time.Now().Add(5*lifetime), id })
}

func (l *life) says(key string) (value string) {
	l.API.Enrol(func(e *testnode.Enrolment) { value = e.Says[key] })
	return value
}

func (l *life) stores(text string) bool {
	content, _ := os.ReadFile(l.Path(recoveryFile)) // it may be gone
	return strings.Contains(string(content), text)
}

func (l *life) offFor(duration time.Duration) {
	l.StopKubelet()
	l.Pass(duration)
}

// TestRecovery holds the histories of a worker that has taken the token "first1".
func TestRecovery(t *testing.T) {
	t.Parallel()
	rotationOff := origin{Age: day}
	comesBack := func(l *life) {
		l.offFor(2 * lifetime)
		l.require(!l.want(exitNeedsAction, askStatus, "token first1").said("NoCertificateSource"), "it has a source")
		l.require(!l.want(exitUnproven, byHook, "from the recovery token first1").said("error"), "a good repair is no error")
		l.StartKubelet()
		l.Pass(time.Minute)
		_, csrs := l.API.Counts()
		l.API.Enrol(func(e *testnode.Enrolment) {
			l.require(csrs == 1 && slices.Equal(e.Events, []string{"CredentialRecovered"}), "it has made one CSR and one Event")
		})
		l.require(l.State().Works, "it is back")
	}
	for name, tc := range map[string]struct {
		from origin
		play func(*life)
	}{
		"the hook brings it back":   {healthyWorker, comesBack},
		"the same without rotation": {rotationOff, comesBack},
		"so does the timer": {healthyWorker, func(l *life) {
			l.Pass(2 * lifetime)
			l.want(exitOK, byTimer, "from the recovery token first1", "Proven")
		}},
		"its own identity comes first": {rotationOff, func(l *life) {
			l.Pass(75 * day)
			l.require(!l.want(exitOK, byTimer, "own identity").said("from the recovery token"), "the token is not used")
		}},
		"a remembered address leads around a proxy that is down": {healthyWorker, func(l *life) {
			l.require(!l.stores("127.0.0.9"), "an address that has not worked is not remembered")
			l.Write(recoveryFile, []byte(strings.Replace(string(l.Read(recoveryFile)), "{", `{"servers": ["https://127.0.0.9:6443", "https://127.0.0.1:6443"],`, 1)))
			l.offFor(2 * lifetime)
			l.stageEndpoint(true)
			l.require(l.want(exitUnproven, byHook, "this run uses https://127.0.0.1:6443").renewed(), "it has a certificate")
			l.require(strings.Contains(string(l.Read(testnode.KubeletConf)), ":16443"), "kubelet.conf keeps its address")
		}},
		"a revoked token": {healthyWorker, func(l *life) {
			l.API.Enrol(func(e *testnode.Enrolment) { clear(e.Tokens) })
			l.want(exitOK, askStatus, "info RecoveryTokenUnusable")
			l.want(exitOK, byTimer)
			l.require(l.stores("first1"), "a refusal alone removes nothing, since a server that has just started refuses every token")
			l.offFor(2 * lifetime)
			l.want(exitFailed, byHook, "revoked", "kubeadm token create")
			l.want(exitOK, command{Args: "run --token " + testnode.Token})
		}},
		"an expired token": {healthyWorker, func(l *life) {
			l.offFor(6 * lifetime)
			l.want(exitNeedsAction, askStatus, "warning RecoveryTokenUnusable: the recovery token first1 expired", "kubeadm token create")
		}},
		"another node's token is not sent": {healthyWorker, func(l *life) {
			l.Write(recoveryFile, []byte(strings.Replace(string(l.Read(recoveryFile)), `"w1"`, `"w2"`, 1)))
			l.offFor(2 * lifetime)
			l.want(exitFailed, byHand, `belongs to node "w2"`)
		}},
		"a damaged file is a lost token": {healthyWorker, func(l *life) {
			l.Write(recoveryFile, l.Read(recoveryFile)[:60])
			l.want(exitOK, askStatus, "is damaged")
			l.want(exitOK, byTimer, "asking for a new one")
			l.require(l.want(exitOK, byTimer, "Nothing to do").untouched() && l.says("held") == "none" && !l.stores("first1"), "it is not fetched again")
		}},
		"a successor": {healthyWorker, func(l *life) {
			l.offer("second")
			l.want(exitOK, command{Args: "run --dry-run"}, "Would write")
			l.want(exitOK, command{Args: "run --skip-phases recovery-token"})
			l.want(exitOK, byHook)
			l.require(l.stores("first1") && l.says("held") == "first1", "none of those takes it")
			l.want(exitOK, command{Args: "run phase recovery-token"})
			l.require(l.stores("second") && l.says("held") == "second", "it is taken")
			l.want(exitFailed, command{Args: "rollback"}, "no backup")
		}},
		"a successor that does not work is not taken": {healthyWorker, func(l *life) {
			l.offer("second")
			l.API.Enrol(func(e *testnode.Enrolment) { e.Tokens["second"] = time.Now().Add(-day) })
			l.want(exitFailed, byTimer, "cannot use the recovery token")
			l.want(exitFailed, byHand, "cannot use the recovery token", "cluster recovery sync")
			l.require(l.stores("first1") && l.says("held") == "first1", "the old one stays")
		}},
		"a token that cannot be stored fails the timer, but not the repair": {rotationOff, func(l *life) {
			l.Pass(75 * day)
			l.Remove(recoveryFile)
			l.Write(recoveryFile+"/in-the-way", nil)
			l.require(l.want(exitUnproven, byTimer, recoveryFile).renewed(), "the certificate is renewed")
			l.want(exitFailed, byTimer, recoveryFile)
		}},
		"a run that is cut off after the write is finished": {healthyWorker, func(l *life) {
			l.offer("second")
			l.want(exitOK, command{Args: "run", Mishap: killed, At: "Wrote"})
			l.API.Enrol(func(e *testnode.Enrolment) { e.RefusesPatches = true })
			l.want(exitOK, byTimer, "cannot record on the Node")
			l.require(l.stores("second") && l.says("held") == "first1", "the file comes first")
			l.API.Enrol(func(e *testnode.Enrolment) { e.RefusesPatches = false })
			l.want(exitOK, byTimer)
			l.require(l.says("held") == "second", "the Node follows")
		}},
		"it is taken beside a repair, and is in no backup": {rotationOff, func(l *life) {
			l.Pass(75 * day)
			l.offer("second")
			l.require(l.want(exitOK, byTimer).renewed() && l.stores("second"), "both are done")
			l.require(!strings.Contains(string(l.Read(ledger.Backup{ID: 1}.Path())), "recovery"), "the backup has only the kubeconfig")
		}},
		"after disable the file goes": {healthyWorker, func(l *life) {
			l.API.Enrol(func(e *testnode.Enrolment) { clear(e.Says) })
			l.want(exitOK, byTimer, "Nothing to do")
			l.API.Enrol(func(e *testnode.Enrolment) { clear(e.Tokens) })
			l.want(exitOK, byTimer, "Removed")
			l.require(!l.want(exitOK, askStatus).said("ecovery"), "nothing is left")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := begin(t, tc.from)
				l.offer("first1")
				l.require(l.want(exitOK, byTimer, "kubeadm-finalize install").untouched(), "taking a token restarts nothing")
				l.require(l.says("held") == "first1" && l.says("until") == "", "without the units it does not claim to return by itself")
				l.want(exitOK, byTimer, "Nothing to do")
				tc.play(l)
				l.require(!strings.Contains(l.History(), testnode.RecoverySecret), "the token is in no output")
			})
		})
	}
}

func TestTheStandingTokenFile(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		l := begin(t, dueWorker)
		l.want(exitFailed, command{Args: "run --token-file /etc/missing"}, "/etc/missing")
		l.require(l.want(exitOK, command{Args: "run --unattended --token-file /etc/missing"}).renewed(), "a missing file stops no unattended repair")

		l.Write(standingTokenFile, []byte("cut off"))
		l.want(exitOK, byTimer, "WARNING: continuing without a token: "+standingTokenFile)
		l.Write(standingTokenFile, []byte("\ufeff# for the weekend\r\n"+testnode.Token+"\r\n"))
		l.offFor(2 * lifetime)
		l.require(l.want(exitUnproven, byHook, "from the given token").renewed(), "the hook reads it")
	})
}
