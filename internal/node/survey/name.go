package survey

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// nodeName returns the name that the kubelet registers under, which its certificate must carry.
func (s Surveyor) nodeName(facts *diagnosis.Facts) (string, error) {
	kubelet := facts.Kubelet
	// A cloud provider built into an old kubelet chooses the name, and only the certificate shows it.
	byCloud := kubelet.CloudProvider != "" && kubelet.CloudProvider != "external"
	certain := !byCloud && kubelet.NodeName != "" && (kubelet.NodeNameOverridden || facts.HasKubelet())

	// The kubelet and kubeadm both convert the name to lower case.
	name, given := kubelet.NodeName, strings.ToLower(s.NodeName)
	switch {
	case given != "" && certain && given != name:
		return "", remedy.With(fmt.Errorf("--node-name is %q, but the kubelet's node name is %q, so the kubelet could not use a certificate for the name that you gave", s.NodeName, name),
			"to use the given name, restore the host name or set the kubelet's --hostname-override")
	case given != "":
		name = given
	case s.ConfiguredName != "" && !certain:
		name = strings.ToLower(s.ConfiguredName)
	case byCloud || name == "":
		for _, found := range facts.Node.Credentials() {
			if certified := found.Pair.NodeName(); certified != "" {
				name = certified
			}
		}
	}
	if name == "" {
		return "", remedy.With(errors.New("the node's name cannot be determined from its host name or its certificates"), "pass --node-name")
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", remedy.With(fmt.Errorf("%q is not a valid node name", name), "use lower-case letters, digits, '-' and '.'")
	}
	return name, nil
}
