package kubeadmconfig

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/utils/ptr"
)

// document has the fields of all of kubeadm's kinds.
type document struct {
	Kind            string          `json:"kind"`
	CertificatesDir string          `json:"certificatesDir"`
	Validity        metav1.Duration `json:"certificateValidityPeriod"`
	CAValidity      metav1.Duration `json:"caCertificateValidityPeriod"`
	DryRun          bool            `json:"dryRun"`
	Endpoint        string          `json:"controlPlaneEndpoint"`
	APIServer       struct {
		CertSANs []string `json:"certSANs"`
	} `json:"apiServer"`
	Networking struct {
		DNSDomain string `json:"dnsDomain"`
	} `json:"networking"`
	Etcd struct {
		Local struct {
			ServerCertSANs []string `json:"serverCertSANs"`
			PeerCertSANs   []string `json:"peerCertSANs"`
		} `json:"local"`
	} `json:"etcd"`
	NodeRegistration struct {
		Name             string    `json:"name"`
		KubeletExtraArgs extraArgs `json:"kubeletExtraArgs"`
	} `json:"nodeRegistration"`
	Apply upgradeSection `json:"apply"`
	Node  upgradeSection `json:"node"`
}

type upgradeSection struct {
	CertificateRenewal *bool `json:"certificateRenewal"`
	DryRun             bool  `json:"dryRun"`
}

func (s upgradeSection) upgrade() Upgrade {
	return Upgrade{SkipRenewal: !ptr.Deref(s.CertificateRenewal, true), DryRun: s.DryRun}
}

// extraArgs is a list since v1beta4, and a map before.
type extraArgs []extraArg

type extraArg struct {
	Name  string `json:"name"`
	Value scalar `json:"value"`
}

// UnmarshalJSON accepts both forms.
func (a *extraArgs) UnmarshalJSON(data []byte) error {
	var byName map[string]scalar
	if json.Unmarshal(data, &byName) != nil {
		return json.Unmarshal(data, (*[]extraArg)(a))
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		*a = append(*a, extraArg{name, byName[name]})
	}
	return nil
}

// with returns the arguments in the shape of apiVersion, with that flag set to value, or removed if value is "".
// It returns nil if the flag is right already.
func (a extraArgs) with(name, value, apiVersion string) (json.RawMessage, error) {
	edited := slices.DeleteFunc(append(extraArgs{}, a...), func(arg extraArg) bool { return arg.Name == name })
	if value != "" {
		edited = append(edited, extraArg{name, scalar(value)})
	}
	if sets.New(a...).Equal(sets.New(edited...)) {
		return nil, nil
	}
	if !slices.Contains([]string{"v1beta1", "v1beta2", "v1beta3"}, path.Base(apiVersion)) {
		return json.Marshal(edited)
	}
	byName := map[string]scalar{}
	for _, arg := range edited {
		byName[arg.Name] = arg.Value
	}
	return json.Marshal(byName)
}

// scalar is a flag's value, which people leave unquoted when it is a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*string)(s))
	if err != nil && data[0] != '{' && data[0] != '[' {
		*s, err = scalar(data), nil
	}
	return err
}

func (c *Config) add(doc document) {
	switch doc.Kind {
	case constants.ClusterConfigurationKind:
		c.CertificatesDir, c.Validity, c.CAValidity = doc.CertificatesDir, max(doc.Validity.Duration, 0), max(doc.CAValidity.Duration, 0)
		c.Names = Names{doc.Endpoint, doc.Networking.DNSDomain, doc.APIServer.CertSANs, doc.Etcd.Local.ServerCertSANs, doc.Etcd.Local.PeerCertSANs}
	case constants.UpgradeConfigurationKind:
		c.UpgradeApply, c.UpgradeNode = doc.Apply.upgrade(), doc.Node.upgrade()
	case constants.InitConfigurationKind, constants.JoinConfigurationKind:
		c.DryRun = c.DryRun || doc.DryRun
		var override string
		for _, arg := range doc.NodeRegistration.KubeletExtraArgs {
			switch strings.ReplaceAll(arg.Name, "_", "-") {
			case "cert-dir":
				c.KubeletCertDir = string(arg.Value)
			case "hostname-override":
				override = string(arg.Value)
			}
		}
		c.NodeName = strings.ToLower(strings.TrimSpace(cmp.Or(override, doc.NodeRegistration.Name, c.NodeName)))
	}
}
