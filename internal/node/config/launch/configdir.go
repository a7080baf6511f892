package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	maxDropIns       = 256
	maxDropInBytes   = 256 << 10 // together; each is merged with all before it
	maxDropInEntries = 10_000
	maxDropInDepth   = 16
)

type dropIn struct {
	file string
	data []byte
}

// mergeDropIns applies --config-dir as JSON merge patches. The kubelet does not follow a link to the directory, unless
// the flag's value ends in "/" or "/.", which makes the kernel follow it.
func (r *reading) mergeDropIns(config *config, dir string, followLink bool) error {
	walk := dropInWalk{root: r.root}
	entry, err := r.root.Entry(dir)
	switch {
	case err != nil:
	case entry.Kind == hostfs.Absent:
		return remedy.With(fmt.Errorf("the kubelet would not start: its --config-dir, %s, is missing", dir), "create that directory, or remove the flag")
	case entry.Kind == hostfs.Special, entry.Kind == hostfs.Link && followLink:
		err = walk.folder(dir, 0)
	case path.Ext(dir) == ".conf":
		err = walk.file(dir)
	default:
		r.nearMiss("the kubelet reads no drop-in from --config-dir %s, which is a file or a link and not a directory", dir)
	}
	if err == nil && len(walk.found) > 0 {
		err = r.merge(config, dir, walk.found)
	}
	if err != nil {
		return unusable(err)
	}
	for _, found := range walk.found {
		r.noteInputs(found.file)
	}
	r.noteInputs(walk.folders...) // only a directory's time shows that a drop-in was removed
	for _, file := range walk.skipped {
		r.nearMiss("the kubelet ignores %s, since its name does not end in .conf", file)
	}
	return nil
}

func (r *reading) merge(config *config, dir string, dropIns []dropIn) error {
	merged, err := json.Marshal(config.KubeletConfiguration)
	if err != nil {
		return err
	}
	// The merged result is decoded without regard to case. Its keys are sorted, so the last spelling wins.
	setBy := map[string]string{}
	if config.RotateCertificates {
		setBy[rotateKey] = config.file
	}
	isRotateKey := func(key string) bool { return strings.EqualFold(key, rotateKey) }
	for _, dropIn := range dropIns {
		document, err := decodeConfig(dropIn.data)
		if runtime.IsStrictDecodingError(err) {
			err = errors.New("a key is repeated, which the kubelet does not allow in a drop-in")
		}
		var patch []byte
		if err == nil {
			patch, err = json.Marshal(document.Object)
		}
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, patch)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", dropIn.file, err)
		}
		r.warnKeys(dropIn.file, document, isRotateKey)
		for key, value := range document.Object {
			if !isRotateKey(key) {
				continue
			}
			config.rotationSource, setBy[key] = dropIn.file, dropIn.file
			if value == nil {
				delete(setBy, key)
			}
		}
	}
	if spellings := slices.Sorted(maps.Keys(setBy)); len(spellings) > 0 {
		winner := spellings[len(spellings)-1]
		config.rotationSource = setBy[winner]
		for _, key := range spellings[:len(spellings)-1] {
			r.nearMiss("the key %q in %s is overridden by %s in %s; the correct spelling of the key is %s", key, setBy[key], winner, setBy[winner], rotateKey)
		}
	}
	config.KubeletConfiguration = v1beta1.KubeletConfiguration{}
	if err := json.Unmarshal(merged, &config.KubeletConfiguration); err != nil {
		return fmt.Errorf("%s: %w", culprit(dir, dropIns), redact(err, merged))
	}
	return nil
}

// culprit finds the last drop-in with a value of the wrong type. Only the merged result has to be right.
func culprit(dir string, dropIns []dropIn) string {
	for _, dropIn := range slices.Backward(dropIns) {
		if _, _, err := configDecoder().Decode(dropIn.data, nil, &v1beta1.KubeletConfiguration{}); err != nil && !runtime.IsStrictDecodingError(err) {
			return dropIn.file
		}
	}
	return dir
}

// dropInWalk collects drop-ins depth first, in lexical order, so that the limits are checked before any drop-in is
// decoded.
type dropInWalk struct {
	root                  hostfs.Root
	found                 []dropIn
	folders               []string
	skipped               []string // they look like configuration, but have the wrong ending
	entries, bytes, peeks int
}

func (w *dropInWalk) folder(dir string, depth int) error {
	entries, err := w.root.ReadDir(dir, maxDropInEntries)
	if err != nil {
		return err
	}
	w.entries += len(entries)
	if w.entries > maxDropInEntries || depth > maxDropInDepth {
		return fmt.Errorf("%s exceeds the limit of %d entries and %d levels in --config-dir", dir, maxDropInEntries, maxDropInDepth)
	}
	w.folders = append(w.folders, dir)
	for _, entry := range entries {
		if err := w.visit(path.Join(dir, entry.Name()), entry, depth); err != nil {
			return err
		}
	}
	return nil
}

func (w *dropInWalk) visit(file string, entry fs.DirEntry, depth int) error {
	switch ending := path.Ext(file); {
	case entry.IsDir():
		return w.folder(file, depth+1)
	case ending == ".conf":
		return w.file(file)
	case slices.Contains([]string{".yaml", ".yml", ".json", ".conf"}, strings.ToLower(ending)) && w.peeks < maxNearMisses:
		w.peeks++
		if data, _ := w.root.ReadFile(file); strings.Contains(string(data), rotateKey) {
			w.skipped = append(w.skipped, file)
		}
	}
	return nil
}

func (w *dropInWalk) file(file string) error {
	data, err := w.root.ReadFile(file)
	if err != nil {
		return err
	}
	w.found = append(w.found, dropIn{file, data})
	w.bytes += len(data)
	if w.bytes > maxDropInBytes || len(w.found) > maxDropIns {
		return fmt.Errorf("%s exceeds the limit of %d drop-ins and %d KiB in --config-dir", file, maxDropIns, maxDropInBytes>>10)
	}
	return nil
}
