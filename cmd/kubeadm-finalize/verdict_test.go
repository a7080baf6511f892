package main

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

// TestVerdicts has those that need a running kubelet. The scripts in testdata have the rest.
func TestVerdicts(t *testing.T) {
	const caFile, servingKey = testnode.PKIDir + "ca.crt", testnode.CertDir + "/kubelet.key"
	expiredAndStopped := func(l *life) {
		l.StopKubelet()
		l.Store(l.Mint(-2*lifetime, lifetime).PEM())
	}
	for name, tc := range map[string]struct {
		from origin
		play func(*life)
	}{
		"healthy means seen working": {healthyWorker, func(l *life) {
			l.want(exitOK, askStatus, "Status:      healthy")
			l.want(exitOK, command{Args: "status -o json"}, `"healthy": true`)
			l.want(exitOK, command{Args: "status -o nagios"}, "KUBELET CERTIFICATE OK - ")
			l.want(exitOK, command{Args: "status -o node-problem-detector"}, "the kubelet's certificate is valid until")
			l.want(exitOK, command{Args: "status -o prometheus"}, `kubeadm_finalize_healthy{node="w1"} 1`)
			l.want(exitUnproven, command{Args: "status --offline"}, "not checked", "whether the API server accepts")
			l.want(exitUnproven, command{Args: "status --offline -o nagios"}, "UNKNOWN")
			l.StartKubelet()
			l.Pass(300 * time.Millisecond)
			l.want(exitOK, askStatus, "Status:      healthy") // after a short wait
			l.SetFault(testnode.SlowStartUp)
			l.StartKubelet()
			l.want(exitUnproven, askStatus, "not checked", "only just started")
		}},
		"a server that is away is a warning": {healthyWorker, func(l *life) {
			l.SetOutage(true)
			l.want(exitNeedsAction, askStatus, "warning ServerUnreachable", l.API.URL, "connection refused")
		}},
		"a kubelet is given time for its next try": {healthyWorker, func(l *life) {
			l.PauseKubelet(75 * time.Second)
			l.Pass(time.Minute)
			l.want(exitNeedsAction, command{Args: "status --timeout 4s"}, "warning KubeletSilent")
			l.want(exitOK, askStatus, "healthy")
			l.PauseKubelet(time.Hour)
			l.Pass(time.Minute)
			l.want(exitNeedsAction, askStatus, "error KubeletSilent")
		}},
		"a kubelet before 1.34 leaves an old duration in its Lease": {healthyWorker, func(l *life) {
			l.Configure("nodeLeaseDurationSeconds: 400")
			l.StartKubelet()
			l.Pass(time.Minute)
			l.PauseKubelet(time.Hour)
			l.Pass(90 * time.Second)
			l.want(exitOK, askStatus, "Status:      healthy")
			l.Pass(6 * time.Minute)
			l.want(exitNeedsAction, askStatus, "error KubeletSilent")
		}},
		"a restart is told from a crash loop": {healthyWorker, func(l *life) {
			l.SetFault(testnode.SlowStart)
			l.StartKubelet()
			l.want(exitOK, askStatus, "healthy")
			l.SetFault(testnode.DiesAfterLease)
			l.StartKubelet()
			l.Pass(5 * time.Second)
			l.want(exitNeedsAction, askStatus, "error KubeletExits")
		}},
		"a server that forbids everything causes no restart": {healthyWorker, func(l *life) {
			l.API.Change(func(b *testnode.Behaviour) { b.Forbids = true })
			l.want(exitNeedsAction, askStatus, "warning ServerRefuses")
			r := l.want(exitFailed, command{Args: "run --token " + testnode.Token}, "did not return this node's Lease")
			l.require(len(r.acts) == 0 && r.after.Files == r.before.Files, "nothing is changed")
		}},
		"the proxy is the unit's, and not the shell's": {healthyWorker, func(l *life) {
			// Loopback addresses never go through a proxy. This name is dialled in memory, like all others here.
			l.Server = "https://cluster.invalid:6443"
			l.Point(testnode.Current, testnode.Current)
			l.require(!l.want(exitNeedsAction, askStatus, "ServerUnreachable").said("proxy"), "the shell's proxy is not used")
			l.SetEnvironment("https_proxy=http://me:secret@127.0.0.1:3128")
			r := l.want(exitNeedsAction, askStatus, "through the proxy http://127.0.0.1:3128", "add cluster.invalid to NO_PROXY")
			l.require(!r.leaked("secret"), "the proxy's password is not shown")
			l.SetEnvironment("HTTPS_PROXY=http://127.0.0.1:3128", "NO_PROXY=.invalid")
			l.require(!l.run(askStatus).said("proxy"), "NO_PROXY counts")
		}},
		"an expired worker gets one step": {healthyWorker, func(l *life) {
			expiredAndStopped(l)
			before, _, _ := strings.Cut(l.want(exitNeedsAction, askStatus).output, "warning")
			l.require(strings.Count(before, "to fix it") == 1 && strings.Contains(before, "run --token-file -\n"), "the errors share the step that works")
		}},
		"behind a local proxy, that step goes around it": {healthyWorker, func(l *life) {
			expiredAndStopped(l)
			l.stageEndpoint(true)
			l.want(exitNeedsAction, askStatus, "run --token-file - --api-server")
		}},
		"a long wait for a certificate shows progress": {dueWorker, func(l *life) {
			l.API.Change(func(b *testnode.Behaviour) { b.Verdict = testnode.Pend })
			l.want(exitFailed, byHand, "Still waiting for a certificate: CSR ")
		}},
		"a lost ca.crt comes back from kubelet.conf": {healthyWorker, func(l *life) {
			l.Configure("authentication: {x509: {clientCAFile: " + caFile + "}}")
			l.Remove(caFile)
			l.want(exitNeedsAction, askStatus, "error NextStartFails", "clientCAFile, "+caFile)
			l.require(l.run(command{Args: "status -o prometheus"}).said(`next_start_ok{node="w1"} 0`), "the gauge says so too")
			l.want(exitOK, byTimer, "Proven")
			l.require(bytes.Equal(l.Read(caFile), l.CA.CertPEM()), "it is the cluster's CA")
		}},
		"any other lost file keeps the kubelet from being restarted": {dueWorker, func(l *life) {
			l.Configure("authentication: {x509: {clientCAFile: /etc/ssl/clients.crt}}")
			l.want(exitNeedsAction, askStatus, "/etc/ssl/clients.crt was not checked")
			l.Write("/etc/passwd", nil) // so this is the whole of /etc, and not a pod's view of it
			l.want(exitNeedsAction, askStatus, "error NextStartFails", "restore /etc/ssl/clients.crt")
			l.require(len(l.want(exitFailed, byTimer, "/etc/ssl/clients.crt").acts) == 0, "the kubelet runs on")
			l.SetRotation(false)
			l.Configure("tlsCertFile: /etc/ssl/serving.crt\ntlsPrivateKeyFile: /etc/ssl/serving.key")
			l.require(len(l.want(exitFailed, byTimer, "/etc/ssl/serving.crt").acts) == 0, "the kubelet runs on")
		}},
		"a tree that the agent's pod does not mount is not lost": {dueWorker, func(l *life) {
			l.Configure("authentication: {x509: {clientCAFile: /opt/pki/ca.crt}}")
			l.Symlink("/var/lib/pki/serving.pem", "/etc/serving.pem")
			l.Configure("tlsCertFile: /etc/serving.pem\ntlsPrivateKeyFile: /etc/serving.pem")
			l.want(exitOK, byTimer, "Proven", "/opt/pki/ca.crt was not checked", "/etc/serving.pem was not checked")
		}},
		"half a serving pair is fatal, and is set aside on request": {healthyWorker, func(l *life) {
			l.SelfSign(-day, lifetime)
			l.Remove(servingKey)
			l.want(exitNeedsAction, askStatus, "error NextStartFails", "certs renew kubelet-serving")
			l.want(exitOK, command{Args: "certs renew kubelet-serving"}, "Proven")
			l.want(exitOK, askStatus, "healthy")
		}},
		"a serving certificate that was never issued": {healthyWorker, func(l *life) {
			l.Configure("serverTLSBootstrap: true")
			l.Pass(time.Minute)
			l.want(exitNeedsAction, askStatus, "has no serving certificate", "kubelet-csr-approver")
		}},
		"a scheduler that has not loaded its kubeconfig": {origin{Rotation: true, Age: day, ControlPlaneAge: day}, func(l *life) {
			l.want(exitOK, askStatus, "healthy", "Control plane:")
			l.IssueLeaf("scheduler.conf", nil, 0, lifetime)
			l.Pass(time.Minute)
			l.want(exitNeedsAction, askStatus, "warning ControlPlaneOutdated")
			l.Store(l.Mint(0, 2*lifetime).PEM())
			l.StartKubelet()
			l.Pass(lifetime - day/2)
			l.want(exitNeedsAction, askStatus, "error ControlPlaneOutdated", "is the leader, so this component")
			l.want(exitOK, command{Args: "run --renew-control-plane"}, "Proven: kube-scheduler")
		}},
		"another machine has the name": {unpivotedWorker, func(l *life) {
			l.SetTwin(true)
			l.want(exitNeedsAction, askStatus, "NodeNameTaken")
			l.StopKubelet()
			l.require(!l.want(exitNeedsAction, askStatus, "NodeNameTaken").said("systemctl start"), "starting the kubelet is not advised")
			l.require(l.run(byHand).after.Stopped, "the kubelet is not started")
		}},
		"a token does not get a live node's name": {healthyWorker, func(l *life) {
			expiredAndStopped(l)
			l.SetTwin(true)
			withToken := command{Args: "run --token " + testnode.Token}
			l.want(exitFailed, withToken, `another machine runs as Node "w1"`)
			l.SetTwin(false)
			l.want(exitOK, withToken, "Proven")
		}},
		"a renamed copy is not sent back to a live node's name": {healthyWorker, func(l *life) {
			l.StopKubelet()
			l.Write("/etc/hostname", []byte("w2\n"))
			l.Write("/proc/sys/kernel/hostname", []byte("w2\n"))
			l.want(exitFailed, byHand, "to keep the old Node", "--node-name w2")
			l.SetTwin(true)
			l.require(!l.want(exitFailed, byHand, `"w1" is running on another machine`).said("to keep the old Node"), "its name is not advised")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
			synctest.Test(t, func(t *testing.T) { tc.play(begin(t, tc.from)) })
		})
	}
}

