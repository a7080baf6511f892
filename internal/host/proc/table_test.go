package proc

import (
	"os"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func TestLiveStartTime(t *testing.T) {
	started := Table{hostfs.Root{}, "/proc"}.StartedAt(os.Getpid())
	if age := time.Since(started); age < -time.Second || age > time.Hour {
		t.Errorf("this process started at %v", started)
	}
}
