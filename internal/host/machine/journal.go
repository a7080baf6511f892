package machine

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const journalTimeout = 5 * time.Second

// Journal runs journalctl. The journal's files have no other reader that works without cgo and follows their format.
func (local) Journal(ctx context.Context, root hostfs.Root, unit string) (string, error) {
	if !root.IsHost() {
		return "", errors.New("the journal is read only on the node itself")
	}
	ctx, cancel := context.WithTimeout(ctx, journalTimeout)
	defer cancel()
	// Old kubelets print some 300 lines of usage after the error. --boot would find nothing on a node
	// that is a container, because the timer's sandbox hides that node's boot ID.
	lines, err := exec.CommandContext(ctx, "journalctl", "--lines=600", "--output=cat", "--no-pager", "--quiet", "_SYSTEMD_UNIT="+unit).Output()
	if err != nil {
		return "", fmt.Errorf("journalctl has failed: %w", err)
	}
	return string(lines), nil
}
