//go:build soak

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// oldPod is the writer with a service account. It reads the CA once, when it starts.
const oldPod = `
apiVersion: v1
kind: Pod
metadata: {name: old-pod}
spec:
  nodeName: %s
  hostNetwork: true
  restartPolicy: Never
  containers:
  - name: writer
    image: lab.invalid/pause:1
    command: [/share/writer]
    env: [{name: KUBERNETES_SERVICE_HOST, value: 10.77.0.1}, {name: KUBERNETES_SERVICE_PORT, value: "6443"}]
    volumeMounts: [{name: share, mountPath: /share}]
  volumes: [{name: share, hostPath: {path: /share}}]
`

// etcdTerm grows by one with each change of etcd's leader.
func (e *estate) etcdTerm() int {
	var status struct {
		RaftTerm int `json:",string"`
	}
	e.cps[0].Exec("curl", "-sS", "--cacert", clusterPKI+"etcd/ca.crt", "--cert", clusterPKI+"apiserver-etcd-client.crt", "--key", clusterPKI+"apiserver-etcd-client.key",
		"-d", "{}", "https://127.0.0.1:2379/v3/maintenance/status").WantExit(0).Decode(&status)
	return status.RaftTerm
}

// droppedByEtcd matches what a write gets if it reaches etcd's leader in the milliseconds in which that hands over.
var droppedByEtcd = regexp.MustCompile("etcdserver: request timed out|raft proposal dropped")

// startClients has an administrator and an old pod write through the load balancer. The result stops them.
// It wants no failure, but for the one write that each change of etcd's leader may cost: nothing can prevent that.
func (e *estate) startClients() (stop func()) {
	cp, worker := e.cps[0], e.workers[0]
	e.Kubectl("create", "rolebinding", "writer", "--clusterrole=edit", "--serviceaccount=default:default")
	startWriter(cp, adminKubeconfig)
	e.Apply(fmt.Sprintf(oldPod, worker.Name))
	e.Kubectl("wait", "--for=condition=Ready", "pod/old-pod", "--timeout=3m")
	began, pid, term := time.Now(), worker.Must("pgrep", "-x", "writer"), e.etcdTerm()
	return func() {
		e.t.Helper()
		elapsed, handOvers := time.Since(began), e.etcdTerm()-term
		e.t.Logf("FIGURE etcd's leader changed %d times", handOvers)
		cp.Must("systemctl", "stop", "writer")
		worker.Shell("kill " + pid).WantExit(0) // which fails if the pod was restarted
		e.Kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/old-pod", "--timeout=2m")
		for client, report := range map[string][]byte{"the administrator": cp.Read("/root/written"), "the old pod": []byte(e.Kubectl("logs", "old-pod", "--tail=1"))} {
			var seen written
			insist(e.t, json.Unmarshal(report, &seen))
			e.t.Logf("FIGURE %s: %d of %d writes failed in %s; the longest gaps in leadership: %v", client, len(seen.Failures), seen.Writes, elapsed.Round(time.Second), seen.Gaps)
			if others := slices.DeleteFunc(slices.Clone(seen.Failures), droppedByEtcd.MatchString); len(others) > 0 || len(seen.Failures) > handOvers {
				seen.wantNoFailure(e.t)
			}
			if float64(seen.Writes) < 9*elapsed.Seconds() {
				e.t.Error("that is far fewer than ten a second")
			}
		}
	}
}

