//go:build e2e || soak

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// trouble is a broken node. Its test reads the first finding of "status", follows the step that
// that prints, to the letter, and requires a working node.
type trouble struct {
	name string
	// code must be the first finding, or else one that shares its step.
	code   string
	damage damage // it also starts the kubelet
	says   []string
	// notBlamed is a finding that would name the wrong cause.
	notBlamed string
	// choose picks one line of a step that offers several ways.
	choose string
	// byHand does the part of a step that is not a command.
	byHand damage
	// then makes further assertions.
	then damage
}

const (
	labServer = "10.77.0.10:6443"
	// stepFile is what a step calls FILE.
	stepFile = "/root/step-file"
	// askTheNode is the one step that changes nothing. It must find the trouble, and so exit 2.
	askTheNode = "kubeadm-finalize status"
)

type finding struct{ Code, Severity, Message, Remedy string }

func statusOf(n *lab.Node) (findings []finding, verdict string) {
	var status struct {
		Verdict  string
		Findings []finding
	}
	n.Exec(lab.Binary, "status", "-o", "json").Decode(&status)
	return status.Findings, status.Verdict
}

// awaitFinding returns all findings once one has the code.
func awaitFinding(n *lab.Node, code string) (findings []finding, at int) {
	n.T().Helper()
	lab.Eventually(n.T(), 2*time.Minute, func() error {
		findings, _ = statusOf(n)
		if at = slices.IndexFunc(findings, func(f finding) bool { return f.Code == code }); at < 0 {
			time.Sleep(500 * time.Millisecond)
			return fmt.Errorf("want %s, got %+v", code, findings)
		}
		return nil
	})
	return findings, at
}

func wantHealthy(n *lab.Node) {
	n.T().Helper()
	lab.Eventually(n.T(), time.Minute, func() error {
		if findings, verdict := statusOf(n); verdict != "healthy" {
			time.Sleep(500 * time.Millisecond)
			return fmt.Errorf("the verdict is %q: %+v", verdict, findings)
		}
		return nil
	})
}

func (tr trouble) run(t *testing.T, n *lab.Node) {
	tr.damage(n)
	findings, at := awaitFinding(n, tr.code)
	n.Finalize("status").WantOutput(tr.says...)
	if slices.ContainsFunc(findings, func(f finding) bool { return f.Code == tr.notBlamed }) {
		t.Errorf("%s is not the cause: %+v", tr.notBlamed, findings)
	}
	if first, named := commandsIn(findings[0].Remedy), commandsIn(findings[at].Remedy); !slices.Equal(first, named) {
		t.Errorf("the first step is %q, and that of %s is %q", first, tr.code, named)
	}
	if tr.byHand != nil {
		tr.byHand(n)
	}
	step := findings[0].Remedy
	if tr.choose != "" {
		lines := strings.Split(step, "\n")
		step = lines[slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, tr.choose) })]
	}
	follow(n, step)
	wantHealthy(n)
	n.WantSound(lab.Pointer)
	if tr.then != nil {
		tr.then(n)
	}
}

// stepCommand matches a command that is a whole line, or ends one after a colon and two spaces.
var stepCommand = regexp.MustCompile(`(?m)^(?:(.*): {2,})?((?:kubeadm-finalize|kubeadm|kubectl|systemctl|rm) .*)$`)

func commandsIn(step string) (commands []string) {
	for _, match := range stepCommand.FindAllStringSubmatch(step, -1) {
		commands = append(commands, match[2])
	}
	return commands
}

// follow runs a step's commands where it says, and pastes what each prints into the next.
func follow(n *lab.Node, step string) {
	n.T().Helper()
	var printed string
	for _, match := range stepCommand.FindAllStringSubmatch(step, -1) {
		where, command := n, strings.NewReplacer("HOST:6443", labServer, "FILE", stepFile).Replace(match[2])
		if strings.HasSuffix(match[1], "control-plane node") {
			where = n.Cluster.Node("cp")
		}
		result := where.ExecWithInput(printed, "env", "KUBECONFIG=/etc/kubernetes/admin.conf", "bash", "-c", command)
		printed = result.WantExit(map[bool]int{false: 0, true: 2}[command == askTheNode]).Stdout
		if !strings.Contains(command, "token create") {
			n.T().Log(result)
		}
	}
}

func started(steps ...damage) damage { return inTurn(append(steps, startAndSettle)...) }

// naming makes kubelet.conf name another address. The lab's apiserver.crt does not list localhost, as other installers' do.
func naming(address string) damage {
	return func(n *lab.Node) {
		editKubeletConf(n, func(config *clientcmdapi.Config) {
			for _, cluster := range config.Clusters {
				cluster.Server = "https://" + address
				if strings.HasPrefix(address, "127.") {
					cluster.TLSServerName = "kubernetes"
				}
			}
		})
	}
}

func embeddingCA(n *lab.Node, ca *testpki.CA) {
	editKubeletConf(n, func(config *clientcmdapi.Config) {
		for _, cluster := range config.Clusters {
			cluster.CertificateAuthorityData = ca.CertPEM()
		}
	})
}

func configuring(lines string) damage {
	return func(n *lab.Node) { n.Write(lab.KubeletConfig, append(n.Read(lab.KubeletConfig), lines...), 0o644) }
}

func runTroubles(troubles []trouble, nodes ...*lab.Node) {
	var cases lab.Subtests
	for _, tr := range troubles {
		cases.Add(tr.name, tr.run)
	}
	cases.Run(nodes...)
}
