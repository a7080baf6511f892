package ondisk

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	currentName = "kubelet-client-current.pem"
	updatedName = "kubelet-client-updated.pem"
	datedLayout = "kubelet-client-2006-01-02-15-04-05.pem"
	legacyBase  = "kubelet-client"

	maxStoreEntries = 200_000
	maxArchive      = 64
)

// Store is the kubelet's certificate directory.
type Store struct {
	Dir string

	Current     Credential
	CurrentFile File
	// Updated is the link that the kubelet renames to Current, and promotes if Current is gone.
	Updated     Credential
	UpdatedFile File
	// Legacy is kubelet-client.crt and kubelet-client.key, which kubelets used before kubelet-client-current.pem.
	Legacy      Credential
	LegacyFiles []File
	// Archive holds older dated files, once ReadArchive has been called.
	Archive []Credential

	ChangedAt time.Time // when Current or the file behind it was last written
	// overwritten says that the file is newer than its link. The kubelet makes the link last.
	overwritten bool
}

func readStore(root hostfs.Root, dir string) (Store, error) {
	store := Store{Dir: dir}
	current, updated, legacy := filepath.Join(dir, currentName), filepath.Join(dir, updatedName), filepath.Join(dir, legacyBase)

	// Read the directory entries before the certificates. If the kubelet rotates in between, it is then the entries
	// that are out of date, and those are checked again before any edit.
	var files []File
	for _, path := range []string{current, updated, legacy + ".crt", legacy + ".key"} {
		file, err := readFile(root, path)
		if err != nil {
			return store, err
		}
		files = append(files, file)
	}
	store.CurrentFile, store.UpdatedFile, store.LegacyFiles = files[0], files[1], files[2:]

	store.ChangedAt = store.CurrentFile.ModTime
	if info, err := root.Stat(current); err == nil && info.ModTime().After(store.ChangedAt) {
		store.ChangedAt, store.overwritten = info.ModTime(), true
	}

	var err error
	if store.Current, err = readPair(root, current, current); err != nil {
		return store, err
	}
	if store.Updated, err = readPair(root, updated, updated); err != nil {
		return store, err
	}
	store.Legacy, err = readPair(root, legacy+".crt", legacy+".key")
	return store, err
}

// ReadArchive loads the dated files that wanted accepts, latest expiry first. They are not part of the snapshot,
// because there may be thousands and a healthy node needs none. ReadArchive fails if ctx ends first, because an
// incomplete search does not show that there is no certificate.
func (s *Store) ReadArchive(ctx context.Context, root hostfs.Root, wanted func(*pki.Pair) bool) error {
	entries, err := root.ReadDir(s.Dir, maxStoreEntries)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return remedy.With(err, "delete the oldest kubelet-client-*.pem files in that directory, then run this again")
	}
	s.Archive = nil
	for _, entry := range entries {
		dated, _ := filepath.Match("kubelet-client-[0-9]*.pem", entry.Name())
		if !dated {
			continue
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		path := filepath.Join(s.Dir, entry.Name())
		if found, _ := readPair(root, path, path); found.Pair != nil && wanted(found.Pair) {
			at, _ := slices.BinarySearchFunc(s.Archive, found, func(a, b Credential) int {
				return b.Pair.NotAfter().Compare(a.Pair.NotAfter())
			})
			s.Archive = slices.Insert(s.Archive, at, found)
			s.Archive = s.Archive[:min(len(s.Archive), maxArchive)]
		}
	}
	return nil
}

// Archived reports whether the credential is one of the dated files.
func (s *Store) Archived(found *Credential) bool { return slices.Contains(s.Archive, *found) }

// Obstacle returns a file or directory that is where one of the kubelet's links should be, or nil. Such an entry makes
// every rotation fail.
func (s *Store) Obstacle() *File {
	for _, file := range []*File{&s.CurrentFile, &s.UpdatedFile} {
		if file.Exists() && file.Kind != hostfs.Link {
			return file
		}
	}
	return nil
}

// NewDatedFile returns an unused file name in the format that the kubelet uses for a new certificate and key.
func (s *Store) NewDatedFile(root hostfs.Root, now time.Time) (File, error) {
	return s.newFile(root, datedLayout, now)
}

// NewDatedServingFile is like NewDatedFile, but for a serving certificate.
func (s *Store) NewDatedServingFile(root hostfs.Root, now time.Time) (File, error) {
	return s.newFile(root, strings.Replace(datedLayout, "client", "server", 1), now)
}

func (s *Store) newFile(root hostfs.Root, layout string, now time.Time) (File, error) {
	for ; ; now = now.Add(time.Second) {
		file, err := readFile(root, filepath.Join(s.Dir, now.Format(layout)))
		if err != nil || !file.Exists() {
			return file, err
		}
	}
}

// WrittenByRotation reports whether Current looks like the kubelet's own work: a link to a file
// that is named after the moment it was written, in whatever time zone the kubelet has.
func (s *Store) WrittenByRotation() bool {
	const zoneStep, widestZone, slack = 15 * time.Minute, 14 * time.Hour, 30 * time.Second
	named, err := time.Parse(datedLayout, filepath.Base(s.CurrentFile.Target))
	offset := s.ChangedAt.Sub(named)
	zone := offset.Round(zoneStep)
	return err == nil && !s.overwritten && zone.Abs() <= widestZone && (offset-zone).Abs() < slack
}
