//go:build e2e || soak

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const (
	asAdministrator     = "--kubeconfig=/etc/kubernetes/admin.conf"
	rotationBindingName = "kubeadm:node-autoapprove-certificate-rotation"
)

// fleetStatus is "cluster status -o json" as a script would read it.
type fleetStatus struct {
	NeedsAction bool
	Findings    fleetFindings
	Nodes       []fleetNode
}

type fleetNode struct {
	Name, State                         string
	Rotation                            *bool
	Expires, NextStartExpires, Reported time.Time
	Findings                            fleetFindings
}

type fleetFindings []finding

func (findings fleetFindings) codes() []string {
	var codes []string
	for _, finding := range findings {
		if finding.Severity != "info" {
			codes = append(codes, finding.Code)
		}
	}
	slices.Sort(codes)
	return codes
}

func (s fleetStatus) node(name string) fleetNode {
	for _, node := range s.Nodes {
		if node.Name == name {
			return node
		}
	}
	return fleetNode{}
}

// readFleetStatus also checks that the exit code agrees with the output.
func readFleetStatus(cp *lab.Node, flags ...string) fleetStatus {
	cp.T().Helper()
	result := cp.Exec(append([]string{lab.Binary, "cluster", "status", "-o", "json", asAdministrator}, flags...)...)
	var status fleetStatus
	result.Decode(&status)
	result.WantExit(map[bool]int{false: 0, true: 2}[status.NeedsAction])
	return status
}

// waitForClusterFindings waits until exactly these findings about the whole cluster need action.
func waitForClusterFindings(t testing.TB, cp *lab.Node, codes ...string) (status fleetStatus) {
	t.Helper()
	slices.Sort(codes)
	lab.Eventually(t, 4*time.Minute, func() error {
		if status = readFleetStatus(cp); !slices.Equal(status.Findings.codes(), codes) {
			time.Sleep(time.Second)
			return fmt.Errorf("the findings are %+v, want %q", status.Findings, codes)
		}
		return nil
	})
	return status
}

// forgetReports makes "cp" a node that has never reported, whatever earlier tests have run on it.
func forgetReports(c *lab.Cluster) {
	c.Kubectl("patch", "node", "cp", "--subresource=status", "-p", `{
		"metadata": {"annotations": {"kubeadm-finalize.github.io/report": null, "kubeadm-finalize.github.io/timer-report": null}},
		"status": {"conditions": [{"type": "KubeletCredentialProblem", "$patch": "delete"}]}}`)
}
