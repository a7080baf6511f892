//go:build soak

package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// dueInMonths leaves a working kubelet with rotation off, 100 days on its certificate, and the shipped service.
func dueInMonths(n *lab.Node) {
	installHealingUnits(n)
	inTurn(noRotation, noStore)(n)
	n.Embed(n.Mint(-265*lab.Day, lab.Year))
	restartAndHear(n)
	time.Sleep(time.Second) // so that what follows is clearly later than the start
}

// The timer runs in its real sandbox here, which must not hide any of these changes from it.
func TestRestartWaitsForStagedInputs(t *testing.T) {
	for file, stage := range map[string]func(*lab.Node){
		lab.KubeletConfig: func(n *lab.Node) {
			n.Write(lab.KubeletConfig, append(n.Read(lab.KubeletConfig), "featureGates: {NoSuchGate: true}\n"...), 0o644)
		},
		"/etc/default/kubelet": withKubeletFlags("--node-labels=node-role.kubernetes.io/master="),
		"95-test.conf":         func(n *lab.Node) { addDropIn(n, "ExecStartPre=/bin/false") },
		"/opt/bin/kubelet": func(n *lab.Node) {
			n.Shell(`cp -pL /opt/bin/kubelet /opt/bin/next; cp -a /opt/bin/kubelet /opt/bin/before; mv /opt/bin/next /opt/bin/kubelet`).WantExit(0)
			n.T().Cleanup(func() { n.Must("mv", "/opt/bin/before", "/opt/bin/kubelet") })
		},
	} {
		t.Run(strings.ReplaceAll(file, "/", "_"), func(t *testing.T) {
			n := lab.Shared(t).Worker(t)
			dueInMonths(n)
			stage(n)
			before := n.Mark()
			runUnattended(n, "0").WantOutput("Postponed", file)
			failOn(t, errors.Join(before.Untouched(), n.Heartbeat()))
		})
	}

	t.Run("our own install is no staged input", func(t *testing.T) {
		n := lab.Shared(t).Worker(t)
		dueInMonths(n)
		installPreStartHook(n)
		n.Write(healingOptions, []byte("# nothing yet\n"), 0o644)
		runUnattended(n, "0").WantOutput("Proven")
		n.WantSound(lab.Embedded)
	})
}

// A kubelet whose restart was postponed must still be able to renew, with the certificate that it has loaded.
func TestRestartIsPostponed(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	installHealingUnits(n)
	n.Embed(n.Mint(-100*lab.Day, lab.Year))
	n.Store(n.Mint(-time.Minute, 150*time.Second)) // the kubelet renews this one within 45 to 75 seconds
	restartAndHear(n)
	pid := n.KubeletPID()
	runUnattended(n, "0").WantOutput(pivotLine, "does not need a restart yet")
	lab.Eventually(t, 2*time.Minute, func() error {
		if time.Until(n.Stored().NotAfter) < 30*lab.Day {
			return errors.New("the kubelet has not renewed its certificate")
		}
		return nil
	})
	runUnattended(n, "0").WantOutput("Nothing to do")
	if n.KubeletPID() != pid {
		t.Error("the kubelet was restarted")
	}
	n.WantSound(lab.Pointer)
}

func TestRestartUnderSwap(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.Shell(`echo 'Filename Type Size Used Priority' >/root/swaps; mount --bind /root/swaps /proc/swaps
		sed -i 's/^failSwapOn:.*/failSwapOn: true/' ` + lab.KubeletConfig).WantExit(0)
	makeOldEmbedded(n)
	n.Shell(`echo '/swap.img file 1048572 0 -2' >>/root/swaps`).WantExit(0)
	before := n.Mark()
	n.Finalize("run").WantExit(1).WantOutput("swap is on", "swapoff -a")
	failOn(t, errors.Join(before.Untouched(), n.Heartbeat()))

	// The refusal is right: the kubelet does not come back.
	n.RestartKubelet()
	lab.Eventually(t, time.Minute, func() error { return n.Exec("journalctl", "-u", "kubelet", "--grep", "running with swap on").Err() })
}

