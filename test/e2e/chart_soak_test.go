//go:build soak

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// The operator's real definitions are not at hand, so these take any content.
const operatorKind = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// wholeClusterPanel is the one panel that does not depend on the choice of nodes.
const wholeClusterPanel = "Days for which the cluster is safe"

func TestTheChartAndTheDashboard(t *testing.T) {
	c := lab.Private(t, lab.Options{})
	f := newAgentFleet(t, c, 1)
	worker, program := f.workers[0], c.Share(helm(t), "helm")
	release := func(args ...string) {
		f.cp.Must(slices.Concat([]string{program}, args, []string{asAdministrator, "--namespace=kubeadm-finalize", "--wait"})...)
	}
	worker.StopKubelet()
	worker.Embed(worker.Mint(-lab.Day, 100*lab.Day))
	worker.RestartKubelet()
	lab.Eventually(t, time.Minute, worker.Heartbeat)

	before := worker.Mark()
	release("install", "--create-namespace", "kubeadm-finalize", f.manifests+"/chart", "--set=extraHostPaths={/opt}")
	f.waitFor(map[string]string{"cp": "unknown", worker.Name: "warning KubeconfigNotRotating"})
	insist(t, before.Untouched())
	f.cp.Finalize("install").WantExit(0) // the cluster's date is known only when every node reports
	runUnattended(f.cp, "0")
	wantDashboard(f, map[string]string{
		wholeClusterPanel:                   `=> 98\.9`,
		"Nodes that are not protected":      `=> 1 @`,
		"Days to the first expiry":          `=> 98\.9`,
		"Nodes that need action":            `=> 1 @`,
		"Kubelets that would not restart":   `=> 0 @`,
		"Nodes not checked for two days":    `=> 0 @`,
		"Time left by node and certificate": `(?s)\A(.*(certificate="apiserver", node="cp"} => 36[45]\.|next_start\)", node="w1"} => 98\.9)){2}`,
		"Findings":                          `code="KubeconfigNotRotating", node="w1", severity="warning"} => 1 @`,
		"How long each node may be off":     `node="w1"} => 98\.9`,
	})
	f.cp.Finalize("uninstall").WantExit(0)

	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		c.Apply(fmt.Sprintf(operatorKind, kind, strings.ToLower(kind)+"s"))
	}
	c.Kubectl("wait", "--for=condition=Established", "crd", "--all")
	release("upgrade", "kubeadm-finalize", f.manifests+"/chart", "--reuse-values", "--set=repair.enabled=true,podMonitor.enabled=true,prometheusRule.enabled=true")
	f.waitFor(map[string]string{"cp": "healthy", worker.Name: "healthy"})
	worker.WantSound(lab.Pointer)
	inNamespace := func(args ...string) string {
		return c.Kubectl(append([]string{"-n", "kubeadm-finalize", "get"}, args...)...)
	}
	f.cp.Write("/root/rules.json", []byte(inNamespace("prometheusrule", "-o", "jsonpath={.items[0].spec}")), 0o644)
	f.cp.Exec("/share/promtool", "check", "rules", "/root/rules.json").WantExit(0).
		WantOutput(fmt.Sprintf("%d rules found", strings.Count(string(shippedFile(t, "manifests/monitoring/alerts.yaml")), "- alert:")))
	selector, port, _ := strings.Cut(inNamespace("podmonitor", "-o", `go-template={{with (index .items 0).spec}}`+
		`{{range $key, $value := .selector.matchLabels}}{{$key}}={{$value}}{{end}} {{(index .podMetricsEndpoints 0).port}}{{end}}`), " ")
	if ports := inNamespace("pods", "-l", selector, "-o", `jsonpath={..ports[?(@.name=="`+port+`")].containerPort}`); ports != "9847 9847" {
		t.Errorf("the PodMonitor picks the ports %q", ports)
	}

	release("uninstall", "kubeadm-finalize")
	lab.Eventually(t, 2*time.Minute, func() error {
		if left := inNamespace("daemonsets,pods,roles,rolebindings,podmonitors,prometheusrules", "-o", "name"); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
}

// wantDashboard puts each panel's query to a real Prometheus. answers has a pattern for each title.
func wantDashboard(f *agentFleet, answers map[string]string) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	insist(f.t, json.Unmarshal(shippedFile(f.t, "manifests/monitoring/dashboard.json"), &dashboard))
	if len(dashboard.Panels) != len(answers) {
		f.t.Fatalf("there are %d panels and %d answers", len(dashboard.Panels), len(answers))
	}
	f.cp.Write("/run/textfiles/cluster.prom", []byte(f.cp.Finalize("cluster", "status", "-o", "prometheus", asAdministrator).Stdout), 0o644)
	f.cp.Finalize("status", "--metrics-file", "/run/textfiles/node.prom").WantExit(0) // as its timer does, since it has no agent
	f.cp.Must("systemd-run", f.cluster.Share(packagedProgram(f.t, "prometheus-node-exporter", "prometheus-node-exporter"), "node-exporter"),
		"--web.listen-address=127.0.0.1:9100", "--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory=/run/textfiles")
	wantAnswer := f.scrape(f.workers, "127.0.0.1:9100")
	defer f.cp.Must("systemctl", "stop", "scraper")
	for _, panel := range dashboard.Panels {
		want, known := answers[panel.Title]
		if !known {
			f.t.Fatalf("the panel %q has no answer", panel.Title)
		}
		wantAnswer(strings.ReplaceAll(panel.Targets[0].Expr, "$node", ".+"), want)
		if panel.Title != wholeClusterPanel {
			wantAnswer(strings.ReplaceAll(panel.Targets[0].Expr, "$node", "no-such-node"), `\A\s*\z`)
		}
	}
}
