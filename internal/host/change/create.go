package change

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// create makes an Exclusive edit. With O_EXCL the kernel refuses whatever is at the path, and follows no link.
func create(root hostfs.Root, edit Edit) error {
	host, err := root.HostEntryPath(edit.Path)
	if err != nil {
		return err
	}
	if err := MakeDir(filepath.Dir(host), 0o755); err != nil {
		return hostfs.PathError("create", edit.Path, err)
	}
	file, err := os.OpenFile(host, os.O_WRONLY|os.O_CREATE|os.O_EXCL, edit.After.Mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s has %w", edit.Path, ErrStale)
	}
	if err != nil {
		return hostfs.PathError("create", edit.Path, err)
	}
	defer file.Close()
	if _, err = file.Write(edit.After.Data); err == nil {
		err = errors.Join(file.Sync(), syncDir(filepath.Dir(host)))
	}
	if err != nil {
		return errors.Join(hostfs.PathError("write", edit.Path, err), os.Remove(host))
	}
	return nil
}
