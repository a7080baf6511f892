package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testplane"
)

const (
	repairStep        = "kubeadm-finalize run --renew-control-plane"
	serverManifest    = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	serverCertificate = testnode.PKIDir + "apiserver.crt"
)

// plane is a simulated machine with a whole control plane.
type plane struct {
	*testnode.Machine
	testplane.Cluster
	t *testing.T
}

// newPlane generates the names and addresses. Nothing runs before boot.
func newPlane(t *testing.T, random *rand.Rand) *plane {
	subnet := fmt.Sprintf("10.%d.%d.", random.IntN(256), random.IntN(256))
	p := &plane{testnode.NewMachine(t.TempDir()), testplane.Cluster{Address: "127.0.0.1", ServiceIP: subnet + "1"}, t}
	t.Cleanup(p.Close)
	for i := range 1 + random.IntN(2) {
		p.Names = append(p.Names, []string{fmt.Sprintf("api%d.example.test", i), fmt.Sprintf("192.0.2.%d", i+1), fmt.Sprintf("2001:db8::%d", i+1)}[random.IntN(3)])
	}
	p.LayOutWholeControlPlane(p.Cluster, subnet+"0/24")
	return p
}

func (p *plane) damage(d testplane.Damage) {
	for path, content := range d.Edits(p.Read) {
		p.Write(path, content)
	}
}

func (p *plane) boot() {
	p.RunWholeControlPlane()
	p.Pass(time.Second)
	p.StartKubelet()
	p.Pass(5 * time.Minute)
}

func (p *plane) replace(path, old, replacement string) {
	p.t.Helper()
	if !bytes.Contains(p.Read(path), []byte(old)) {
		p.t.Fatalf("%s does not hold %q", path, old)
	}
	p.Write(path, bytes.ReplaceAll(p.Read(path), []byte(old), []byte(replacement)))
}

func (p *plane) run(args string) (exit int, output string) {
	program := p.NewProgram(func(line string) { output += line })
	defer program.Kill()
	command := slices.Concat([]string{"kubeadm-finalize", "--rootfs", program.Root}, strings.Fields(args))
	exit = execute(machine.With(context.Background(), program), process{args: command, stdout: program, stderr: program, now: p.Now})
	return exit, output
}

// want requires an exit code, and each text in the output. A text that begins with "!" must not be there.
func (p *plane) want(wanted int, args string, texts ...string) {
	p.t.Helper()
	exit, output := p.run(args)
	if exit != wanted {
		p.t.Fatalf("%s exits %d, want %d:\n%s", args, exit, wanted, output)
	}
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(output, text) == absent {
			p.t.Fatalf("%s: want %q to be absent: %t, in\n%s", args, text, absent, output)
		}
	}
}

// unchanged requires that the work leaves the files of Kubernetes as they are.
func (p *plane) unchanged(work func()) {
	p.t.Helper()
	p.Pass(time.Second) // which gives the latest changes their time stamps
	before := p.Snapshot("/etc/kubernetes")
	if work(); !maps.Equal(before, p.Snapshot("/etc/kubernetes")) {
		p.t.Fatal("files have changed")
	}
}

func (p *plane) kubeadmConfig() (text string) {
	p.API.Change(func(b *testnode.Behaviour) { text = b.KubeadmConfig })
	return text
}

func (p *plane) wantNames(names ...string) {
	p.t.Helper()
	p.Names = append(p.Names, names...)
	if broken := p.Broken(p.Read); broken != nil {
		p.t.Fatalf("these do not work: %q", broken)
	}
}

