package diagnosis

import (
	"errors"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// EtcdHost is a machine that runs one member of an external etcd cluster, set up as in kubeadm's guide.
type EtcdHost struct {
	PKIDir string
	// Asked means that the survey tried to connect to etcd. ServeErr is then set unless etcd presented the
	// certificates that are on disk.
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

// HasControlPlane reports whether the machine is a control-plane node or an etcd host, and so has control-plane
// certificates for this tool to renew.
func (f *Facts) HasControlPlane() bool {
	return f.EtcdHost != nil || f.Node != nil && f.Node.ControlPlane
}

// EtcdCA returns etcd/ca.crt, which is the only CA in the facts of an etcd host.
func (f *Facts) EtcdCA() pki.Examined { return f.ControlPlane.CAs[0].Examined }

// etcdWorks reports whether etcd was seen serving usable certificates, and a kubelet is running that would restart it.
func (f *Facts) etcdWorks() bool {
	return f.EtcdHost.Asked && f.EtcdHost.ServeErr == nil && f.Kubelet.Process != nil && !f.Exits() && f.BrokenLeaves() == nil && f.etcdBlocker() == nil
}

// etcdBlocker returns a finding if etcd's CA is expired or not valid yet, and otherwise nil.
func (f *Facts) etcdBlocker() *api.Finding {
	ca := pki.LastToExpire(f.EtcdCA().Chain)
	switch {
	case ca == nil:
	case f.Now.Add(worthWaiting).Before(ca.NotBefore):
		return new(api.ClockWrong.Finding(fmt.Sprintf("the clock says %s, which is before etcd's CA was created", pki.Moment(f.Now))))
	case f.Now.After(ca.NotAfter):
		return new(f.etcdCAFinding(api.CAExpired))
	}
	return nil
}

func (f *Facts) etcdCAFinding(kind api.Kind) api.Finding {
	ca := f.EtcdCA()
	finding := kind.Finding(fmt.Sprintf("etcd's CA in %s %s", ca.Path, f.describeEnd(pki.LastToExpire(ca.Chain).NotAfter)))
	finding.Remedy = "renew the CA's own certificate with the same key and subject, for example with openssl, and copy the new certificate to every etcd host and control-plane node\n" +
		"restart the etcd members one at a time, and then the API servers\nthen:  " + api.ControlPlaneUnusable.Remedy
	return finding
}

// EtcdUnprotected returns an error if the timer cannot keep an etcd host's certificates valid, or has failed to. It
// returns nil on any other machine.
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
		return remedy.With(errors.New("etcd's certificates are unusable, and have not been renewed"), api.ControlPlaneUnusable.Remedy)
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
		return // expiry cannot be checked with a wrong clock
	}
	f.checkControlPlane(list)
	f.checkConnections(list)
	f.checkEtcdServes(list)
	f.checkUnread(list)

	if refusal := f.Kubelet.Refusal; refusal != nil {
		list.advise(api.NextStartFails, "the kubelet would exit at its next start: "+refusal.Error(), remedy.Of(refusal))
	}
	f.checkUnit(list)
	if f.HasKubelet() && f.Kubelet.Process == nil && !f.Exits() && !f.Stopped() {
		list.advise(api.NotChecked, "the kubelet is starting, and has not been seen to work yet", "run the same command again in 20 seconds")
	}
}

func (f *Facts) checkEtcdServes(list *findings) {
	const unchecked = "the certificates that etcd serves were not checked"
	host := f.EtcdHost
	switch _, unloaded := errors.AsType[*controlplane.UnloadedError](host.ServeErr); {
	case f.Offline:
		list.advise(api.NotChecked, unchecked, "to check them, run without --offline:  kubeadm-finalize status")
	case !f.HasKubelet():
		list.advise(api.NotChecked, unchecked+", because nothing runs in the file system that was examined", "to check them, run this on the host itself once it has booted")
	case !host.Asked:
		list.advise(api.NotChecked, unchecked+", because no static pod uses kubeadm's etcd/server.crt", "to check etcd yourself:  etcdctl endpoint health")
	case unloaded:
		list.advise(api.ControlPlaneOutdated, "etcd has not loaded its certificate: "+host.ServeErr.Error(), "check that all other etcd members are healthy, then restart this etcd pod")
	case host.ServeErr != nil && f.Stopped():
		list.advise(api.EtcdNotServing, "etcd is not serving: "+host.ServeErr.Error(), api.KubeletStopped.Remedy)
	case host.ServeErr != nil:
		list.add(api.EtcdNotServing, "etcd is not serving: "+host.ServeErr.Error())
	}
}
