package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Describe returns one clause that says what is wrong with a credential, or when it expires.
func (f *Facts) Describe(found *ondisk.Credential) string {
	if found.Pair == nil {
		return found.Err.Error()
	}
	return fmt.Sprintf("the certificate in %s %s", found.Path, f.DescribeUsability(found.Pair))
}

// DescribeRotation says whether the kubelet's certificate rotation is on, and which setting decided that.
func (f *Facts) DescribeRotation() string {
	if f.Kubelet.Rotation {
		return fmt.Sprintf("on (%s)", f.Kubelet.RotationSource)
	}
	return fmt.Sprintf("off (%s)", f.Kubelet.RotationSource)
}

// DescribeLack says what is wrong with the kubelet's credential on a node that has no usable credential.
func (f *Facts) DescribeLack() string {
	switch kubeconfig, store := &f.Node.Kubeconfig, &f.Node.Store; {
	case f.Kubelet.Rotation && store.CurrentFile.Exists():
		return f.Describe(&store.Current)
	case kubeconfig.Err != nil:
		return kubeconfig.Err.Error()
	default:
		return f.Describe(&kubeconfig.Credential)
	}
}

// DescribeUsability returns the predicate of a sentence about a certificate, such as "expired 3 days ago".
func (f *Facts) DescribeUsability(pair *pki.Pair) string {
	switch f.Usability(pair) {
	case WrongIdentity:
		if strings.EqualFold(pair.NodeName(), f.Name) {
			return fmt.Sprintf("is for %s, but the kubelet uses the lower-case name %q", pair, f.Name)
		}
		return fmt.Sprintf("is for %s, not for node %q", pair, f.Name)
	case Disputed:
		return "is valid by the API server's clock, but has expired by this node's clock"
	case Early, Future:
		return fmt.Sprintf("is not valid for another %s (from %s)", span(pair.NotBefore().Sub(f.ServerNow())), pki.Moment(pair.NotBefore()))
	case Rejected:
		return fmt.Sprintf("is rejected by the API server (issuer %q)", pair.Leaf().Issuer.CommonName)
	case Doubtful:
		return fmt.Sprintf("is not signed by the cluster's CA (issuer %q)", pair.Leaf().Issuer.CommonName)
	}
	return f.describeEnd(pair.NotAfter())
}

// DescribeOverdue says that the kubelet has failed to rotate a credential, and why, as far as is known.
func (f *Facts) DescribeOverdue(found *ondisk.Credential) string {
	message := "the kubelet's certificate rotation is overdue: " + f.Describe(found)
	own := &f.Node.Kubeconfig.Credential
	switch unsigned := f.Server.Unsigned; {
	case f.Node.Store.Obstacle() != nil:
		return message + "; the kubelet cannot store a new certificate"
	case own.Pair != nil && !f.Usability(own.Pair).MayWork():
		return message + "; the kubelet uses its kubeconfig to request a new certificate, but " + f.Describe(own)
	case f.ControlPlane.SignsNothing:
		return message + "; nothing in the cluster signs the kubelet's CSRs"
	case f.Server.CanRenew == kube.No:
		return message + "; the cluster does not approve this node's CSRs"
	case len(unsigned) > 0:
		return fmt.Sprintf("%s; CSR %s is %s", message, unsigned[0].Name, unsigned[0].State)
	case f.Kubelet.Process == nil:
		return message + "; the kubelet is not running"
	}
	return message
}

func (f *Facts) describeEnd(end time.Time) string {
	left := end.Sub(f.ServerNow())
	if left < 0 {
		return fmt.Sprintf("expired %s ago (%s)", span(left), pki.Moment(end))
	}
	return fmt.Sprintf("expires in %s (%s)", span(left), pki.Moment(end))
}

// span formats the absolute value of a duration in the largest unit that gives a number of at least two.
func span(d time.Duration) string {
	d = d.Abs()
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "days"}, {time.Hour, "hours"}, {time.Minute, "minutes"}} {
		if d >= 2*unit.length {
			return fmt.Sprintf("%d %s", d.Round(unit.length)/unit.length, unit.name)
		}
	}
	return fmt.Sprintf("%d s", d.Round(time.Second)/time.Second)
}
