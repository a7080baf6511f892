package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// showKubelet makes the node's /proc show a kubelet that started after its files were written.
func showKubelet(n *testnode.Node) {
	n.Write("/proc/100/cmdline", []byte("/usr/bin/kubelet\x00--kubeconfig="+testnode.KubeletConf+"\x00--config=/var/lib/kubelet/config.yaml\x00"))
	n.Write("/proc/100/stat", []byte("100 (kubelet) S"+strings.Repeat(" 0", 19))) // started at boot
	n.Write("/proc/stat", fmt.Appendln(nil, "btime", time.Now().Unix()+2))
}

// observeNodeCommands runs the commands on nodes in states that, between them, fill in every optional field.
func observeNodeCommands(t *testing.T, seen facts) {
	ca := testpki.NewCA(testpki.Spec{})
	server := testnode.NewServer(ca, ca.Server())
	defer server.Close()
	on := func(state string, arrange func(*testnode.Node), commands ...string) {
		node := testnode.New(t.TempDir(), ca, server.URL)
		arrange(node)
		for _, command := range commands {
			seen.run(t, state, command, "--rootfs", node.Dir)
		}
	}
	statuses := []string{"status", "status -o json", "status -o prometheus", "status -o nagios", "status -o node-problem-detector"}
	embed := func(n *testnode.Node) { n.Embed(n.Mint(-testpki.Day, testpki.Year)) }
	expire := func(n *testnode.Node) { n.Store(n.Mint(-400*testpki.Day, testpki.Year).PEM()) }
	damage := func(path string) func(*testnode.Node) {
		return func(n *testnode.Node) { n.Write(path, []byte("{")) }
	}

	on("healthy", func(*testnode.Node) {}, append(statuses,
		"version -o text", "version -o json", "run", "run -o json", "rollback", "certs check-expiration -o yaml", "certs request",
		"run --no-such-flag", "no-such-command", "certs")...)
	on("embedded", embed, append(statuses,
		"run --dry-run", "run -o json", "rollback --list -o json", "rollback -o json", "init phase kubelet-finalize all", "upgrade node")...)
	on("expired", expire, append(statuses, "run", "run -o json")...)
	on("unreadable", damage("/var/lib/kubelet/config.yaml"), statuses...)
	on("damaged certificate", damage(testnode.Dated), "certs check-expiration -o json")
	on("damaged CA", damage("/etc/kubernetes/pki/ca.crt"), "certs check-expiration -o json")
	on("CA key", (*testnode.Node).GiveCAKey,
		"certs check-expiration -o json", "certs ensure-client --ca ca --common-name backup --out /backup.pem -o json",
		"certs request --out /w1.csr", "certs sign --node-name w1 /w1.csr", "certs sign --node-name w2 /w1.csr")
	on("managed elsewhere", func(n *testnode.Node) {
		n.Write("/etc/systemd/system/kubelet.service", []byte("[Service]\nExecStart=/usr/bin/kubelet\n"))
	}, "status", "run")
	on("running", showKubelet, "status -o json", "status -o prometheus")
	on("running with no systemd", func(n *testnode.Node) {
		embed(n)
		showKubelet(n)
		n.Remove("/proc/stat") // a kubelet that is known to have just started would be waited for
	}, "run -o json")
}

// run notes the exit code of a command, and the shape of what it prints for programs.
func (f facts) run(t *testing.T, state, command string, more ...string) {
	result := invoke(t.Context(), t, append(strings.Fields("kubeadm-finalize "+command), more...)...)
	f.add("exit-codes", state+":", command, "exits", strconv.Itoa(result.exit))
	switch {
	case strings.HasSuffix(command, "-o json"):
		var object map[string]any
		if err := json.Unmarshal([]byte(result.stdout), &object); err != nil {
			t.Errorf("%s: %s printed no JSON: %v\n%s", state, command, err, result.stderr)
		}
		f.addFields(fmt.Sprint(object["apiVersion"], " ", object["kind"], " "), object)
	case strings.HasSuffix(command, "-o prometheus"):
		f.addMetrics(t, result.stdout)
	}
}

// addFields notes the path and the type of every value in decoded JSON.
func (f facts) addFields(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			f.addFields(path+"."+name, field)
		}
	case []any:
		for _, item := range value {
			f.addFields(path+"[]", item)
		}
	case string:
		f.add("json", path, "string")
	case float64:
		f.add("json", path, "number")
	case bool:
		f.add("json", path, "boolean")
	}
}

func (f facts) addMetrics(t *testing.T, text string) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		t.Errorf("%v in\n%s", err, text)
	}
	for name, family := range families {
		f.add("metrics", name, family.GetType().String())
		for _, metric := range family.Metric {
			for _, label := range metric.Label {
				f.add("metrics", name, "label", label.GetName())
				if label.GetName() == "credential" { // alerts select by its values
					f.add("metrics", name, "label", "credential="+label.GetValue())
				}
			}
		}
	}
}
