package status

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestAHaltCountsOnlyOnEvidenceThatATenantCannotForge(t *testing.T) {
	const (
		due          = `"findings":[{"code":"RenewalDue","severity":"warning","message":"it is due"}]`
		movedHealthy = `{"leaseNamespace":"moved","findings":[]}`
		movedDue     = `{"leaseNamespace":"moved",` + due + `}`
		reportingDue = `{"leaseNamespace":"",` + due + `}`

		halted, ignored = "[RepairHalted/error]", "[]"
	)
	for name, test := range map[string]struct {
		report     string
		stale      bool
		namespaces []string // of the halts; a finding must be about the last
		want       string
	}{
		"the manifests' namespace":               {namespaces: []string{"kubeadm-finalize"}, want: halted},
		"the manifests' namespace, agents moved": {report: movedHealthy, namespaces: []string{"kubeadm-finalize"}, want: ignored},
		"the namespace that the agents name":     {report: movedHealthy, namespaces: []string{"moved"}, want: halted},
		"the same, with the node cut off":        {report: movedHealthy, stale: true, namespaces: []string{"moved"}, want: halted},
		"a tenant's, with no agents":             {namespaces: []string{"tenant"}, want: ignored},
		"a tenant's, naming a broken node":       {report: movedDue, namespaces: []string{"tenant"}, want: ignored},
		"a tenant's, where agents only report":   {report: reportingDue, namespaces: []string{"tenant"}, want: ignored},
		"a tenant's does not hide the real one":  {report: movedDue, namespaces: []string{"a-tenant", "moved"}, want: halted},
	} {
		t.Run(name, func(t *testing.T) {
			f := testcluster.New(t)
			f.Node("w1", "True", 0)
			if test.report != "" {
				condition, age := testcluster.Lasting(testpki.Day), 0*testpki.Day
				if strings.Contains(test.report, due) {
					condition = testcluster.Lasting(testpki.Day, anError)
				}
				if test.stale {
					age = testpki.Day
				}
				f.Publish("w1", condition, age)
				f.Annotate("w1", test.report)
			}
			for _, namespace := range test.namespaces {
				f.Add(turns.Halt{Namespace: namespace, Node: "w1", Reason: "its author's words"}.Lease())
			}
			findings := statusOf(f).Findings
			if got := summarize(findings); got != test.want {
				t.Fatalf("findings are %s, want %s", got, test.want)
			}
			for _, finding := range findings {
				if !strings.Contains(finding.Remedy, test.namespaces[len(test.namespaces)-1]) || !strings.Contains(finding.Message, "its author's words") {
					t.Errorf("the finding is %+v", finding)
				}
			}
		})
	}
}

func TestATurnThatIsNotGivenBackIsAHalt(t *testing.T) {
	for name, test := range map[string]struct {
		age     time.Duration
		failure error
		want    string
	}{
		"at work": {age: time.Minute},
		"lost":    {age: time.Hour, want: `node "cp2" has not finished`},
		"failed":  {age: time.Minute, failure: errors.New("no\nleader"), want: `on node "cp2" has failed: no`},
	} {
		t.Run(name, func(t *testing.T) {
			f := testcluster.New(t)
			read := func() kube.Turn {
				turn, err := kube.ReadTurn(t.Context(), f.Client().API)
				f.Must(err)
				return turn
			}
			f.Must(read().Take(t.Context(), "cp2", f.Client().Clock.Local().Add(-test.age), 5*time.Minute))
			if test.failure != nil {
				f.Must(read().Fail(t.Context(), test.failure))
			}
			snapshot, err := Observe(t.Context(), f.Client(), func(Progress) {})
			f.Must(err)
			var got string
			for _, finding := range snapshot.Status(Filter{}).Findings {
				got += finding.Message
			}
			if !strings.Contains(got, test.want) || (got == "") != (test.want == "") || strings.Contains(got, "\n") {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
