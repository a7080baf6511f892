package diagnosis

import (
	"errors"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
)

func TestAnEtcdHostIsHealthyOnlyIfSeenServing(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Facts)
		want   api.Code
	}{
		"serving":         {func(*Facts) {}, ""},
		"no answer":       {func(f *Facts) { f.EtcdHost.ServeErr = errors.New("connection refused") }, api.EtcdNotServing.Code},
		"not asked":       {func(f *Facts) { f.EtcdHost.Asked = false }, api.NotChecked.Code},
		"kubelet stopped": {func(f *Facts) { f.Unit.State, f.Kubelet.Process = systemd.Stopped, nil }, api.KubeletStopped.Code},
		"kubelet exits":   {func(f *Facts) { f.Unit.Exited = true }, api.KubeletExits.Code},
	} {
		facts := &Facts{Now: time.Now(), Machine: Machine{ManagedBy: "standalone", EtcdHost: &EtcdHost{Asked: true}}}
		facts.Unit = &systemd.Status{State: systemd.Running}
		facts.Kubelet.Process, facts.ControlPlane.CAs = &proc.Process{PID: 2}, []controlplane.Certificate{{}}
		tc.change(facts)
		var got api.Code
		if cause := api.Cause(facts.Findings()); cause != nil {
			got = cause.Code
		}
		if got != tc.want || facts.Works() != (tc.want == "") {
			t.Errorf("%s: the cause is %q, want %q; Works is %t", name, got, tc.want, facts.Works())
		}
	}
}