// TestStatusIsHealthyOnlyIfEveryConnectionWorks breaks one thing at random, and compares the verdict with real TLS
// handshakes. Where the step is a run, that run must repair every connection.
func TestStatusIsHealthyOnlyIfEveryConnectionWorks(t *testing.T) {
	t.Parallel()
	var harmless, repaired, others int
	for seed := range uint64(63) {
		random := rand.New(rand.NewPCG(seed, 0))
		damage := testplane.Draw(random, testplane.Kinds[int(seed)%len(testplane.Kinds)])
		t.Run(fmt.Sprint(seed, ": ", damage), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPlane(t, random)
				p.damage(damage)
				p.boot()
				broken := p.Broken(p.Read)
				exit, output := p.run("status")
				// The first finding ends with its step, before the next finding or the table.
				first, step, _ := strings.Cut(output, "\n  ")
				switch {
				case broken == nil && exit == exitOK:
					harmless++
				case broken == nil || exit != exitNeedsAction || !strings.Contains(first, damage.Blames()):
					t.Fatalf("these do not work: %q; status exits %d:\n%s", broken, exit, output)
				case strings.HasPrefix(step, "to fix it: "+repairStep+"\n"):
					repaired++
					p.want(exitOK, "run --renew-control-plane")
					p.wantNames()
					p.want(exitOK, "status")
				default:
					others++
				}
			})
		})
	}
	if t.Logf("%d harmless, %d repaired by a run, %d with another step", harmless, repaired, others); min(harmless, repaired, others) < 5 {
		t.Error("too few cases of one outcome")
	}
}

