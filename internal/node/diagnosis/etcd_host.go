package diagnosis

import (
	"errors"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// EtcdHost is a machine that runs one member of an external etcd, as kubeadm's guide sets it up.
type EtcdHost struct {
	PKIDir string
	// Asked says that etcd's ports were tried. ServeErr is then why they do not present the certificates on disk.
	Asked    bool
	ServeErr error
}

// PKIDir returns the directory of kubeadm's certificates, on a node or an etcd host.
func (f *Facts) PKIDir() string {
	if f.EtcdHost != nil {
		return f.EtcdHost.PKIDir
	}
	return f.Node.PKIDir
}

// HasControlPlane reports whether the machine has certificates for the control-plane phase to renew.
func (f *Facts) HasControlPlane() bool {
	return f.EtcdHost != nil || f.Node != nil && f.Node.ControlPlane
}

// EtcdCA returns etcd/ca.crt, which is the only CA that an etcd host's facts have.
func (f *Facts) EtcdCA() pki.Examined { return f.ControlPlane.CAs[0].Examined }

// etcdWorks reports whether etcd was seen to serve with certificates that work, under a kubelet that would start it again.
func (f *Facts) etcdWorks() bool {
	return f.EtcdHost.Asked && f.EtcdHost.ServeErr == nil && f.Kubelet.Process != nil && !f.Exits() && f.BrokenLeaves() == nil && f.etcdBlocker() == nil
}

// etcdBlocker returns the finding for a CA that cannot sign now, or nil.
func (f *Facts) etcdBlocker() *api.Finding {
	ca := pki.LastToExpire(f.EtcdCA().Chain)
	switch {
	case ca == nil:
	case f.Now.Add(worthWaiting).Before(ca.NotBefore):
		return new(api.ClockWrong.Finding(fmt.Sprintf("the clock says %s, which is before etcd's CA was made", pki.Moment(f.Now))))
	case f.Now.After(ca.NotAfter):
		return new(f.etcdCAFinding(api.CAExpired))
	}
	return nil
}

func (f *Facts) etcdCAFinding(kind api.Kind) api.Finding {
	ca := f.EtcdCA()
	finding := kind.Finding(fmt.Sprintf("etcd's CA in %s %s", ca.Path, f.describeEnd(pki.LastToExpire(ca.Chain).NotAfter)))
	finding.Remedy = "sign that CA again with its present key and subject, and copy it to every etcd host and control-plane node\n" +
		"restart the etcd members one at a time, and then the API servers\nthen:  " + api.ControlPlaneUnusable.Remedy
	return finding
}

// EtcdUnprotected returns why a timer would not keep an etcd host's certificates valid, or has not. It is nil on any other machine.
func (f *Facts) EtcdUnprotected() error {
	if f.EtcdHost == nil {
		return nil
	}
	for _, leaf := range f.ControlPlane.Leaves {
		if leaf.Cert() != nil && leaf.CAKeyMissing {
			return remedy.With(fmt.Errorf("%s.key is not on this host, so the timer cannot renew etcd's certificates", leaf.CABase), f.RenewalStep(leaf))
		}
	}
	if f.BrokenLeaves() != nil {
		return remedy.With(errors.New("etcd's certificates cannot work, and have not been renewed"), api.ControlPlaneUnusable.Remedy)
	}
	return nil
}

func (f *Facts) checkEtcdHost(list *findings) {
	f.checkLaunch(list)
	blocker, ca := f.etcdBlocker(), f.EtcdCA()
	switch {
	case blocker != nil:
		list.put(*blocker)
	case ca.Judge(f.Now) == pki.Unreadable:
		list.advise(api.ControlPlaneUnusable, ca.Err.Error(), "restore that file from a backup or another etcd host")
	case ca.Cert() != nil && pki.LastToExpire(ca.Chain).NotAfter.Sub(f.Now) < caWarning:
		list.put(f.etcdCAFinding(api.CAExpiring))
	}
	if blocker != nil && blocker.Code == api.ClockWrong.Code {
		return // no date can be judged
	}
	f.checkControlPlane(list)
	f.checkEtcdServes(list)
	f.checkUnread(list)

	if refusal := f.Kubelet.Refusal; refusal != nil {
		list.advise(api.NextStartFails, "the kubelet would exit at its next start: "+refusal.Error(), remedy.Of(refusal))
	}
	if f.checkUnit(list); f.HasKubelet() && f.Kubelet.Process == nil && !f.Exits() && !f.Stopped() {
		list.advise(api.NotChecked, "the kubelet is starting, and has not been seen to work yet", "run this again in 20 seconds")
	}
}

func (f *Facts) checkEtcdServes(list *findings) {
	const unchecked = "whether etcd serves with its certificates was not checked"
	host := f.EtcdHost
	switch _, unloaded := errors.AsType[*controlplane.UnloadedError](host.ServeErr); {
	case f.Offline:
		list.advise(api.NotChecked, unchecked, "without --offline:  kubeadm-finalize status")
	case !f.HasKubelet():
		list.advise(api.NotChecked, unchecked+", because nothing runs under this root", "run this on the host itself, once it is up")
	case !host.Asked:
		list.advise(api.NotChecked, unchecked+", because no static pod serves with kubeadm's etcd/server.crt", "check it yourself:  etcdctl endpoint health")
	case unloaded:
		list.advise(api.ControlPlaneOutdated, "etcd has not loaded its certificate: "+host.ServeErr.Error(), "restart its pod, while all other members are healthy")
	case host.ServeErr != nil && f.Stopped():
		list.advise(api.EtcdNotServing, "etcd is not serving: "+host.ServeErr.Error(), api.KubeletStopped.Remedy)
	case host.ServeErr != nil:
		list.add(api.EtcdNotServing, "etcd is not serving: "+host.ServeErr.Error())
	}
}
