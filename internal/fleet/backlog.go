package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

// patience is how long a CSR may wait before that alone is a finding. A working cluster takes milliseconds.
const patience = time.Minute

// stuckSeries is a kubelet that asks for a certificate and gets none.
type stuckSeries struct {
	cause  diagnosis.Code
	newest request
	since  time.Time
	count  int
}

type backlog map[requestKey]stuckSeries

func (s *Snapshot) backlog() backlog {
	stuck := backlog{}
	for key, series := range s.requests {
		open := series.open()
		if len(open) == 0 || !key.serving && s.needsNoCertificate(key.node) {
			continue
		}
		newest, since := open[len(open)-1], open[0].created
		if cause := s.cause(newest, key.serving, s.now.Sub(since) > patience); cause != "" {
			stuck[key] = stuckSeries{cause, newest, since, len(open)}
		}
	}
	return stuck
}

// needsNoCertificate tells leftovers from a backlog: the node has since got a certificate by other means.
func (s *Snapshot) needsNoCertificate(node string) bool {
	report := s.nodes[node].published
	if !s.fresh(report) || report.Expires.IsZero() || report.worst() != nil {
		return false
	}
	return s.now.Before(report.NotBefore.Add(report.Expires.Sub(report.NotBefore) / 10 * 7))
}

// cause returns why a request has no certificate, or "" if it is too early to say.
func (s *Snapshot) cause(r request, serving, overdue bool) diagnosis.Code {
	switch {
	case r.state == kube.CSRDenied:
		return codeCSRDenied
	case r.state == kube.CSRFailed:
		return codeCSRNotSigned
	case r.state == kube.CSRPending && serving:
		// The controller manager never approves these, so its health is beside the point.
		return codeIf(overdue, codeServingCSRNotApproved)
	case r.state == kube.CSRPending && r.byNode && s.access.rotationRefused:
		return codeRotationNotAuthorized
	case r.state == kube.CSRPending && !r.byNode && s.access.bootstrapRefused:
		return codeBootstrapNotAuthorized
	case s.controller.down:
		return codeControllerManagerDown
	case r.state == kube.CSRPending:
		return codeIf(overdue, codeCSRNotApproved)
	default:
		return codeIf(overdue, codeCSRNotSigned)
	}
}

func codeIf(condition bool, code diagnosis.Code) diagnosis.Code {
	if condition {
		return code
	}
	return ""
}

// pile is the part of the backlog that has one cause.
type pile struct {
	csrs      int
	nodes     []string
	hasClient bool
}

func (b backlog) piles() map[diagnosis.Code]pile {
	piles := map[diagnosis.Code]pile{}
	for key, stuck := range b {
		p := piles[stuck.cause]
		piles[stuck.cause] = pile{p.csrs + stuck.count, append(p.nodes, key.node), p.hasClient || !key.serving}
	}
	return piles
}

func (p pile) String() string {
	return fmt.Sprintf("%s from %s", plural(p.csrs, "CSR"), someOf(slices.Compact(slices.Sorted(slices.Values(p.nodes))), "node"))
}

// someOf gives the first few names and counts the rest.
func someOf(names []string, noun string) string {
	const named = 3
	if len(names) <= named {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s", strings.Join(names[:named], ", "), plural(len(names)-named, "more "+noun))
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