func TestCARotation(t *testing.T) {
	e := newEstate(t, lab.Options{AddOns: true}, 1, 1)
	cp, worker := e.cps[0], e.workers[0]
	cp.Write("/root/.kube/config", cp.Read(adminKubeconfig), 0o600)
	cp.Write("/root/old.conf", cp.Read(adminKubeconfig), 0o600)
	keys, stages := e.keyLines(), runbook(t, "ca-rotate-stages.md")
	e.follow("the stage prepare", stages[0])
	cp.Exec(shareHook(e.Cluster, "upgrade"), "node").WantExit(1).WantOutput("a CA rotation is in progress")
	cp.Finalize("rollback").WantExit(1).WantOutput("nothing to roll back")
	cp.Finalize("ca", "rotate", "next").WantExit(0)
	cp.Finalize("rollback").WantExit(1).WantOutput("ca rotate back")
	cp.Finalize("ca", "rotate", "next").WantExit(1).WantOutput(worker.Name + " has not reported")
	worker.Finalize("status").WantExit(2).WantOutput("CAChangePending")
	// The timer's unit does it, in its sandbox.
	worker.Must(lab.Binary, "install")
	runUnattended(worker, "0")
	worker.Must("systemctl", "stop", "kubeadm-finalize.timer") // the rest is by hand
	etcd := cp.Must("pgrep", "-x", "etcd")
	e.follow("the stages switch and reissue", stages[2:4]...)
	if cp.Must("pgrep", "-x", "etcd") != etcd {
		t.Error("etcd was restarted for a mere change of order")
	}
	cp.Finalize("ca", "rotate", "next").WantExit(1).WantOutput("--confirm")
	e.follow("the stages retire and finish", stages[4:]...)

	e.wantOneSetOfCAs()
	e.wantBehind()
	e.wantAsKubeadmLeavesIt(append(keys, e.keyLines()...))
	cp.Must("kubectl", "--kubeconfig=/root/.kube/config", "get", "nodes")
	cp.Exec("kubectl", "--kubeconfig=/root/old.conf", "get", "nodes").WantExit(1).WantOutput("You must be logged in")
	cp.Finalize("ca", "rotate", "next").WantExit(0).WantOutput("no more stages")
	worker.Must("systemctl", "start", "kubeadm-finalize.timer")
	for _, n := range []*lab.Node{cp, worker} {
		n.Finalize("status").WantExit(0)
	}
}

func TestCAsChangeUnderLoad(t *testing.T) {
	t.Setenv("LAB_BALANCER_CHECKS", "1")
	t.Setenv("LAB_SHUTDOWN_DELAY", "10s") // haproxy takes up to six seconds to notice
	e := newEstate(t, lab.Options{Balancer: true, AddOns: true}, 3, 3)
	cp, sleeper := e.cps[0], e.workers[2]
	e.workers = e.workers[:2]
	manageRecovery(e.Cluster, "enable").WantExit(0)
	protectAndEnrol(sleeper)
	sleeper.PowerOff()
	sleeper.Store(sleeper.Mint(-lab.Day-lab.Year, lab.Year))
	cp.Write("/root/old.conf", cp.Read(adminKubeconfig), 0o600)
	e.Kubectl("wait", "--for=condition=Ready=Unknown", "node/"+sleeper.Name, "--timeout=3m")
	traffic := e.StartTraffic()
	keys, stop := e.keyLines(), e.startClients()

	e.follow("an extension", runbook(t, "ca-extend.md")[0])
	e.wantOneSetOfCAs()
	e.wantBehind(sleeper.Name)
	if pods := e.status().OldPods; !slices.Contains(pods, "default/old-pod") {
		t.Errorf("the old pods are %q", pods)
	}
	for _, worker := range e.workers {
		worker.Must(lab.Binary, "install")
	}
	began := time.Now()
	play := e.Ansible("scripts/hooks/examples/ansible-rotate.yaml", "[control_plane]\ncp\ncp2\ncp3\n[workers]\nw[1:2]\n", "-v")
	t.Logf("FIGURE the playbook took %s", time.Since(began).Round(time.Second))
	if play.WantExit(0).WantOutput("Refused: a certificate from the old ca, by 3 API servers"); strings.Contains(play.Output(), "PRIVATE KEY") {
		t.Error("the play shows the keys")
	}
	e.awaitWorkers()
	traffic.WantNoLoss("an extension and a rotation")
	stop()
	e.wantOneSetOfCAs()
	e.wantAsKubeadmLeavesIt(append(keys, e.keyLines()...))
	cp.Exec("kubectl", "--kubeconfig=/root/old.conf", "get", "nodes").WantExit(1).WantOutput("You must be logged in")

	// Nobody touches the worker that was off. Its timer then drops the old CA.
	e.wantBehind(sleeper.Name)
	sleeper.PowerOn()
	sleeper.WaitReady()
	runUnattended(sleeper, "0")
	e.workers = append(e.workers, sleeper)
	e.wantOneSetOfCAs()
	e.wantBehind()
}