func TestRestartThatIsSlow(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	addDropIn(n, `ExecStartPost=/bin/sh -c 'rm /root/slow 2>/dev/null || exit 0; kill -STOP $MAINPID; `+
		`systemd-run -q --on-active=40 --timer-property=AccuracySec=1 /bin/kill -CONT $MAINPID'`)
	dueInMonths(n)
	n.Write("/root/slow", nil, 0o600)
	restarts := countRestarts(n)
	runUnattended(n, "0").WantOutput("Proven")
	restarts.want(1)
	n.WantSound(lab.Embedded)
}

func TestRestartOfTheControlPlane(t *testing.T) {
	c := lab.Private(t, lab.Options{})
	cp := c.ControlPlane(t)
	renew := []string{"run", "--unattended", "--renew-control-plane"}
	writes := func() error {
		return c.TryKubectl("annotate", "--overwrite", "namespace", "default", "at="+time.Now().Format("150405")).Err()
	}

	// kubeadm has just restarted the kubelet. If a manifest changes in the kubelet's first seconds, its new pod may not start.
	lab.Eventually(t, 2*time.Minute, func() error {
		return c.TryKubectl("-n", "kube-system", "wait", "--for=condition=Ready", "pod/kube-scheduler-"+cp.Name).Err()
	})
	// The scheduler runs as another user, with a configuration file of its own.
	const config = "/etc/scheduler.yaml"
	cp.Write(config, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nclientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}\n"), 0o644)
	cp.Shell(`cd /etc/kubernetes; chmod 644 scheduler.conf; sed -e 's/^  securityContext:/&\n    runAsUser: 2000/' \
		-e 's|^    - kube-scheduler$|&\n    - --config=/config.yaml|' -e 's|^    volumeMounts:|&\n    - {name: config, mountPath: /config.yaml}|' \
		-e 's|^  volumes:|&\n  - {name: config, hostPath: {path: ` + config + `}}|' manifests/kube-scheduler.yaml >edited; mv edited manifests/kube-scheduler.yaml`).WantExit(0)
	lab.Eventually(t, 2*time.Minute, func() error { return cp.Exec("pgrep", "-u", "2000", "-x", "kube-scheduler").Err() })
	makeDue(cp)
	cp.Must("chmod", "644", "/etc/kubernetes/scheduler.conf")

	t.Run("a stalled etcd is no outage", func(t *testing.T) {
		before, etcd := cp.Mark(), cp.Must("pgrep", "-x", "etcd")
		cp.Must("kill", "-STOP", etcd)
		result := cp.Finalize(renew...)
		cp.Must("kill", "-CONT", etcd)
		result.WantExit(1).WantOutput("certificates were not renewed")
		failOn(t, before.Untouched())
		lab.Eventually(t, 3*time.Minute, func() error {
			return errors.Join(writes(), cp.Exec("pgrep", "-x", "kube-scheduler").Err(), cp.Exec("pgrep", "-x", "kube-controller").Err())
		})
	})

	t.Run("a typing error in the scheduler's configuration", func(*testing.T) {
		time.Sleep(time.Second)
		good, before := cp.Read(config), staticPods(cp)
		cp.Write(config, append(good, "leaderElektion: {}\n"...), 0o644)
		cp.Finalize(renew...).WantExit(0).WantOutput("Postponed", config)
		wantRestarted(cp, before, "kube-controller")

		cp.Write(config, good, 0o644)
		cp.Finalize("run", "--renew-control-plane").WantExit(0).WantOutput(config+" has changed", "Proven: kube-scheduler", "KeyExposed")
		wantRenewed(cp)
	})

	t.Run("a staged etcd CA", func(t *testing.T) {
		ca, before := testpki.NewCA(testpki.Spec{CommonName: "etcd-ca"}), staticPods(cp)
		cp.Write(clusterPKI+"etcd/ca.crt", ca.CertPEM(), 0o644)
		cp.Write(clusterPKI+"etcd/ca.key", ca.KeyPEM(), 0o600)
		files := cp.Mark()
		cp.Finalize(renew...).WantExit(1).WantOutput("was replaced with a different CA after etcd started")
		cp.Finalize("run", "--renew-control-plane").WantExit(1)
		failOn(t, errors.Join(files.Untouched(), writes()))
		wantRestarted(cp, before)
	})
}
