package install

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// recordPath lists every file that any install has written. It is not in the state directory, which is removed after
// "kubeadm reset".
const recordPath = settingsDir + "/installed.json"

// maxProgram is far more than the binary's size.
const maxProgram = 256 << 20

// byHand are the SHA-256 sums of the files that users of release 9fd106f copied into place themselves.
var byHand = []string{
	"fd2b45a70092533e74b1b22377c44aa5c53207c5766265d6a2afc907a40c7ade", // the service
	"d4a17fc632f6a7449b164119f3306f614f02ca169e079a249e88d3ee57a0c924", // the timer
	"b883bc4fa4435aa13a9d3c6bceb4f787d8d0d78a62379e42ee39e78f6ea91f57", // the drop-in
}

// record holds the SHA-256 sums of what was written, by path. A file that matches none of its sums was written or
// edited by somebody else.
type record struct {
	Version int                 `json:"version"`
	Written map[string][]string `json:"content"`
}

// step replaces or removes one file.
type step struct {
	path  string
	entry hostfs.Entry
}

// files collects the steps of one command, and performs them in order. The first error is kept for apply to return.
type files struct {
	Options
	record  record
	steps   []step
	foreign []string
	err     error
}

func openFiles(options Options) (*files, error) {
	f := &files{Options: options, record: record{Version: 1, Written: map[string][]string{}}}
	data, err := options.Root.ReadFile(recordPath)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	if err == nil {
		err = hostfs.PathError("read", recordPath, json.Unmarshal(hostfs.Text(data), &f.record))
	}
	if err == nil && (f.record.Version != 1 || f.record.Written == nil) {
		err = fmt.Errorf("%s is not in a format that this release knows", recordPath)
	}
	return f, remedy.With(err, "use the release that wrote that file\nor remove that file; an installed file that differs from this release's version is then neither updated nor removed")
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// present returns the sum of a regular file, or "" if nothing is there. For anything else it returns a value that
// matches no sum.
func (f *files) present(file string) string {
	host, err := f.Root.HostEntryPath(file)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Lstat(host)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ""
	case err == nil && !info.Mode().IsRegular():
		return "special"
	}
	data, readErr := f.Root.ReadFileUpTo(file, maxProgram)
	f.err = cmp.Or(f.err, hostfs.PathError("read", file, err), readErr)
	return sum(data)
}

func (f *files) isOurs(file, present string) bool {
	return slices.Contains(f.record.Written[file], present) || slices.Contains(byHand, present) ||
		slices.ContainsFunc([]string{service, timer, hook}, func(name string) bool { return path.Base(file) == name && present == sum(shipped(name).Data) })
}

// wasOurs reports whether an earlier install has recorded this file, and the file still exists.
func (f *files) wasOurs(file string) bool {
	return f.record.Written[file] != nil && f.Root.Exists(file)
}

// want writes a file, unless somebody else's is there.
func (f *files) want(file string, entry hostfs.Entry) {
	switch present := f.present(file); {
	case present == sum(entry.Data):
	case present == "" || f.isOurs(file, present):
		f.wantAnyway(file, entry)
	default:
		f.foreign = append(f.foreign, file)
	}
}

func (f *files) wantAnyway(file string, entry hostfs.Entry) {
	f.steps = append(f.steps, step{file, entry})
}

// wantFirst writes a file before all the others. It is for a file whose absence is a setting, so that a killed install
// does not appear to have chosen that setting.
func (f *files) wantFirst(file string, entry hostfs.Entry) {
	f.steps = slices.Insert(f.steps, 0, step{file, entry})
}

// remove removes a file, unless it is somebody else's.
func (f *files) remove(file string) {
	if present := f.present(file); present != "" && !f.isOurs(file, present) {
		f.foreign = append(f.foreign, file)
		return
	}
	f.removeAny(file)
}

func (f *files) removeAny(file string) {
	if f.present(file) != "" {
		f.wantAnyway(file, hostfs.Entry{Kind: hostfs.Absent})
	}
}

func (f *files) staysForeign(file string) bool { return slices.Contains(f.foreign, file) }

func (f *files) removes(file string) bool {
	return slices.ContainsFunc(f.steps, func(s step) bool { return s.path == file && s.entry.Kind == hostfs.Absent })
}

func (f *files) changed() bool { return len(f.steps) > 0 }

// apply performs the steps. It saves the record first, so that a killed run never leaves a file that seems to be
// somebody else's.
func (f *files) apply() error {
	for _, s := range f.steps {
		f.err = cmp.Or(f.err, change.CheckMutable(f.Root, s.path))
	}
	if f.err != nil {
		return f.err
	}
	for _, file := range f.foreign {
		f.Say(fmt.Sprintf("Leaving %q as it is, because it has been edited or was not installed by kubeadm-finalize", file))
	}
	if err := f.saveRecord(); err != nil {
		return err
	}
	for i, s := range f.steps {
		edit := change.Edit{After: s.entry}
		if f.DryRun {
			f.Report(edit.Action(), s.path, fmt.Sprintf("Would %s %q", edit.Action(), s.path))
			continue
		}
		if err := f.write(s); err != nil && i > 0 {
			return fmt.Errorf("%w: %w", ErrPartial, err)
		} else if err != nil {
			return err
		}
		f.Report(edit.Action(), s.path, fmt.Sprintf("%s %q", edit.Done(), s.path))
	}
	return nil
}

func (f *files) saveRecord() error {
	grown := false
	for _, s := range f.steps {
		if written := sum(s.entry.Data); s.entry.Kind == hostfs.File && !slices.Contains(f.record.Written[s.path], written) {
			f.record.Written[s.path], grown = append(f.record.Written[s.path], written), true
		}
	}
	data, err := json.MarshalIndent(f.record, "", "  ")
	if err != nil || !grown || f.DryRun {
		return err
	}
	return f.write(step{recordPath, hostfs.Entry{Kind: hostfs.File, Mode: 0o644, Data: append(data, '\n')}})
}

func (f *files) write(s step) error {
	dir, err := f.Root.HostPath(path.Dir(s.path))
	if err == nil {
		err = hostfs.PathError("create", path.Dir(s.path), change.MakeDir(dir, 0o755))
	}
	if err == nil {
		err = change.Write(f.Root, s.path, s.entry)
	}
	if errors.Is(err, fs.ErrPermission) {
		return remedy.With(err, remedy.RunAsRoot)
	}
	return remedy.With(err, "free space on that disk, or make the directory writable, then run this again")
}