func TestKubeadmWorksAfterARotation(t *testing.T) {
	e := newEstate(t, lab.Options{Version: upgradeFrom, AddOns: true}, 1, 1)
	cp, stages := e.cps[0], runbook(t, "ca-rotate-stages.md")
	e.follow("a rotation on two nodes", stages...)

	newcomer := e.EmptyNode(t, "w9")
	join := strings.Fields(cp.Must("kubeadm", "token", "create", "--print-join-command"))
	newcomer.Must(append(join, "--ignore-preflight-errors=all", "--cri-socket=unix:///run/containerd/containerd.sock")...)
	newcomer.WaitReady()
	cp.Must("kubeadm", "certs", "renew", "all")
	cp.Finalize("run", "--renew-control-plane").WantExit(0)
	log := upgradeWithHook(cp, upgradeTo, lab.Pointer, "apply", "v"+upgradeTo, "-y", "--patches", "/root/patches",
		"--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration,CreateJob")
	if !strings.Contains(log, "Adding the cross-signed CA certificate") {
		t.Error("the upgrade hook has not restored the endorsement")
	}
	// kube-proxy's new image must be on every node.
	e.UpgradedTo(upgradeTo)
	newcomer.Install(upgradeTo, "kubeadm")
	// The virtual address is gone for some seconds after the only API server has restarted.
	lab.Eventually(t, 2*time.Minute, e.workers[0].Heartbeat)
	// A certificate that was only just issued would not be renewed.
	e.workers[0].Store(e.workers[0].Mint(-lab.Day, lab.Year))
	upgradeWithHook(e.workers[0], upgradeTo, lab.Pointer, "node")
	e.workers = append(e.workers, newcomer)
	// The upgrade has replaced kube-proxy, which in the lab may leave its old table without any Service: see docs/lab.md.
	e.Kubectl("-n", "kube-system", "rollout", "status", "daemonset/kube-proxy", "--timeout=3m")
	for _, n := range slices.Concat(e.cps, e.workers) {
		n.Shell("nft delete table ip kube-proxy; pkill -x kube-proxy").WantExit(0)
	}
	e.wantOneSetOfCAs()
}

