package diagnosis

import "github.com/kubeadm-finalize/kubeadm-finalize/internal/api"

// Upgrade describes how "kubeadm upgrade" affects the kubelet's rotation setting. An upgrade can turn rotation on, but
// never off.
type Upgrade struct {
	// OffIn is the path of kubeadm's backup of the previous config.yaml, if the last upgrade turned rotation on.
	OffIn string
	// WillTurnOn means that rotation is off only because of config.yaml, which the next upgrade regenerates.
	WillTurnOn bool
}

// RotationChange returns a message if the last upgrade turned rotation on, and otherwise "".
func (f *Facts) RotationChange() string {
	if f.Upgrade.OffIn == "" {
		return ""
	}
	return "rotation was off before kubeadm regenerated config.yaml, and is now on; the old file is " + f.Upgrade.OffIn
}

// ComingRotationChange returns a message if the next upgrade will turn rotation on, and otherwise "".
func (f *Facts) ComingRotationChange() string {
	if !f.Upgrade.WillTurnOn {
		return ""
	}
	return `certificate rotation is off, and the next "kubeadm upgrade" will turn it on in config.yaml unless one of your patches sets rotateCertificates: false; ` + api.KeepRotationOff
}
