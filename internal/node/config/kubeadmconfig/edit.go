package kubeadmconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// object is a JSON object. kubeadm's own types are not used for editing, because they would drop the fields of other
// versions.
type object map[string]json.RawMessage

// WithControllerManagerFlag returns a ClusterConfiguration with that flag set to value, or removed if value is "".
func WithControllerManagerFlag(text, name, value string) (string, error) {
	return withField(text, "controllerManager", "extraArgs", func(present json.RawMessage, apiVersion string) (json.RawMessage, error) {
		var args extraArgs
		if err := yaml.Unmarshal(present, &args); err != nil {
			return nil, err
		}
		return args.with(name, value, apiVersion)
	})
}

// WithAPIServerNames returns a ClusterConfiguration whose apiServer.certSANs also lists the names.
func WithAPIServerNames(text string, names []string) (string, error) {
	return withField(text, "apiServer", "certSANs", func(present json.RawMessage, _ string) (json.RawMessage, error) {
		var listed []string
		if err := yaml.Unmarshal(present, &listed); err != nil {
			return nil, err
		}
		before := len(listed)
		for _, name := range names {
			if !slices.ContainsFunc(listed, func(known string) bool { return strings.EqualFold(known, name) }) {
				listed = append(listed, name)
			}
		}
		if len(listed) == before {
			return nil, nil
		}
		return json.Marshal(listed)
	})
}

// withField replaces one field of a section with the result of edit. If that is nil, the text is returned unchanged. If
// it is an empty list or map, the field is removed.
func withField(text, section, field string, edit func(present json.RawMessage, apiVersion string) (json.RawMessage, error)) (string, error) {
	var config, present object
	var apiVersion string
	err := yaml.Unmarshal([]byte(text), &config)
	if err = errors.Join(err, yaml.Unmarshal(config[section], &present), yaml.Unmarshal(config["apiVersion"], &apiVersion)); err != nil || config == nil {
		return text, fmt.Errorf("it contains no ClusterConfiguration: %w", cmp.Or(err, errors.New("the text is empty")))
	}
	value, err := edit(present[field], apiVersion)
	if err != nil || value == nil {
		return text, err
	}
	edited := object{}
	maps.Copy(edited, present)
	edited[field] = value
	if slices.Contains([]string{"{}", "[]"}, string(value)) {
		delete(edited, field)
	}
	if config[section], err = json.Marshal(edited); err != nil {
		return text, err
	}
	result, err := yaml.Marshal(config)
	return string(result), err
}
