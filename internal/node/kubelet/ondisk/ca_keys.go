package ondisk

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// CAKeysFile is beside a worker's ca.crt, so that "kubeadm reset" removes both.
const CAKeysFile = "kubeadm-finalize-abandoned-cas.json"

// CAKeys is a worker's record of the CA keys that it must never adopt, and of those that it has adopted. JSON fields may be
// added, but never renamed.
type CAKeys struct {
	File      File     `json:"-"`
	Abandoned []string `json:"keyHashes"`
	// Adopted are the keys that the worker trusts because of an endorsement. It drops them when they are no longer announced.
	Adopted []string `json:"adopted,omitempty"`
}

// ReadCAKeys returns an empty record if there is no file.
func ReadCAKeys(root hostfs.Root, pkiDir string) (record CAKeys, err error) {
	record.File.Path = filepath.Join(pkiDir, CAKeysFile)
	if record.File.Entry, err = root.Entry(record.File.Path); err != nil || record.File.Kind == hostfs.Absent {
		return record, err
	}
	if json.Unmarshal(hostfs.Text(record.File.Data), &record) != nil || len(record.Abandoned)+len(record.Adopted) == 0 {
		return record, fmt.Errorf("%s, the list of CA keys that must never be trusted, is damaged; copy it from another worker; delete it only if no worker has a copy; deleting it is a risk, because this node might then trust the key of a canceled rotation", record.File.Path)
	}
	return record, nil
}

// With returns the file with more keys in it.
func (a CAKeys) With(abandoned, adopted []string) (hostfs.Entry, error) {
	a.Abandoned, a.Adopted = slices.Concat(a.Abandoned, abandoned), slices.Concat(a.Adopted, adopted)
	content, err := json.MarshalIndent(a, "", "  ")
	return hostfs.Entry{Kind: hostfs.File, Data: append(content, '\n'), Mode: 0o644}, err
}
