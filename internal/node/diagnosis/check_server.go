package diagnosis

import (
	"cmp"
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
		return new(api.ClockWrong.Finding(fmt.Sprintf("the clock says %s, which is before the cluster's CA was created", pki.Moment(now))))
	case len(roots) > 0 && now.After(f.caEnd()):
		finding := api.CAExpired.Finding(fmt.Sprintf("the cluster's CA %s, according to %s", f.describeEnd(f.caEnd()), f.Node.Kubeconfig.Path))
		if !f.Node.ControlPlane {
			finding.Remedy = "to see whether the CA has also expired on the control plane, on a control-plane node:  kubeadm-finalize ca status\n" +
				"if it has not, copy that node's ca.crt to this node and run:  kubeadm-finalize run --set-ca FILE"
		}
		return &finding
	case f.Server.State == kube.Untrusted && !f.canAddServerName():
		return new(f.untrusted())
	case f.Server.State == kube.EndsTLS:
		return new(api.ServerEndsTLS.Finding(fmt.Sprintf("a load balancer or proxy at %s terminates TLS: %v", f.Node.Endpoint.Route(), f.Server.Err)))
	}
	return nil
}

func (f *Facts) untrusted() api.Finding {
	finding := api.ServerUntrusted.Finding(fmt.Sprintf("the API server at %s cannot be trusted: %v", f.Node.Endpoint.Route(), f.Server.Err))
	if next := f.aroundTheProxy(); next != "" && !f.Server.OnlyNameMissing {
		finding.Remedy = next + "\n" + finding.Remedy // a proxy that inspects TLS presents its own certificate
	}
	if f.Server.OnlyNameMissing {
		finding.Message = fmt.Sprintf("the API server's own certificate, apiserver.crt, does not list the address %s: %v", f.Node.Endpoint.Address(), f.Server.Err)
		finding.Remedy = "to add it, on a control-plane node:  " + addName(cmp.Or(f.Node.Endpoint.ServerName, f.Node.Endpoint.Host())) + "\n" +
			"or use an address that apiserver.crt lists:  kubeadm-finalize run --set-server https://HOST:6443"
	}
	return finding
}

// unreachable returns the finding for an API server that cannot be reached. Its next step addresses the most likely
// cause that is visible on this node.
func (f *Facts) unreachable() api.Finding {
	endpoint := f.Node.Endpoint
	finding := api.ServerUnreachable.Finding(fmt.Sprintf("the API server at %s cannot be reached: %v", endpoint.Route(), f.Server.Err))
	if !f.HasKubelet() {
		finding.Severity = api.Info
	}
	switch own := f.whyServerIsDown(); {
	case own != nil:
		finding.Remedy = own.Remedy
	case f.aroundTheProxy() != "":
		finding.Remedy = f.aroundTheProxy()
	case f.behindLocalProxy():
		finding.Remedy = "if the proxy on this node is a static pod, it cannot run without the kubelet; you can bypass the proxy for one run, and kubelet.conf will still point at the proxy\n" +
			"add to the same command: " + serverFlag
	}
	return finding
}

// whyServerIsDown returns the first finding about this node's own control plane that can explain an unreachable API
// server, or nil.
func (f *Facts) whyServerIsDown() *api.Finding {
	var list findings
	f.checkControlPlane(&list)
	f.checkConnections(&list)
	f.checkStaticPods(&list)
	list.sort()
	if len(list) == 0 || list[0].Severity != api.Error && list[0].Code != api.StaticPodFailing.Code {
		return nil
	}
	return &list[0]
}

// aroundTheProxy returns the next step if the kubelet's environment variables set a proxy for the API server, and
// otherwise "".
func (f *Facts) aroundTheProxy() string {
	endpoint := f.Node.Endpoint
	if proxy, err := endpoint.Proxy(); err != nil || proxy == nil || endpoint.ProxyURL != "" {
		return ""
	}
	return "add " + api.Line(endpoint.Host()) + " to NO_PROXY in the kubelet's unit, or repair the proxy; systemctl cat kubelet shows where the proxy is set\n" +
		"then:  systemctl daemon-reload; systemctl restart kubelet"
}

// behindLocalProxy reports whether a worker reaches the API server through a proxy on localhost that is probably down
// because the kubelet is down.
func (f *Facts) behindLocalProxy() bool {
	host := f.Node.Endpoint.Host()
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	return local && f.Server.State == kube.Unreachable && !f.Node.ControlPlane && f.HasKubelet() && !f.Up()
}

// anyInDate reports whether the node has a credential that may work and has not expired by either clock.
func (f *Facts) anyInDate() bool {
	best := f.Best()
	return best != nil && f.Usability(best.Pair) != Disputed
}

// ServerFinding returns a finding if the API server is unreachable, or its certificate is expired or not valid yet. It
// returns nil in every other state. Blocker reports the other reasons why the server cannot be queried.
func (f *Facts) ServerFinding() *api.Finding {
	address := f.Node.Endpoint.Address()
	switch f.Server.State {
	case kube.Unreachable:
		return new(f.unreachable())
	case kube.Expired:
		return new(api.ServerCertificateExpired.Finding(fmt.Sprintf("the certificate of the API server at %s has expired or is not valid yet: %v", address, f.Server.Err)))
	}
	return nil
}

func (f *Facts) checkServer(list *findings) {
	blocker := f.Blocker()
	// If the CA has expired, verification fails whatever the dates of the server's own certificate are. Report only
	// the CA.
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
		list.add(api.ServerRefuses, fmt.Sprintf("the API server at %s did not return this node's Lease: %v", f.Node.Endpoint.Route(), err))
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
	return fmt.Sprintf("this node's clock is %s %s the API server's clock", span(f.Server.Skew), direction)
}
