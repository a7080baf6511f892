package diagnosis

import "fmt"

// BeforeUpgrade is how the kubelet was set up until "kubeadm upgrade" regenerated its config.yaml.
type BeforeUpgrade struct {
	Backup   string // kubeadm's copy of the old file
	Rotation bool
}

// RotationChange says how the upgrade has changed the rotation setting, or is "" if it has not.
func (f *Facts) RotationChange() string {
	before := f.BeforeUpgrade
	if before == nil || before.Rotation == f.Kubelet.Rotation {
		return ""
	}
	was, is := "off", "on"
	if before.Rotation {
		was, is = is, was
	}
	return fmt.Sprintf("rotation was %s before kubeadm regenerated config.yaml, and is now %s; the old file is %s", was, is, before.Backup)
}