func TestAPathCannotAddALineToAStep(t *testing.T) {
	const path = "/srv/a\nforged"
	for name, tc := range map[string]struct {
		arrange func(*testnode.Node)
		args    []string
	}{
		"a damaged kubeconfig": {func(n *testnode.Node) { n.Write(path, []byte("\t:")) }, []string{"--kubelet-kubeconfig", path}},
		"its lost settings": {func(n *testnode.Node) {
			n.Store(n.Mint(-day, lifetime).PEM())
			n.Write(path, append(n.Read(testnode.KubeletConf), "\tproxy-url: http://127.0.0.1:1\n"...))
		}, []string{"--kubelet-kubeconfig", path, "--api-server", "127.0.0.1:1"}},
		"no server":   {func(n *testnode.Node) { n.Remove(testnode.KubeletConf) }, []string{"--cert-dir", path}},
		"a lost leaf": {func(n *testnode.Node) { n.Write(path+"/apiserver.crt", nil) }, []string{"--cert-dir", path}},
	} {
		node := expiredNode(t)
		tc.arrange(node)
		var output string
		for _, command := range []string{"status", "run"} {
			result := invoke(t.Context(), t, slices.Concat([]string{"kubeadm-finalize", command, "--offline", "--rootfs", node.Dir}, tc.args)...)
			output += result.stdout + result.stderr
		}
		if regexp.MustCompile(`(?m)^ *forged`).MatchString(output) || !regexp.MustCompile(`to fix it: .*a\\nforged`).MatchString(output) {
			t.Errorf("%s:\n%s", name, output)
		}
	}
}
