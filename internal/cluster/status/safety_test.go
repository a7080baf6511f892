package status

import (
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const day = testpki.Day

// protected is the report of a sound node whose kubelet's certificate has 200 days left.
func protected(findings ...api.ReportedFinding) api.TimerUpdate {
	report := testcluster.Lasting(200*day, findings...)
	report.Protected = true
	report.Certificates = map[string]time.Time{api.KubeletServing: testcluster.Now.Add(100 * day)}
	report.Limit = api.Limit{Time: testcluster.Now.AddDate(10, 0, 0), Cause: api.LimitCA, Certificate: "ca", File: "/etc/kubernetes/pki/ca.crt"}
	return api.TimerUpdate{NodeReport: report}
}

func limitedTo(left time.Duration, cause api.LimitCause) api.TimerUpdate {
	update := protected()
	update.Limit = api.Limit{Time: testcluster.Now.Add(left), Cause: cause, Certificate: "apiserver", File: "/pki/apiserver.crt"}
	return update
}

func TestTheAnswer(t *testing.T) {
	const (
		untilCA = `Safe until 2036-06-01, when the CA "ca" expires. 2 of 2 nodes are protected.`
		unknown = "It is not known until when the cluster is safe, because there is no recent and complete report from w2. 1 of 2 nodes are protected."
		byCSR   = `Safe until 2026-12-18, when the certificate "kubelet-client" expires. 2 of 2 nodes are protected.`
	)
	running := func(update api.TimerUpdate, age time.Duration, more ...func(*testcluster.Fixture)) func(*testcluster.Fixture) {
		return func(f *testcluster.Fixture) {
			f.Node("w2", "True", 0)
			f.PublishAsTimer("w2", update, age)
			for _, change := range more {
				change(f)
			}
		}
	}
	for name, tc := range map[string]struct {
		second      func(*testcluster.Fixture)
		answer      string
		detail      string
		needsAction bool
	}{
		"all is well":                   {running(protected(), 0), untilCA, "/etc/kubernetes/pki/ca.crt on the node w1", false},
		"after the timer's longest gap": {running(protected(), api.TimerHeartbeat+api.TimerGap), untilCA, "2 healthy", false},
		"no report":                     {func(f *testcluster.Fixture) { f.Node("w2", "True", 0) }, unknown, "kubeadm-finalize install", false},
		"a timer that has stopped":      {running(protected(), 4*time.Hour), unknown, "warning NodeUnprotected", true},
		"an agent does not hide that": {running(protected(), 4*time.Hour, func(f *testcluster.Fixture) { f.Publish("w2", testcluster.Lasting(200*day), 0) }),
			unknown, "warning NodeUnprotected", true},
		"nor what only the timer sees": {func(f *testcluster.Fixture) {
			f.Node("w2", "True", 0)
			f.Publish("w2", testcluster.Lasting(200*day), 20*time.Minute)
			f.PublishAsTimer("w2", protected(api.ReportedFinding{Code: api.StoreNotWritable.Code, Severity: api.Warning}), 0)
		}, untilCA, "StoreNotWritable", true},
		"the timer has seen what the agent cannot": {running(protected(), 0, func(f *testcluster.Fixture) {
			f.Publish("w2", testcluster.Lasting(200*day, api.ReportedFinding{Code: api.NotChecked.Code, Severity: api.Info}), 0)
		}), untilCA, "2 healthy", false},
		"a certificate from elsewhere": {running(limitedTo(90*day, api.LimitExternal), 0),
			`Safe until 2026-08-30, when the certificate "apiserver" expires. 2 of 2 nodes are protected.`, "/pki/apiserver.crt on the node w2.\n  to fix it: have the certificate's issuer", false},
		"it is nearly due": {running(limitedTo(3*day, api.LimitExternal), 0),
			`Safe until 2026-06-04, when the certificate "apiserver" expires. 2 of 2 nodes are protected.`, "warning SafeUntilSoon", true},
		"it has expired": {running(limitedTo(-3*day, api.LimitExternal), 0),
			`Not safe since 2026-05-29, the date on which the certificate "apiserver" expires. 2 of 2 nodes are protected.`, "", true},
		"nothing approves CSRs": {running(protected(), 0, func(f *testcluster.Fixture) { f.Unbind(testcluster.RotationBinding) }), byCSR, "", true},
		"nothing signs them":    {running(protected(), 0, (*testcluster.Fixture).StopController), byCSR, "", true},
		"nor any for serving": {running(protected(), 0, func(f *testcluster.Fixture) {
			f.CSR("w2", time.Hour, testcluster.Signer(certificatesv1.KubeletServingSignerName))
		}), `Safe until 2026-09-09, when the certificate "kubelet-serving" expires. 2 of 2 nodes are protected.`, "", true},
		"a node that is off": {func(f *testcluster.Fixture) {
			f.Node("w2", "Unknown", 9*day)
			f.PublishAsTimer("w2", protected(), 9*day)
		}, "Safe until 2026-12-18, when a node that is off can no longer rejoin by itself. 2 of 2 nodes are protected.", "switch the node on", true},
	} {
		t.Run(name, func(t *testing.T) {
			f := testcluster.New(t)
			f.Node("w1", "True", 0)
			f.PublishAsTimer("w1", protected(), 0)
			tc.second(f)
			text, status := textOf(f), statusOf(f)
			if !strings.HasSuffix(text, "\n"+tc.answer+"\n") || !strings.Contains(text, tc.detail) || status.NeedsAction != tc.needsAction || (status.SafeUntil == nil) != (tc.answer == unknown) {
				t.Errorf("safeUntil is %v and needsAction is %t:\n%s", status.SafeUntil, status.NeedsAction, text)
			}
		})
	}
}

func TestATimerAndAnAgentDoNotOverwriteEachOther(t *testing.T) {
	f := testcluster.New(t)
	f.Node("w1", "True", 0)
	condition := func() string {
		node, err := f.CoreV1().Nodes().Get(t.Context(), "w1", metav1.GetOptions{})
		f.Must(err)
		agent, err := api.PublishedOn(node)
		f.Must(err)
		switch found := api.ConditionOf(node, api.ConditionType); {
		case found == nil:
			return "none"
		case agent != nil:
			return "the agent's " + found.Reason
		default:
			return "the timer's " + found.Reason
		}
	}
	run := func(update api.TimerUpdate, age time.Duration, writes bool, want string) {
		t.Helper()
		if wrote := f.PublishAsTimer("w1", update, age); wrote != writes || condition() != want {
			t.Fatalf("wrote: %t, and the condition is %s", wrote, condition())
		}
	}
	due := protected(api.ReportedFinding{Code: api.RenewalDue.Code, Severity: api.Warning})
	run(protected(), 10*time.Hour, true, "the timer's CredentialHealthy")
	run(protected(), 10*time.Hour-59*time.Minute, false, "the timer's CredentialHealthy")
	run(protected(), 9*time.Hour, true, "the timer's CredentialHealthy")
	f.Publish("w1", testcluster.Lasting(200*day), 9*time.Hour)
	run(protected(), 9*time.Hour, false, "the agent's CredentialHealthy")
	run(due, 9*time.Hour, true, "the agent's CredentialHealthy")
	run(due, 7*time.Hour, true, "the timer's RenewalDue") // the agent has gone
	due.Last = true
	run(due, 7*time.Hour, true, "none")
	run(due, 7*time.Hour, false, "none")
}

func TestWhatWithdrawsAReturnDate(t *testing.T) {
	const node = "t900"
	for name, change := range map[string]func(*testcluster.Fixture){
		"nothing": nil,
		"the Secret is deleted": func(f *testcluster.Fixture) {
			f.Must(f.CoreV1().Secrets(metav1.NamespaceSystem).Delete(t.Context(), "bootstrap-token-abcdef", metav1.DeleteOptions{}))
		},
		"the binding is deleted":                func(f *testcluster.Fixture) { f.Unbind(api.RecoveryRolePrefix + "abcdef") },
		"the timer had stopped before the node": func(f *testcluster.Fixture) { f.PublishAsTimer(node, protected(), day) },
		"the node says so": func(f *testcluster.Fixture) {
			f.PublishAsTimer(node, api.TimerUpdate{NodeReport: protected().NodeReport, CannotReturn: true}, time.Hour)
		},
		"its agent finds the token unusable": func(f *testcluster.Fixture) {
			f.Publish(node, testcluster.Lasting(day, api.ReportedFinding{Code: api.RecoveryTokenUnusable.Code, Severity: api.Info}), time.Hour)
		},
	} {
		f := offFleet(t)
		f.PublishAsTimer(node, protected(), time.Hour)
		if change != nil {
			change(f)
		}
		for _, found := range statusOf(f).Nodes {
			if found.Name == node && found.ReturnsUntil.IsZero() != (change != nil) {
				t.Errorf("%s: it returns until %v", name, found.ReturnsUntil)
			}
		}
	}
}

func TestATokensCSRForSomebodyElse(t *testing.T) {
	key := testpki.NewCA(testpki.Spec{}).Key
	byToken := func(user, group string) testcluster.CSREdit {
		return func(csr *certificatesv1.CertificateSigningRequest) {
			request, err := cert.MakeCSR(key, &pkix.Name{CommonName: user, Organization: []string{group}}, nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			csr.Spec.Request, csr.Spec.Groups = request, []string{api.RecoveringGroup}
		}
	}
	own, other := byToken("system:node:w1", "system:nodes"), byToken("system:node:w2", "system:nodes")
	for name, tc := range map[string]struct {
		edits []testcluster.CSREdit
		want  string
		step  string
	}{
		"its own":        {[]testcluster.CSREdit{own}, "[CSRNotApproved/error]", ""},
		"another node":   {[]testcluster.CSREdit{other}, "[ForeignCSR/warning]", "do not approve"},
		"another group":  {[]testcluster.CSREdit{byToken("system:node:w1", "system:masters")}, "[ForeignCSR/warning]", "do not approve"},
		"another signer": {[]testcluster.CSREdit{own, testcluster.Signer(certificatesv1.KubeAPIServerClientSignerName)}, "[ForeignCSR/warning]", "do not approve"},
		"approved":       {[]testcluster.CSREdit{other, testcluster.Marked("Approved"), testcluster.IssuedFor(day)}, "[ForeignCSR/warning]", "ca rotate"},
		"denied":         {[]testcluster.CSREdit{other, testcluster.Marked("Denied")}, "[]", ""},
	} {
		f := testcluster.New(t)
		f.Node("w1", "True", 0)
		f.CSR("w1", time.Hour, tc.edits...)
		status := statusOf(f)
		if got := summarize(status.Findings); got != tc.want || !strings.Contains(textOf(f), tc.step) || (len(status.Nodes[0].Findings) > 0) != (name == "its own") {
			t.Errorf("%s: got %s", name, textOf(f))
		}
	}
}

func TestATimeInAReportCannotBreakTheOutput(t *testing.T) {
	for _, odd := range []string{"9999-12-31T23:59:59-10:00", "0000-01-01T00:00:00+10:00", "2027-01-01T00:00:00+24:00"} {
		for _, written := range []string{odd, testcluster.Now.Format(time.RFC3339)} {
			f := testcluster.New(t)
			report := fmt.Sprintf(`{"time": %q, "findings": [], "expires": %[2]q, "nextStartExpires": %[2]q, "limit": {"time": %[2]q}, "certificates": {"ca": %[2]q}}`, written, odd)
			f.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1", Annotations: map[string]string{api.TimerReportAnnotation: report}}})
			if _, err := json.Marshal(statusOf(f)); err != nil {
				t.Errorf("%s: %v", report, err)
			}
		}
	}
}
