// Package kubeadmconfig reads the few fields of kubeadm's configuration file that matter here.
//
// kubeadm's own loader is not used: it rejects v1beta3, probes the host, and looks versions up online.
package kubeadmconfig

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/yamllimit"
)

// The fields read here are the same in all of these.
var versions = []string{"v1beta1", "v1beta2", "v1beta3", "v1beta4", "v1"}

// Config is what the file says. Fields that it leaves out are empty.
type Config struct {
	CertificatesDir string
	NodeName        string
	KubeletCertDir  string
	DryRun          bool
}

type document struct {
	APIVersion       string `json:"apiVersion"`
	Kind             string `json:"kind"`
	CertificatesDir  string `json:"certificatesDir"`
	DryRun           bool   `json:"dryRun"`
	NodeRegistration struct {
		Name             string    `json:"name"`
		KubeletExtraArgs extraArgs `json:"kubeletExtraArgs"`
	} `json:"nodeRegistration"`
}

// extraArgs is a list since v1beta4, and a map before.
type extraArgs []v1beta4.Arg

func (a *extraArgs) UnmarshalJSON(data []byte) error {
	var byName map[string]string
	if json.Unmarshal(data, &byName) != nil {
		return json.Unmarshal(data, (*[]v1beta4.Arg)(a))
	}
	for name, value := range byName {
		*a = append(*a, v1beta4.Arg{Name: name, Value: value})
	}
	return nil
}

// Read reads a file of one or more documents. Those of other components are passed over.
func Read(root hostfs.Root, path string) (Config, error) {
	const next = "correct the file, or leave out --config: the node's own files are enough"
	data, err := root.ReadFile(path)
	if err != nil {
		return Config{}, remedy.With(err, next)
	}
	config, err := parse(data)
	return config, remedy.With(hostfs.PathError("read", path, err), next)
}

func parse(data []byte) (Config, error) {
	if err := yamllimit.Check(data); err != nil {
		return Config{}, err
	}
	var config Config
	found := false
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))))
	for {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var doc document
		if err == nil {
			err = yaml.Unmarshal(text, &doc)
		}
		if err != nil {
			return Config{}, yamllimit.Redact(err)
		}
		if version, ours := strings.CutPrefix(doc.APIVersion, v1beta4.GroupName+"/"); ours {
			if !slices.Contains(versions, version) {
				return Config{}, fmt.Errorf("its apiVersion is %q, and only %s are known", doc.APIVersion, strings.Join(versions, ", "))
			}
			found = true
			config.add(doc)
		}
	}
	if !found {
		return Config{}, fmt.Errorf("it has no document of the group %s", v1beta4.GroupName)
	}
	for _, dir := range []string{config.CertificatesDir, config.KubeletCertDir} {
		if dir != "" && !filepath.IsAbs(dir) {
			return Config{}, fmt.Errorf("the folder %q is not an absolute path", dir)
		}
	}
	return config, nil
}

func (c *Config) add(doc document) {
	switch doc.Kind {
	case constants.ClusterConfigurationKind:
		c.CertificatesDir = doc.CertificatesDir
	case constants.InitConfigurationKind, constants.JoinConfigurationKind:
		c.DryRun = c.DryRun || doc.DryRun
		c.NodeName = cmp.Or(strings.ToLower(doc.NodeRegistration.Name), c.NodeName)
		for _, arg := range doc.NodeRegistration.KubeletExtraArgs {
			switch arg.Name {
			case "cert-dir":
				c.KubeletCertDir = arg.Value
			case "hostname-override":
				c.NodeName = strings.ToLower(arg.Value)
			}
		}
	}
}