func TestConnections(t *testing.T) {
	const timer, newName = "run --unattended --renew-control-plane", "new.example.test"
	t.Parallel()
	for name, play := range map[string]func(*plane){
		"the timer adds a name from kubeadm-config, and drops none": func(p *plane) {
			p.boot()
			p.API.Change(func(b *testnode.Behaviour) {
				b.KubeadmConfig = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\ncontrolPlaneEndpoint: lb.example.test:443\napiServer: {certSANs: [NEW.example.test, 'not a name']}\n"
			})
			p.want(exitNeedsAction, "status", "apiserver.crt does not list "+newName, "controlPlaneEndpoint", "!not a name")
			p.unchanged(func() { p.want(exitOK, "run") })
			p.want(exitOK, timer, "Adding the name lb.example.test, the name "+newName, "this node's turn", "!Restarting")
			p.wantNames(newName, "lb.example.test")
			p.unchanged(func() { p.want(exitOK, timer) })
		},
		"a configured name waits for the other nodes, but the Service's address does not": func(p *plane) {
			p.boot()
			p.SwitchOffPeer()
			p.unchanged(func() { p.want(exitFailed, "certs add-san "+newName, "is not ready") })
			p.damage(testplane.Damage{Kind: testplane.Name, File: "apiserver", Pick: 2})
			p.want(exitOK, timer, "Adding the name kubernetes.default.svc")
		},
		"only a person adds a group": func(p *plane) {
			p.damage(testplane.Damage{Kind: testplane.Group, File: "apiserver-kubelet-client"})
			p.boot()
			p.unchanged(func() { p.want(exitFailed, timer, "not allowed to do its job", repairStep) })
			p.want(exitOK, "run --renew-control-plane", "Adding the group kubeadm:cluster-admins")
		},
		"an addition does not shorten a certificate's life": func(p *plane) {
			p.IssueLeaf("apiserver", nil, -day, 5*testpki.Year)
			p.boot()
			p.API.Change(func(b *testnode.Behaviour) { b.KubeadmConfig += "certificateValidityPeriod: 8760h\n" })
			p.want(exitOK, timer, "Adding the name")
			if chain, _ := certutil.ParseCertsPEM(p.Read(serverCertificate)); time.Until(chain[0].NotAfter) < 4*testpki.Year {
				p.t.Errorf("it now expires on %v", chain[0].NotAfter)
			}
		},
		"add-san signs, proves and records": func(p *plane) {
			p.boot()
			config := p.kubeadmConfig()
			p.unchanged(func() {
				for _, bad := range []string{"https://a.test", "a.test:6443", "a,b", "10.0.0.256", "a_b.test", "a..test", "10.0.0.0/8", strings.Repeat("a", 64) + ".test", testnode.Token} {
					p.want(exitFailed, "certs add-san "+newName+" "+bad, "!0123456789abcdef")
				}
				p.want(exitOK, "certs add-san --dry-run "+newName, "Would write")
			})
			if p.kubeadmConfig() != config {
				p.t.Fatal("kubeadm-config has changed")
			}
			p.want(exitOK, "certs add-san New.Example.test 2001:DB8::99 *.apps.test", "Proven: this node's API server serves a certificate for *.apps.test, 2001:db8::99, "+newName)
			p.wantNames(newName, "2001:db8::99", "x.apps.test")
			if config := p.kubeadmConfig(); !strings.Contains(config, newName) || !strings.Contains(config, p.Names[0]) {
				p.t.Errorf("kubeadm-config is %s", config)
			}
			p.unchanged(func() { p.want(exitOK, "certs add-san "+newName, "Proven") })
			p.want(exitOK, "status")
		},
		"any later run records the names that an offline add-san could not": func(p *plane) {
			p.boot()
			p.run("certs add-san --offline --timeout 10s " + newName)
			p.want(exitNeedsAction, "status", "ProofOwed")
			if p.want(exitOK, "run --unattended"); !strings.Contains(p.kubeadmConfig(), newName) {
				p.t.Errorf("kubeadm-config is %s", p.kubeadmConfig())
			}
			p.want(exitOK, "status")
		},
		"a name that is not served is not recorded": func(p *plane) {
			pair := p.CA.Server(newName)
			p.Write(testnode.PKIDir+"sni.crt", pair.CertPEM())
			p.Write(testnode.PKIDir+"sni.key", pair.KeyPEM())
			// The stand-in ignores this flag, like an API server that was started from another manifest.
			p.replace(serverManifest, "'--client-ca-file", "'--tls-sni-cert-key="+testnode.PKIDir+"sni.crt,"+testnode.PKIDir+"sni.key', '--client-ca-file")
			p.boot()
			p.unchanged(func() { p.want(exitFailed, "certs add-san "+newName, "does not serve a certificate for "+newName) })
			if strings.Contains(p.kubeadmConfig(), newName) {
				p.t.Error("the name is recorded")
			}
		},
		"with an external CA, add-san says what is needed": func(p *plane) {
			p.Remove(testnode.PKIDir + "ca.key")
			p.boot()
			p.unchanged(func() {
				p.want(exitFailed, "certs add-san "+newName, serverCertificate, "needs the name "+newName+", and must keep the names", p.ServiceIP)
			})
		},
		"certs renew takes kubeadm's names": func(p *plane) {
			p.IssueLeaf("etcd/healthcheck-client", nil, -300*day, testpki.Year)
			p.boot()
			p.want(exitOK, "certs renew scheduler.conf etcd-peer", "scheduler.conf\"", "peer.crt\"", "Restarting kube-scheduler", "!healthcheck", "!kubelet.conf")
			if _, output := p.run("certs renew all"); strings.Count(output, "Wrote") != 18 { // four kubeconfigs, and seven certificates with their keys
				p.t.Errorf("not all were renewed:\n%s", output)
			}
			p.wantNames()
			p.want(exitOK, "status")
			p.Remove(testnode.PKIDir + "front-proxy-ca.key")
			p.unchanged(func() { p.want(exitFailed, "certs renew front-proxy-client", "key is not on this node") })
		},
		"only a person recreates what is lost": func(p *plane) {
			p.boot()
			for _, file := range []string{"admin.conf", "super-admin.conf", "pki/front-proxy-client.crt", "pki/apiserver-kubelet-client.crt", "pki/apiserver-kubelet-client.key", "pki/etcd/healthcheck-client.crt"} {
				p.Remove("/etc/kubernetes/" + file)
			}
			p.want(exitNeedsAction, "status", "admin.conf is missing", "healthcheck-client.crt is missing", "!super-admin")
			p.unchanged(func() { p.want(exitFailed, timer, repairStep) })
			p.want(exitOK, "run --renew-control-plane", "!super-admin")
			p.want(exitOK, "certs renew super-admin.conf")
			p.wantNames()
			p.want(exitOK, "status")
		},
		"an edit that would break a connection is refused": func(p *plane) {
			p.damage(testplane.Damage{Kind: testplane.Name, File: "apiserver", Pick: 2})
			p.boot()
			p.want(exitOK, timer)
			p.unchanged(func() { p.want(exitFailed, "rollback", "the connection from a pod to the API server would not work") })
		},
		"a certificate outside kubeadm's files is checked too": func(p *plane) {
			pair := p.LoadCA("etcd/ca").Issue(testpki.Spec{NotBefore: time.Now().Add(-2 * testpki.Year)})
			p.Write("/etc/kubernetes/own/client.crt", pair.CertPEM())
			p.Write("/etc/kubernetes/own/client.key", pair.KeyPEM())
			p.replace(serverManifest, "pki/apiserver-etcd-client", "own/client")
			p.boot()
			p.want(exitNeedsAction, "status", "/etc/kubernetes/own/client.crt expired", "have its issuer replace it", "!"+repairStep)
		},
		"the kubelet's certificate counts only if the API server verifies it": func(p *plane) {
			p.replace(serverManifest, "'--client-ca-file", "'--kubelet-certificate-authority="+testnode.PKIDir+"ca.crt', '--client-ca-file")
			p.boot()
			p.want(exitNeedsAction, "status", "kubelet.crt", "serverTLSBootstrap", "--kubelet-certificate-authority")
		},
		"what the running servers do counts as well as the files": func(p *plane) {
			p.boot()
			p.API.Change(func(b *testnode.Behaviour) { b.RefusesTokens = true })
			p.want(exitNeedsAction, "status", "refuses a token that it has just signed")
			p.API.Change(func(b *testnode.Behaviour) { b.RefusesTokens = false })
			p.SwitchOffOwnEtcd()
			p.want(exitUnproven, "status", "could not check the connection from the API server to etcd")
		},
		"a node that has lost its record proves its pods, and gives the turn back": func(p *plane) {
			p.boot()
			p.RejectNewCertificates("kube-scheduler")
			p.want(exitUnproven, "certs renew scheduler.conf --timeout 8s", "Keeping the Lease")
			p.Remove("/var/lib/kubeadm-finalize")
			p.want(exitNeedsAction, "status", "has lost its record", repairStep)
			p.want(exitUnproven, "run --renew-control-plane --timeout 8s", "Keeping the Lease")
			p.AcceptAnyCertificate("kube-scheduler")
			p.want(exitOK, "run --renew-control-plane", "Proven: kube-scheduler", "Released the Lease")
			p.want(exitOK, "status")
		},

		"a pod that keeps exiting is named, with its last error": func(p *plane) {
			p.boot()
			const prefix = "2000-01-01T00:05:00.000000001Z stderr F "
			p.Crash("kube-controller-manager", prefix+"E0101 00:05:00.000000 1 run.go:72] \"command failed\" err=\"no \x1b[2Jluck with "+testnode.Token+"\"\n"+prefix+"I0101 00:05:00.000001 1 a.go:1] bye\n")
			p.want(exitNeedsAction, "status", `StaticPodFailing: the static pod kube-controller-manager is not running`, `err="no \x1b[2Jluck with abcdef.`, "!0123456789abcdef", "!bye")
			p.Crash("etcd", prefix+`{"level":"fatal","msg":"discovery failed","error":"open peer.key: permission denied","stacktrace":"main.main"}`+"\n")
			p.want(exitNeedsAction, "status", "discovery failed: open peer.key: permission denied", "!stacktrace", "!kube-controller-manager is not")
		},
		"a pod is not healthy between two crashes": func(p *plane) {
			p.boot()
			p.Crash("kube-controller-manager", "2000-01-01T00:05:00Z stderr F starting\n2000-01-01T00:05:20Z stderr F E0101 00:05:20.000000 1 a.go:1] no luck\n")
			p.AcceptAnyCertificate("kube-controller-manager")
			p.want(exitUnproven, "status", "kube-controller-manager has just been restarted", "no luck")
			p.want(exitOK, "status")
		},
		"so is a pod that is not kubeadm's": func(p *plane) {
			p.boot()
			p.AddStaticPod("keeper", testnode.AdminConf)
			p.Pass(5 * time.Minute)
			p.want(exitOK, "status")
			p.Crash("keeper", "out of luck\n")
			p.want(exitNeedsAction, "status", "the static pod keeper is not running", "out of luck")
		},
		"a manifest that is there twice, or not at all": func(p *plane) {
			p.boot()
			p.Write("/etc/kubernetes/manifests/.hidden", p.Read(serverManifest))
			p.Write("/etc/kubernetes/manifests/README", []byte("{ not a pod"))
			p.want(exitOK, "status")
			p.Write(serverManifest+".bak", p.Read(serverManifest))
			p.want(exitNeedsAction, "status", "ManifestDuplicated", serverManifest+".bak")
			p.Crash("kube-scheduler", "")
			orFail(p.t, os.Remove(p.Path("/etc/kubernetes/manifests/kube-scheduler.yaml")))
			p.want(exitNeedsAction, "status", "kube-scheduler has no manifest")
		},
		"an address that the machine has lost": func(p *plane) {
			p.boot()
			p.LoseAddress("127.0.0.1")
			p.SetOutage(true)
			p.want(exitNeedsAction, "status", "etcd.yaml uses 127.0.0.1, which is not an address of this machine", "!--set-server")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { play(newPlane(t, rand.New(rand.NewPCG(1, 0)))) })
		})
	}
}

