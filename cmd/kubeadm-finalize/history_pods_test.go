package main

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

func TestStaticPods(t *testing.T) {
	t.Parallel()
	const keeper = "address-keeper"
	renew := command{Args: "run --renew-control-plane"}
	order := func(r result) (names []string) {
		for _, act := range r.acts {
			names = append(names, act.Service)
		}
		return names
	}
	for name, play := range map[string]func(*life){
		"a pod that holds a renewed file is restarted last, and named": func(l *life) {
			l.want(exitOK, command{Args: renew.Args + " --dry-run"}, "Would restart the static pod "+keeper)
			r := l.want(exitOK, renew, "Restarting the static pod "+keeper)
			l.require(slices.Equal(order(r), []string{"kube-apiserver", "kube-scheduler", keeper}), "the pod that may hold the address comes last")
			l.require(l.want(exitOK, renew).untouched(), "a repeat restarts nothing")
		},
		"it comes before an API server with a shutdown delay, and runs beside it for ten seconds": func(l *life) {
			l.SetShutdownDelay(4 * time.Second)
			r := l.want(exitOK, renew)
			l.require(r.restarted("kube-scheduler", keeper, "kube-apiserver"), "the API server comes last")
			l.require(r.acts[2].At.Sub(r.acts[1].At) >= 7*time.Second, "the pod needs a second to start, and the delay gives it four of its ten")
		},
		"and is undone there too": func(l *life) {
			l.SetShutdownDelay(time.Minute)
			l.RejectNewCertificates(keeper)
			l.require(l.want(exitUnproven, renew, "the previous files were restored").after.PodsDown == 0, "all pods run")
		},
		"but not before one that serves nobody": func(l *life) {
			l.SetShutdownDelay(time.Minute)
			l.Pass(30 * day)
			l.API.Change(func(b *testnode.Behaviour) { b.EtcdStalls = true })
			restarted := slices.DeleteFunc(order(l.run(renew)), func(name string) bool { return name == "kubelet" })
			l.require(slices.Index(restarted, "kube-apiserver") == 0, "the outage ends first")
		},
		"a later run restarts it after a kill": func(l *life) {
			l.run(command{Args: renew.Args, Mishap: killed, At: "backups/"})
			l.want(exitNeedsAction, askStatus, "ProofOwed", keeper)
			l.require(l.want(exitOK, byTimer).restarted("kube-apiserver", "kube-scheduler", keeper), "all three are restarted")
		},
		"one that has been removed holds nothing up": func(l *life) {
			l.run(command{Args: renew.Args, Mishap: killed, At: "backups/"})
			l.RemoveStaticPod(keeper)
			l.require(l.want(exitOK, byTimer).after.Turn == "", "the turn is given back")
		},
		"a renewal that breaks it is undone": func(l *life) {
			l.RejectNewCertificates(keeper)
			before := l.Read(testnode.AdminConf)
			r := l.want(exitUnproven, renew, "the previous files were restored")
			l.require(slices.Equal(before, l.Read(testnode.AdminConf)) && r.after.PodsDown == 0, "the pod works with its previous file")
		},
		"so is one that breaks the scheduler": func(l *life) {
			l.RejectNewCertificates("kube-scheduler")
			l.require(l.want(exitUnproven, renew, "kube-scheduler does not work with the new files").after.PodsDown == 0, "all pods run")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := begin(t, dueControlPlane)
				l.AddStaticPod(keeper, testnode.AdminConf)
				l.Pass(time.Minute)
				play(l)
			})
		})
	}
}
