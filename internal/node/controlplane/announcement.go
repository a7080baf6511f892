package controlplane

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// AnnouncementFile is a control-plane node's copy of the list of CAs in cluster-info. kubeadm can overwrite both
// cluster-info and the endorsement in the API server's certificate. Neither could be made again without this copy,
// because the old CA's key has been deleted. The file holds no secret.
const AnnouncementFile = "kubeadm-finalize-ca.json"

// ReadAnnouncement returns nil if the node has no copy.
func ReadAnnouncement(root hostfs.Root, pkiDir string) (*api.Announcement, error) {
	path := filepath.Join(pkiDir, AnnouncementFile)
	content, err := root.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return api.ParseAnnouncement(hostfs.Text(content), path)
}

// KeepAnnouncement returns the edit that writes the copy, or nothing if the copy is up to date. The edit has no backup,
// because a rollback of this node does not change what the cluster was told.
func KeepAnnouncement(root hostfs.Root, pkiDir string, announced *api.Announcement) ([]change.Edit, error) {
	content, err := json.MarshalIndent(announced, "", "  ")
	if err != nil {
		return nil, err
	}
	edit, err := change.Replace(root, filepath.Join(pkiDir, AnnouncementFile), append(content, '\n'), 0o644)
	if err != nil || edit.Before.SameContent(edit.After) {
		return nil, err
	}
	edit.NoBackup = true
	return []change.Edit{edit}, nil
}
