package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// patience is how long a CSR may wait before the wait itself is a finding. A working cluster answers in milliseconds.
const patience = time.Minute

// stuckSeries is a kubelet that asks for a certificate and gets none.
type stuckSeries struct {
	cause  api.Code
	newest cluster.Request
	since  time.Time
	count  int
}

type backlog map[cluster.RequestKey]stuckSeries

func (s *Snapshot) backlog() backlog {
	stuck := backlog{}
	for key, series := range s.requests {
		open := series.Open()
		if len(open) == 0 || key.Foreign || !key.Serving && s.needsNoCertificate(key.Node) {
			continue
		}
		newest, since := open[len(open)-1], open[0].Created
		if cause := s.cause(newest, key.Serving, s.now.Sub(since) > patience); cause != "" {
			stuck[key] = stuckSeries{cause, newest, since, len(open)}
		}
	}
	return stuck
}

// needsNoCertificate reports whether the node has got a certificate in some other way. Its unanswered CSRs are then
// leftovers, and not a backlog.
func (s *Snapshot) needsNoCertificate(node string) bool {
	report := s.nodes[node].reports.at(s.now)
	if report == nil || report.Expires.IsZero() || report.Worst() != nil {
		return false
	}
	return s.now.Before(pki.Life{Start: report.NotBefore, End: report.Expires}.DueAt(pki.Margin{}))
}

// cause returns why a request has no certificate, or "" if it is too early to say.
func (s *Snapshot) cause(r cluster.Request, serving, overdue bool) api.Code {
	switch {
	case r.State == kube.CSRDenied:
		return api.CSRDenied.Code
	case r.State == kube.CSRFailed:
		return api.CSRNotSigned.Code
	case r.State == kube.CSRPending && serving && !overdue:
		return ""
	case r.State == kube.CSRPending && serving:
		// The controller manager never approves serving CSRs, so its health does not matter here.
		return api.ServingCSRNotApproved.Code
	case r.State == kube.CSRPending && r.ByNode && s.access.RotationRefused:
		return api.RotationNotAuthorized.Code
	case r.State == kube.CSRPending && !r.ByNode && s.access.BootstrapRefused:
		return api.BootstrapNotAuthorized.Code
	case s.controller.down:
		return api.ControllerManagerDown.Code
	case !overdue:
		return ""
	case r.State == kube.CSRPending:
		return api.CSRNotApproved.Code
	}
	return api.CSRNotSigned.Code
}

// pile is the part of the backlog that has one cause.
type pile struct {
	csrs      int
	nodes     []string
	hasClient bool
}

func (b backlog) piles() map[api.Code]pile {
	piles := map[api.Code]pile{}
	for key, stuck := range b {
		p := piles[stuck.cause]
		piles[stuck.cause] = pile{p.csrs + stuck.count, append(p.nodes, key.Node), p.hasClient || !key.Serving}
	}
	return piles
}

func (p pile) String() string {
	return fmt.Sprintf("%s from %s", api.Plural(p.csrs, "CSR"), api.SomeOf(slices.Compact(slices.Sorted(slices.Values(p.nodes))), "node"))
}
