package diagnosis

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

const (
	toleratedSkew = time.Minute
	caWarning     = 90 * 24 * time.Hour
)

// Blocker returns the finding that rules out every repair, or nil.
func (f *Facts) Blocker() *api.Finding {
	now, roots := f.ServerNow(), f.Node.Roots
	beforeStart := func(root *x509.Certificate) bool { return now.Add(worthWaiting).Before(root.NotBefore) }
	switch {
	case f.Server.State == kube.WrongClock || f.first(Disputed) != nil && !f.anyInDate():
		return ptr.To(api.ClockWrong.Finding(f.describeSkew()))
	case len(roots) > 0 && !slices.ContainsFunc(roots, func(root *x509.Certificate) bool { return !beforeStart(root) }):
		return ptr.To(api.ClockWrong.Finding(fmt.Sprintf("the clock says %s, which is before the cluster's CA was made", Moment(now))))
	case len(roots) > 0 && now.After(f.caEnd()):
		return ptr.To(api.CAExpired.Finding("the cluster's CA " + f.describeEnd(f.caEnd())))
	case f.Server.State == kube.Untrusted:
		return ptr.To(api.ServerUntrusted.Finding(fmt.Sprintf("the API server at %s cannot be trusted: %v", f.Node.Endpoint.Address(), f.Server.Err)))
	}
	return nil
}

func (f *Facts) anyInDate() bool {
	best := f.Best()
	return best != nil && f.Judge(best.Pair) != Disputed
}

// ServerFinding explains why the API server cannot be asked. It is nil if it can, or was not tried.
func (f *Facts) ServerFinding() *api.Finding {
	address := f.Node.Endpoint.Address()
	switch f.Server.State {
	case kube.Unreachable:
		finding := api.ServerUnreachable.Finding(fmt.Sprintf("the API server at %s cannot be reached: %v", address, f.Server.Err))
		if f.ExpiredLeaves() != nil {
			finding.Remedy = api.RenewControlPlane
		}
		return &finding
	case kube.Expired:
		return ptr.To(api.ServerCertificateExpired.Finding(fmt.Sprintf("the certificate of the API server at %s is out of date: %v", address, f.Server.Err)))
	}
	return nil
}

func (f *Facts) checkServer(list *findings) {
	if finding := f.ServerFinding(); finding != nil {
		*list = append(*list, *finding)
	}
	if blocker := f.Blocker(); blocker != nil {
		*list = append(*list, *blocker)
		return
	}
	if f.Server.Skew.Abs() > toleratedSkew {
		list.add(api.ClockSkew, f.describeSkew())
	}
	best, end := f.Best(), f.caEnd()
	if !end.IsZero() && (end.Sub(f.ServerNow()) < caWarning || best != nil && f.endsWithCA(best.Pair)) {
		list.add(api.CAExpiring, "the cluster's CA "+f.describeEnd(end))
	}
}

func (f *Facts) describeSkew() string {
	direction := "behind"
	if f.Server.Skew < 0 {
		direction = "ahead of"
	}
	return fmt.Sprintf("this node's clock is %s %s the API server's", span(f.Server.Skew), direction)
}