func TestRootsKubeconfigFollowsAdminConf(t *testing.T) {
	const file = "/root/.kube/config"
	t.Parallel()
	asJSON := func(content []byte) []byte {
		converted, err := yaml.YAMLToJSON(content)
		orFail(t, err)
		return converted
	}
	for name, save := range map[string]func([]byte) []byte{
		"a copy": bytes.Clone,
		"JSON":   asJSON,
		"with a BOM, CRLF, a comment and another user": func(content []byte) []byte {
			return bytes.ReplaceAll(slices.Concat([]byte("\ufeff# mine\n\n"), content, []byte("- name: other\n  user: {token: kept}\n")), []byte("\n"), []byte("\r\n"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPlane(t, rand.New(rand.NewPCG(1, 0)))
				p.boot()
				p.Write(file, save(p.Read(testnode.AdminConf)))
				p.want(exitOK, "certs renew all", file)
				if !bytes.Equal(p.Read(file), save(p.Read(testnode.AdminConf))) {
					t.Error("the file is not the same copy of the new admin.conf")
				}
			})
		})
	}
	t.Run("other files are left alone, and reported in time", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			const others = "/home/ops/.kube/config"
			p := newPlane(t, rand.New(rand.NewPCG(1, 0)))
			p.boot()
			p.Write(others, p.Read(testnode.AdminConf))
			p.Symlink(others, file)
			p.Pass(100 * day)
			p.want(exitOK, "certs renew all", "!Wrote \""+others, "info AdminCopyStale: "+others)
			p.Remove(file)
			p.Write(file, p.Read(others))
			p.want(exitOK, "certs renew admin.conf", "!Wrote \""+file)
			p.Pass(234 * day)
			p.run("run --renew-control-plane")
			p.want(exitOK, "status")
			p.Pass(2 * day)
			p.want(exitNeedsAction, "status", "warning AdminCopyStale: "+others, "sudo cat /etc/kubernetes/admin.conf >"+others)
		})
	})
}
