package launch

import (
	"errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
)

const (
	kubeadmConfig = "/var/lib/kubelet/config.yaml"

	// kubeadmUnit has the effect of the unit and drop-in in kubeadm's deb and rpm packages.
	kubeadmUnit = `[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment=KUBELET_CONFIG_ARGS=--config=` + kubeadmConfig + `
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/sysconfig/kubelet
EnvironmentFile=-/etc/default/kubelet
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`
)

// assumeKubeadm uses kubeadm's packaged unit. A copy of /etc and /var alone still has the operator's drop-ins.
func (r *reading) assumeKubeadm(withDropIns bool) (invocation, error) {
	reader, unit := &unitfile.Reader{Root: r.root}, &unitfile.Service{}
	err := unit.Apply("kubeadm's packaged unit", []byte(kubeadmUnit), r.specifiers())
	if err == nil && withDropIns {
		err = reader.ApplyDropIns(unit, r.specifiers())
	}
	if err != nil {
		return invocation{}, unreadable(err)
	}
	if !withDropIns {
		return r.expand(reader, unit, nil)
	}
	// Without a main unit file, a drop-in has no reason to reset ExecStart=, so keep only the last command.
	unit.Commands = unit.Commands[max(0, len(unit.Commands)-1):]
	start, err := r.invoke(reader, unit, nil)
	if _, unknown := errors.AsType[unknownError](err); unknown {
		return r.withoutUnit(err, nil)
	}
	return start, err
}
