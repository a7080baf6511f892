package diagnosis

import (
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	toleratedSkew = time.Minute
	caWarning     = 90 * 24 * time.Hour
)

// Blocker returns the finding that rules out every repair, or nil.
func (f *Facts) Blocker() *api.Finding {
	if f.EtcdHost != nil {
		return f.etcdBlocker()
	}
	if f.Node == nil {
		return nil
	}
	now, roots := f.ServerNow(), f.Node.Roots
	beforeStart := func(root *x509.Certificate) bool { return now.Add(worthWaiting).Before(root.NotBefore) }
	switch {
	case f.Server.State == kube.WrongClock || f.first(Disputed) != nil && !f.anyInDate():
		return new(api.ClockWrong.Finding(f.describeSkew()))
	case len(roots) > 0 && !slices.ContainsFunc(roots, func(root *x509.Certificate) bool { return !beforeStart(root) }):
		return new(api.ClockWrong.Finding(fmt.Sprintf("the clock says %s, which is before the cluster's CA was made", pki.Moment(now))))
	case len(roots) > 0 && now.After(f.caEnd()):
		finding := api.CAExpired.Finding(fmt.Sprintf("the cluster's CA %s, going by %s", f.describeEnd(f.caEnd()), f.Node.Kubeconfig.Path))
		if !f.Node.ControlPlane {
			finding.Remedy = "see whether it has expired there too, on a control-plane node:  kubeadm-finalize ca status\n" +
				"if not, with a copy of that node's ca.crt:  kubeadm-finalize run --set-ca FILE"
		}
		return &finding
	case f.Server.State == kube.Untrusted:
		return new(f.untrusted())
	case f.Server.State == kube.EndsTLS:
		return new(api.ServerEndsTLS.Finding(fmt.Sprintf("a load balancer or proxy at %s terminates TLS: %v", f.Node.Endpoint.Route(), f.Server.Err)))
	}
	return nil
}

func (f *Facts) untrusted() api.Finding {
	finding := api.ServerUntrusted.Finding(fmt.Sprintf("the API server at %s cannot be trusted: %v", f.Node.Endpoint.Route(), f.Server.Err))
	if next := f.aroundTheProxy(); next != "" && !f.Server.OnlyNameMissing {
		finding.Remedy = next + "\n" + finding.Remedy // a proxy that inspects TLS presents a certificate of its own
	}
	if f.Server.OnlyNameMissing {
		finding.Message = fmt.Sprintf("the API server's own certificate, apiserver.crt, does not list the address %s: %v", f.Node.Endpoint.Address(), f.Server.Err)
		finding.Remedy = "on each control-plane node, " + listAddress(f.Node.PKIDir) + "\n" +
			"or name an address that it lists:  kubeadm-finalize run --set-server https://HOST:6443"
	}
	return finding
}

// unreachable names the likeliest cause that the node itself shows.
func (f *Facts) unreachable() api.Finding {
	endpoint := f.Node.Endpoint
	finding := api.ServerUnreachable.Finding(fmt.Sprintf("the API server at %s cannot be reached: %v", endpoint.Route(), f.Server.Err))
	if !f.HasKubelet() {
		finding.Severity = api.Info
	}
	switch {
	case f.BrokenLeaves() != nil:
		finding.Remedy = api.RenewControlPlane
	case f.aroundTheProxy() != "":
		finding.Remedy = f.aroundTheProxy()
	case f.behindLocalProxy():
		finding.Remedy = "a proxy on this node that runs as a static pod needs the kubelet, so go around it; kubelet.conf keeps its address\n" +
			"add to the same command: " + serverFlag
	}
	return finding
}

// aroundTheProxy is the next step if the kubelet's environment sends it through a proxy, and otherwise "".
func (f *Facts) aroundTheProxy() string {
	endpoint := f.Node.Endpoint
	if proxy, err := endpoint.Proxy(); err != nil || proxy == nil || endpoint.ProxyURL != "" {
		return ""
	}
	return "add " + api.Line(endpoint.Host()) + " to NO_PROXY in the kubelet's unit, or repair the proxy; systemctl cat kubelet shows where it is set\n" +
		"then:  systemctl daemon-reload; systemctl restart kubelet"
}

// behindLocalProxy reports whether a worker's way to the cluster is down because its kubelet is.
func (f *Facts) behindLocalProxy() bool {
	host := f.Node.Endpoint.Host()
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	return local && f.Server.State == kube.Unreachable && !f.Node.ControlPlane && f.HasKubelet() && !f.Up()
}

func (f *Facts) anyInDate() bool {
	best := f.Best()
	return best != nil && f.Usability(best.Pair) != Disputed
}

// ServerFinding explains why the API server cannot be asked. It is nil if it can, or was not tried.
func (f *Facts) ServerFinding() *api.Finding {
	address := f.Node.Endpoint.Address()
	switch f.Server.State {
	case kube.Unreachable:
		return new(f.unreachable())
	case kube.Expired:
		return new(api.ServerCertificateExpired.Finding(fmt.Sprintf("the certificate of the API server at %s is out of date: %v", address, f.Server.Err)))
	}
	return nil
}

func (f *Facts) checkServer(list *findings) {
	blocker := f.Blocker()
	// A chain that ends in an expired CA is out of date whatever the server's own certificate says.
	byOurCA := f.Server.State == kube.Expired && blocker != nil && blocker.Code == api.CAExpired.Code
	if finding := f.ServerFinding(); finding != nil && !byOurCA {
		list.put(*finding)
	}
	if f.Bypassed != nil {
		list.put(*f.Bypassed)
	}
	if blocker != nil {
		list.put(*blocker)
		return
	}
	if err := f.Server.HeartbeatErr; err != nil && f.HasKubelet() && f.Server.Reachable() {
		list.add(api.ServerRefuses, fmt.Sprintf("the API server at %s does not show this node its Lease: %v", f.Node.Endpoint.Route(), err))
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
