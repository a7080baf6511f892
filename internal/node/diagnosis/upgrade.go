package diagnosis

import "github.com/kubeadm-finalize/kubeadm-finalize/internal/api"

// Upgrade is what "kubeadm upgrade" does to the rotation setting. It only ever turns rotation on.
type Upgrade struct {
	// OffIn is kubeadm's copy of the previous config.yaml, if the last upgrade has turned rotation on.
	OffIn string
	// WillTurnOn says that rotation is off only because of a config.yaml that the next upgrade regenerates.
	WillTurnOn bool
}

// RotationChange says that the last upgrade has turned rotation on, or is "" if it has not.
func (f *Facts) RotationChange() string {
	if f.Upgrade.OffIn == "" {
		return ""
	}
	return "rotation was off before kubeadm regenerated config.yaml, and is now on; the old file is " + f.Upgrade.OffIn
}

// ComingRotationChange says that the next upgrade will turn rotation on, or is "" if it will not.
func (f *Facts) ComingRotationChange() string {
	if !f.Upgrade.WillTurnOn {
		return ""
	}
	return `rotation is off, and the next "kubeadm upgrade" will turn it on in config.yaml unless one of your patches sets it; ` + api.KeepRotationOff
}