func TestEachWayBackFromARotation(t *testing.T) {
	e := newEstate(t, lab.Options{AddOns: true}, 1, 1)
	cp, worker, before, keys := e.cps[0], e.workers[0], e.cas(), e.keyLines()
	cp.Write("/root/old.conf", cp.Read(adminKubeconfig), 0o600)
	stages := runbook(t, "ca-rotate-stages.md")
	e.follow("the stages up to switch", stages[:3]...)

	// A renewal of ours keeps the bundle and the endorsement. One of kubeadm's does not, and "next" repairs that.
	makeDueKeepingEndorsement(cp)
	cp.Finalize("run", "--renew-control-plane").WantExit(0).WantOutput("apiserver.crt", "admin.conf")
	cp.Must("kubectl", "--kubeconfig=/root/old.conf", "get", "nodes")
	if cas := casOf(t, cp.Read(adminKubeconfig)); len(cas) != 2 {
		t.Errorf("admin.conf has %d CAs", len(cas))
	}
	cp.Must("kubeadm", "certs", "renew", "apiserver")
	cp.Finalize("ca", "rotate", "next").WantExit(0).WantOutput("only restores them")
	cp.Must("kubectl", "--kubeconfig=/root/old.conf", "get", "nodes")

	e.follow("the stages reissue and retire", stages[3:5]...)
	for _, stage := range []string{"reissue", "switch", "trust", "prepare", "none"} {
		if stage == "prepare" {
			cp.Finalize("ca", "rotate", "back", "--confirm").WantExit(1).WantOutput(worker.Name)
		}
		worker.Finalize("run").WantExit(0)
		cp.Finalize("ca", "rotate", "back", "--confirm").WantExit(0)
		if got := e.status().Stage; got != stage {
			t.Fatalf("the stage is %s, not %s", got, stage)
		}
		e.wantWorking("back-to-" + stage)
	}
	e.wantOneSetOfCAs()
	e.wantAsKubeadmLeavesIt(keys)
	if !e.cas()["ca"].Equal(before["ca"]) || !slices.Equal(keys, e.keyLines()) {
		t.Error("the CAs are not the old ones")
	}
	cp.Must("kubectl", "--kubeconfig=/root/old.conf", "get", "nodes")

	cp.Finalize("ca", "extend", "--out", extensionFile).WantExit(0)
	worker.Finalize("run").WantExit(0)
	cp.Finalize("rollback").WantExit(0)
	if !e.cas()["etcd/ca"].Equal(before["etcd/ca"]) {
		t.Error("the extension is not rolled back")
	}
	e.wantWorking("rolled-back")

	e.offerUnendorsedCA(worker)
}

// makeDueKeepingEndorsement leaves 20 days on apiserver.crt and admin.conf.
func makeDueKeepingEndorsement(cp *lab.Node) {
	chain, end := string(cp.Read(clusterPKI+"apiserver.crt")), time.Now().Add(20*lab.Day)
	reissueLeaf(cp, "apiserver", "ca", end)
	endorsement := chain[strings.LastIndex(chain, "-----BEGIN"):]
	cp.Write(clusterPKI+"apiserver.crt", append(cp.Read(clusterPKI+"apiserver.crt"), endorsement...), 0o644)
	reissueKubeconfig(cp, "admin.conf", end)
}

// offerUnendorsedCA edits cluster-info as anyone with that right could.
func (e *estate) offerUnendorsedCA(worker *lab.Node) {
	stranger := testpki.NewCA(testpki.Spec{CommonName: "stranger"})
	announcement, err := json.Marshal(map[string]string{"cas": string(stranger.CertPEM()), "endorsements": string(stranger.CertPEM())})
	insist(e.t, err)
	e.announce(string(announcement))
	mark := worker.Mark()
	worker.Finalize("run").WantExit(0).WantOutput("CANotEndorsed", "stranger")
	insist(e.t, mark.Untouched())
}

// progressSum changes with each file that is replaced or removed, and with each restart and proof that is recorded. The
// turn does not count, because a try gives back the turn of the killed try before it takes its own.
// Each try writes a dated file of its own for the kubelet, so only the first of those counts.
const progressSum = `{ cat /etc/kubernetes/{*.conf,manifests/*.yaml,pki/*.*,pki/etcd/*} /root/ca-*.pem; cd /var/lib/kubelet/pki
  readlink kubelet-client-current.pem; find . -name 'kubelet-client-2*' -newer kubelet-client-current.pem -printf unlinked -quit
  jq -c 'del(..|.turn?) | paths(. == true)' /var/lib/kubeadm-finalize/{journal,ledger}.json; true; } 2>/dev/null | sha1sum`

