package launch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const rotateKey = "rotateCertificates"

var (
	configKind = v1beta1.SchemeGroupVersion.WithKind("KubeletConfiguration")

	errWrongKind = fmt.Errorf("it does not have apiVersion: %s and kind: %s", configKind.GroupVersion(), configKind.Kind)

	// These are the two decoders that the kubelet uses, so that we read every oddity of YAML and JSON as the kubelet
	// does.
	configDecoder  = sync.OnceValue(func() runtime.Decoder { return newDecoder(serializer.EnableStrict) })
	lenientDecoder = sync.OnceValue(func() runtime.Decoder { return newDecoder(serializer.DisableStrict) })
)

func newDecoder(strictness serializer.CodecFactoryOptionsMutator) runtime.Decoder {
	scheme := runtime.NewScheme()
	utilruntime.Must(v1beta1.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme, strictness).UniversalDeserializer()
}

// config is what the kubelet's configuration files say.
type config struct {
	v1beta1.KubeletConfiguration
	file           string // --config
	rotationSource string // the file that decided, if any
}

// readConfig reads --config, in which unknown and repeated keys are no error.
// The kubelet's kubeconfig and certificate directory show whether the node has joined a cluster.
func (r *reading) readConfig(file, kubeconfig, certDir string) (*config, error) {
	result := &config{file: file}
	if file == "" {
		return result, nil
	}
	restorable := func() bool {
		return kubeconfig != "" && r.overrides.KubeletConfig == "" && HasJoined(r.root, kubeconfig, certDir)
	}
	data, err := r.root.ReadFile(file)
	switch {
	case err != nil && r.overrides.KubeletConfig != "":
		return nil, remedy.With(errors.New("cannot use --kubelet-config: "+err.Error()), "set --kubelet-config to the same path as the kubelet's --config flag; with --rootfs, use the path inside that root")
	case errors.Is(err, fs.ErrNotExist) && restorable():
		return nil, remedy.With(fmt.Errorf("the kubelet's configuration %s %w", file, errConfigLost), restoreConfig(file, kubeconfig))
	case errors.Is(err, fs.ErrNotExist):
		return nil, remedy.With(fmt.Errorf("the kubelet's configuration is missing, so this node has probably not joined a cluster: %w", err),
			"join this node with kubeadm join, or specify the file with --kubelet-config")
	case err != nil:
		return nil, unusable(err)
	}
	document, err := decodeConfig(data)
	if err == nil || runtime.IsStrictDecodingError(err) {
		_, _, err = lenientDecoder().Decode(data, nil, &result.KubeletConfiguration)
	}
	if err != nil {
		if document != nil {
			err = redact(err, data)
		}
		if err = unusable(fmt.Errorf("%s: %w", file, err)); restorable() {
			err = remedy.With(err, "correct that file, or "+restoreConfig(file, kubeconfig))
		}
		return nil, err
	}
	if _, set := document.Object[rotateKey]; set {
		result.rotationSource = file
	}
	r.warnKeys(file, document, func(key string) bool { return key == rotateKey })
	for _, field := range []*string{&result.StaticPodPath, &result.TLSCertFile, &result.TLSPrivateKeyFile, &result.Authentication.X509.ClientCAFile} {
		if *field != "" && !path.IsAbs(*field) {
			*field = path.Join(path.Dir(file), *field)
		}
	}
	return result, nil
}

// decodeConfig returns a document along with a strict decoding error, if its only fault is a repeated key.
// No other error quotes the file, which may be a kubeconfig named by mistake.
func decodeConfig(data []byte) (*unstructured.Unstructured, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("it is empty")
	}
	if err := yamllimit.Check(data); err != nil {
		return nil, err
	}
	document := &unstructured.Unstructured{}
	_, kind, err := configDecoder().Decode(data, nil, document)
	switch {
	case kind != nil && *kind != configKind, runtime.IsMissingKind(err), runtime.IsMissingVersion(err):
		return nil, errWrongKind
	case err != nil && !runtime.IsStrictDecodingError(err):
		return nil, redact(err, data)
	}
	return document, err
}

// redact says where a decoder stopped, without the text that it found there.
func redact(err error, data []byte) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf("the value of %s is not of the type %s", mismatch.Field, mismatch.Type)
	}
	if utilyaml.IsJSONBuffer(data) {
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
			line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
			return fmt.Errorf("it begins like JSON, but line %d is not valid JSON", line)
		}
	}
	return yamllimit.Redact(err)
}

// warnKeys warns about keys that were probably meant to be rotateCertificates, but that the kubelet ignores.
func (r *reading) warnKeys(file string, document *unstructured.Unstructured, counts func(key string) bool) {
	for _, key := range slices.Sorted(maps.Keys(document.Object)) {
		if resembles(key, rotateKey) && !counts(key) {
			r.nearMiss("the kubelet ignores the key %q in %s; it must be spelled %s", key, file, rotateKey)
		}
		if _, nested, _ := unstructured.NestedFieldNoCopy(document.Object, key, rotateKey); nested {
			r.nearMiss("the kubelet ignores %s in %s, because it is indented under another key instead of being at the top level", rotateKey, file)
		}
	}
}

// unusable does not wrap its cause, because fs.ErrNotExist means that the node has not joined a cluster. Only a missing
// --config may say that.
func unusable(cause error) error {
	return remedy.With(errors.New("cannot use the kubelet's configuration: "+cause.Error()), "correct that file, or restore it from a backup or from a similar node")
}
