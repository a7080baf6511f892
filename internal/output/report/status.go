package report

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// Status is the output of "status".
type Status struct {
	Header
	NodeName   string              `json:"nodeName"`
	Healthy    bool                `json:"healthy"`
	Rotation   Rotation            `json:"rotation"`
	Kubeconfig *Kubeconfig         `json:"kubeconfig,omitempty"`
	Server     *Server             `json:"server,omitempty"`
	InUse      *Certificate        `json:"inUse,omitempty"`     // absent if no kubelet runs, or it cannot be told
	NextStart  *Certificate        `json:"nextStart,omitempty"` // absent if the kubelet would exit or bootstrap
	Findings   []diagnosis.Finding `json:"findings"`

	facts *diagnosis.Facts
}

// Rotation says whether the kubelet rotates its client certificate, and what decided that.
type Rotation struct {
	Enabled bool   `json:"enabled"`
	Source  string `json:"source"`
}

// Kubeconfig is the kubelet's kubeconfig.
type Kubeconfig struct {
	Path string      `json:"path"`
	Form ondisk.Form `json:"form"`
}

// Server is the API server as this node sees it.
type Server struct {
	Address          string     `json:"address"`
	State            kube.State `json:"state"`
	ClockSkewSeconds int64      `json:"clockSkewSeconds"` // positive if the server is ahead
}

// Certificate is one of the kubelet's credentials.
type Certificate struct {
	Path      string             `json:"path"`
	Subject   string             `json:"subject"`
	Standing  diagnosis.Standing `json:"standing"`
	NotBefore time.Time          `json:"notBefore"`
	NotAfter  time.Time          `json:"notAfter"`
	RenewFrom time.Time          `json:"renewFrom"`
	RenewBy   time.Time          `json:"renewBy"`
}

// NewStatus reports on a node, or on the error that kept it from being observed.
func NewStatus(facts *diagnosis.Facts, err error) Status {
	status := Status{Header: NewHeader("NodeStatus"), facts: facts}
	if err != nil {
		status.Findings = []diagnosis.Finding{diagnosis.Unobservable(err)}
		return status
	}
	status.NodeName, status.Findings = facts.Name, facts.Findings()
	status.Healthy = diagnosis.Healthy(status.Findings)
	status.Rotation = Rotation{facts.Kubelet.Rotation, facts.Kubelet.RotationSource}
	if facts.Node != nil {
		status.Kubeconfig = &Kubeconfig{facts.Node.Kubeconfig.Path, facts.Node.Kubeconfig.Form}
		status.Server = &Server{facts.Node.Endpoint.Address(), facts.Server.State, int64(facts.Server.Skew / time.Second)}
		status.InUse = newCertificate(facts, facts.InUse())
		status.NextStart = newCertificate(facts, facts.NextStart().Credential)
	}
	return status
}

func newCertificate(facts *diagnosis.Facts, found *ondisk.Credential) *Certificate {
	if found == nil {
		return nil
	}
	pair := found.Pair
	from, by := facts.RenewalWindow(pair)
	return &Certificate{
		Path:      found.Path,
		Subject:   pair.Leaf().Subject.CommonName,
		Standing:  facts.Judge(pair),
		NotBefore: pair.NotBefore(),
		NotAfter:  pair.NotAfter(),
		RenewFrom: from.UTC().Truncate(time.Second),
		RenewBy:   by.UTC().Truncate(time.Second),
	}
}

// Text prints the status for people.
func (s Status) Text(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, value string) { fmt.Fprintf(table, "%s:\t%s\n", name, Line(value)) }
	if s.NodeName != "" {
		row("Node", s.NodeName)
	}
	if s.Kubeconfig != nil {
		s.rows(row)
	}
	if s.Healthy {
		row("Status", "healthy")
	} else {
		row("Status", "needs action")
	}
	if len(s.Findings) > 0 {
		fmt.Fprintln(table)
		Findings(table, s.Findings)
	}
	return table.Flush()
}

func (s Status) rows(row func(name, value string)) {
	facts := s.facts
	describe := func(found *ondisk.Credential) string { return found.Path + " " + facts.Verdict(found.Pair) }
	row("Rotation", facts.DescribeRotation())
	row("Kubeconfig", fmt.Sprintf("%s (%s)", s.Kubeconfig.Path, s.Kubeconfig.Form))
	if s.Server.Address != "" {
		row("API server", fmt.Sprintf("%s (%s)", s.Server.Address, s.Server.State))
	}

	switch inUse := facts.InUse(); {
	case inUse != nil:
		row("In use", describe(inUse))
	case facts.Kubelet.Process == nil:
		row("In use", "none, no kubelet is running")
	default:
		row("In use", "unknown, it is no longer on disk")
	}

	start := facts.NextStart()
	switch {
	case start.Exit != nil:
		row("Next start", "the kubelet would exit")
	case start.Bootstraps():
		row("Next start", "the kubelet would bootstrap from "+facts.Node.Bootstrap.Path)
	default:
		row("Next start", describe(start.Credential))
	}

	switch next := s.NextStart; {
	case next == nil || !next.Standing.Holds():
	case s.Rotation.Enabled:
		row("Rotates", fmt.Sprintf("between %s and %s", diagnosis.Moment(next.RenewFrom), diagnosis.Moment(next.RenewBy)))
	default:
		row("Due", diagnosis.Moment(next.RenewFrom))
	}
}
