package diagnosis

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// UnconfirmedRename returns an error if a new certificate would make this a new Node, and the operator has not said so.
func (f *Facts) UnconfirmedRename() error {
	former := f.formerName()
	if former == "" || f.NameGiven || f.Best() != nil {
		return nil
	}
	return remedy.With(fmt.Errorf("the kubelet calls itself %q, but its certificate is for node %q, and a new name is a new Node", f.Name, former),
		"to stay the old Node, restore the host name or set the kubelet's --hostname-override\n"+
			"to become a new one, add:  --node-name "+f.Name)
}