// killAfterEachWrite repeats a command, and kills each try as soon as it has got one write further.
func (e *estate) killAfterEachWrite(atstep string, done func() bool, args ...string) {
	e.t.Helper()
	const maxTries = 80
	cp := e.cps[0]
	for kills := range maxTries {
		kill := fmt.Sprintf(`[ "$(set +e; %s)" = %q ] || kill -KILL $PID`, progressSum, cp.Must("bash", "-c", progressSum))
		result := cp.Exec(slices.Concat([]string{atstep, "0", kill, lab.Binary}, args)...)
		if result.Exit != 137 {
			e.t.Log(result.WantExit(0))
		}
		lab.Eventually(e.t, 3*time.Minute, func() error {
			return e.TryKubectl("annotate", "--overwrite", "node", cp.Name, fmt.Sprint("kills=", kills), "--request-timeout=10s").Err()
		})
		if result.Exit == 0 || done() {
			e.t.Logf("FIGURE %q was killed %d times", args, kills)
			return
		}
	}
	e.t.Fatalf("%q has not finished in %d tries", args, maxTries)
}

func TestACAChangeThatIsKilledAfterEachWrite(t *testing.T) {
	e := newEstate(t, lab.Options{AddOns: true}, 1, 1)
	atstep, worker, keys := e.Program("atstep"), e.workers[0], e.keyLines()
	// Every run of an extension takes the turn and gives it back, so a kill after each write would never let one end.
	nothingPending := func() bool {
		return e.cps[0].Exists(extensionFile) && e.cps[0].Exec("grep", "-qE", `"(unpublished|turn|owed|owedToOthers)"`, ownStateDir+"/ledger.json").Exit == 1
	}
	e.killAfterEachWrite(atstep, nothingPending, "ca", "extend", "--out", extensionFile)
	worker.Finalize("run").WantExit(0)
	e.wantOneSetOfCAs()

	for _, goal := range []string{"prepare", "trust", "switch", "reissue", "retire", "finish"} {
		stage, args := goal, []string{"ca", "rotate", "next", "--until", goal, "--confirm"}
		switch goal {
		case "prepare":
			args = []string{"ca", "rotate", "start", "--out", rotationFile}
		case "finish":
			stage = "none"
		}
		stored := func() (position struct {
			Stage string
			Done  bool
		}) {
			if position.Stage, position.Done = "none", true; e.cps[0].Exists(clusterPKI + "kubeadm-finalize-rotation.json") {
				insist(t, json.Unmarshal(e.cps[0].Read(clusterPKI+"kubeadm-finalize-rotation.json"), &position))
			}
			return position
		}
		e.killAfterEachWrite(atstep, func() bool { return stored().Stage == stage && stored().Done }, args...)
		worker.Finalize("run").WantExit(0)
		// The killed run may not have shown what the next stage needs confirmed. A repeat does.
		e.cps[0].Finalize("ca", "rotate", "next", "--until", goal).WantExit(0)
	}
	e.wantOneSetOfCAs()
	e.wantAsKubeadmLeavesIt(append(keys, e.keyLines()...))
}

// expireCAs gives every file and kubeconfig of a node that is off the expired copies, and ends its other certificates with them.
func expireCAs(n *lab.Node, expired map[string]*testpki.CA, end time.Time) {
	kubeconfigs := []string{"kubelet.conf"}
	if strings.HasPrefix(n.Name, "cp") {
		endControlPlane(n, end)
		kubeconfigs = append(kubeconfigs, kubeconfigsOf(n)...)
	}
	n.Store(n.Mint(time.Until(end)-lab.Year, lab.Year))
	for base, ca := range expired {
		if n.Exists(clusterPKI + base + ".crt") {
			n.Write(clusterPKI+base+".crt", ca.CertPEM(), 0o644)
		}
	}
	for _, name := range kubeconfigs {
		config, err := clientcmd.Load(n.Read("/etc/kubernetes/" + name))
		insist(n.T(), err)
		for _, server := range config.Clusters {
			server.CertificateAuthorityData = expired["ca"].CertPEM()
		}
		content, err := clientcmd.Write(*config)
		insist(n.T(), err)
		n.Write("/etc/kubernetes/"+name, content, 0o600)
	}
}

