package report

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Status is the output of "status", with the facts that its text needs.
type Status struct {
	api.NodeStatus

	facts *diagnosis.Facts
}

// NewStatus reports on a node, or on the error that kept it from being observed.
func NewStatus(facts *diagnosis.Facts, err error) Status {
	status := Status{api.NodeStatus{Header: api.NewHeader("NodeStatus")}, facts}
	if err != nil {
		if found, ok := errors.AsType[*diagnosis.FindingError](err); ok {
			status.NodeName = found.Node
		}
		status.Findings = []api.Finding{diagnosis.Unobservable(err)}
		status.Verdict = api.VerdictOf(status.Findings)
		return status
	}
	status.NodeName, status.Findings = facts.Name, facts.Findings()
	status.Verdict = api.VerdictOf(status.Findings)
	status.Healthy = status.Verdict == api.VerdictHealthy
	status.Rotation = api.Rotation{Enabled: facts.Kubelet.Rotation, Source: facts.Kubelet.RotationSource}
	if facts.Node != nil {
		status.Kubeconfig = &api.Kubeconfig{Path: facts.Node.Kubeconfig.Path, Form: string(facts.Node.Kubeconfig.Form)}
		status.Server = &api.Server{Address: facts.Node.Endpoint.Address(), State: string(facts.Server.State), ClockSkewSeconds: int64(facts.Server.Skew / time.Second)}
		status.InUse = newCertificate(facts, facts.InUse())
		status.NextStart = newCertificate(facts, facts.NextStart().Credential)
		if token := facts.RecoveryToken(); token.Token != "" {
			status.RecoveryToken = &api.RecoveryToken{ID: token.ID(), Expires: token.Expires}
		}
	}
	for _, found := range facts.OtherCertificates() {
		status.Others = append(status.Others, newOther(found, facts.ServerNow()))
	}
	return status
}

func newOther(found pki.Examined, now time.Time) api.OtherCertificate {
	other := api.OtherCertificate{Name: found.Name, Path: found.Path, Flaw: string(found.Judge(now))}
	if cert := found.Cert(); cert != nil {
		other.Subject, other.Issuer, other.NotBefore, other.NotAfter = cert.Subject.CommonName, cert.Issuer.CommonName, cert.NotBefore, cert.NotAfter
	}
	return other
}

func newCertificate(facts *diagnosis.Facts, found *ondisk.Credential) *api.Certificate {
	if found == nil {
		return nil
	}
	pair := found.Pair
	from, by := facts.RenewalWindow(pair)
	return &api.Certificate{
		Path:      found.Path,
		Subject:   pair.Leaf().Subject.CommonName,
		Standing:  string(facts.Usability(pair)),
		NotBefore: pair.NotBefore(),
		NotAfter:  pair.NotAfter(),
		RenewFrom: from.UTC().Truncate(time.Second),
		RenewBy:   by.UTC().Truncate(time.Second),
	}
}

// Text prints the status for people: the verdict, then what to do about it, and the details last.
func (s Status) Text(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, value string) { fmt.Fprintf(table, "%s:\t%s\n", name, api.Line(value)) }
	row("Status", string(s.Verdict))
	if len(s.Findings) > 0 {
		fmt.Fprintln(table)
		Findings(table, s.Findings)
		fmt.Fprintln(table)
	}
	if s.NodeName != "" {
		row("Node", s.NodeName)
	}
	if s.Kubeconfig != nil {
		s.rows(row)
	}
	if s.facts != nil {
		s.controlPlaneRow(row)
	}
	if token := s.RecoveryToken; token != nil && s.facts.CanRecover() {
		row("Recovery", fmt.Sprintf("token %s, until %s", token.ID, pki.Moment(token.Expires)))
	}
	if s.Protection != nil {
		row("Protected", s.Protection.String())
		writeRemedy(table, "  ", s.Protection.Remedy)
	}
	return table.Flush()
}

func (s Status) rows(row func(name, value string)) {
	facts := s.facts
	describe := func(found *ondisk.Credential) string { return found.Path + " " + facts.DescribeUsability(found.Pair) }
	row("Rotation", facts.DescribeRotation())
	row("Kubeconfig", fmt.Sprintf("%s (%s)", s.Kubeconfig.Path, s.Kubeconfig.Form))
	if s.Server.Address != "" {
		row("API server", fmt.Sprintf("%s (%s)", facts.Node.Endpoint.Route(), s.Server.State))
	}

	switch inUse := facts.InUse(); {
	case inUse != nil:
		row("In use", describe(inUse))
	case facts.Kubelet.Process == nil:
		row("In use", "none (no kubelet is running)")
	default:
		row("In use", "unknown (the certificate that the kubelet loaded is no longer on disk)")
	}

	start := facts.NextStart()
	switch {
	case start.Exit != nil || facts.OtherStartFault() != nil:
		row("Next start", "the kubelet would exit")
	case start.Bootstraps():
		row("Next start", "the kubelet would bootstrap from "+facts.Node.Bootstrap.Path)
	default:
		row("Next start", describe(start.Credential))
	}

	switch next := s.NextStart; {
	case next == nil || !facts.Usability(start.Credential.Pair).MayWork():
	case s.Rotation.Enabled:
		row("Rotates", fmt.Sprintf("between %s and %s", pki.Moment(next.RenewFrom), pki.Moment(next.RenewBy)))
	default:
		row("Due", pki.Moment(next.RenewFrom))
	}
}

func (s Status) controlPlaneRow(row func(name, value string)) {
	name := "Control plane"
	if s.facts.EtcdHost != nil {
		name = "External etcd"
	}
	leaves := slices.DeleteFunc(slices.Clone(s.facts.ControlPlane.Leaves), func(leaf controlplane.Certificate) bool { return leaf.Cert() == nil })
	switch broken := s.facts.BrokenLeaves(); {
	case broken != nil:
		row(name, "these certificates cannot work: "+strings.Join(broken, ", "))
	case len(leaves) > 0:
		first := slices.MinFunc(leaves, func(a, b controlplane.Certificate) int { return a.Cert().NotAfter.Compare(b.Cert().NotAfter) })
		row(name, fmt.Sprintf("%s; the first to expire is %s (%s)", api.Plural(len(leaves), "certificate"), first.Name, pki.Moment(first.Cert().NotAfter)))
	}
}