func TestAClusterWhoseCAsHaveAllExpired(t *testing.T) {
	t.Setenv("LAB_BALANCER_CHECKS", "1")
	e := newEstate(t, lab.Options{Balancer: true, AddOns: true}, 3, 1)
	cp, worker, end := e.cps[0], e.workers[0], time.Now().Add(-lab.Day)
	manageRecovery(e.Cluster, "enable").WantExit(0)
	protectAndEnrol(worker)
	nodes, expired := append(slices.Clone(e.cps), worker), map[string]*testpki.CA{}
	for _, base := range caBases {
		ca, err := testpki.LoadCA(cp.Read(clusterPKI+base+".crt"), cp.Read(clusterPKI+base+".key"))
		insist(t, err)
		expired[base] = ca.Redate(end.Add(-10*lab.Year), end)
	}
	for _, n := range nodes {
		n.PowerOff()
		expireCAs(n, expired, end)
	}
	lab.PowerOn(nodes)
	cp.Finalize("status").WantExit(2).WantOutput("CAExpired", "ca extend --out")

	e.follow("an extension after the expiry", runbook(t, "ca-extend.md")[1])
	worker.WaitReady() // by its pre-start hook alone
	e.wantOneSetOfCAs()
	for _, n := range nodes {
		status := n.Finalize("status")
		// The API servers exited while etcd had no quorum, and the power-off ended etcd's first run early. status cannot
		// tell such a pod from one in a crash loop until it has run for longer, so the test follows its advice once.
		if status.Exit == 3 {
			status.WantOutput("has just been restarted after a short run", "run the same command again in a minute")
			time.Sleep(time.Minute)
			status = n.Finalize("status")
		}
		status.WantExit(0)
	}
}

// wantAsKubeadmLeavesIt checks that a rotation has left nothing behind, and no CA key in a backup or an object.
func (e *estate) wantAsKubeadmLeavesIt(keys []string) {
	e.t.Helper()
	objects := e.Kubectl("get", "-A", "-o", "yaml", "configmaps,nodes,events")
	if strings.Contains(objects, "cluster-signing-cert-file") {
		e.t.Error("kubeadm-config still has the flag")
	}
	for _, cp := range e.cps {
		if cp.Exists(rotationFile) || cp.Exists(clusterPKI+"kubeadm-finalize-rotation.json") || strings.Contains(string(cp.Read(clusterPKI+"ca.key")), "CERTIFICATE") {
			e.t.Errorf("%s has kept a file of the rotation, or a certificate in ca.key", cp.Name)
		}
		if !strings.Contains(string(cp.Read("/etc/kubernetes/manifests/kube-controller-manager.yaml")), "--cluster-signing-cert-file="+clusterPKI+"ca.crt") {
			e.t.Errorf("the controller manager on %s has kept the flag", cp.Name)
		}
		stored := cp.Shell(`cat /var/lib/kubeadm-finalize/backups/* | jq -r '.. | .data? // empty | @base64d'; journalctl -o cat`).WantExit(0).Stdout
		if slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(stored+objects, key) }) {
			e.t.Errorf("a CA's key is in a backup or log on %s, or in an object", cp.Name)
		}
	}
}

// keyLines returns a line from the middle of each CA's key.
func (e *estate) keyLines() (lines []string) {
	for _, base := range caBases {
		lines = append(lines, strings.Split(string(e.cps[0].Read(clusterPKI+base+".key")), "\n")[10])
	}
	return lines
}

// wantWorking needs the API server, etcd, the controller manager with its signer, the scheduler and a kubelet.
func (e *estate) wantWorking(name string) {
	e.t.Helper()
	lab.Eventually(e.t, 3*time.Minute, func() error { return e.TryKubectl("create", "deployment", name, "--image=lab.invalid/pause:1").Err() })
	e.Kubectl("rollout", "status", "deployment/"+name, "--timeout=3m")
	e.Kubectl("delete", "deployment", name, "--wait=false")
}
