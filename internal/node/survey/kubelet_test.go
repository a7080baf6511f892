package survey

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func TestASocketThatAnswersIsTheRunningKubelets(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's address is short
	path := "." + startUpSocket
	root, err := hostfs.New(".")
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o755) != nil {
		t.Fatal("the directory cannot be created")
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	// The clock has been set 15 minutes forward since the kubelet made its socket.
	now := time.Now().Add(15 * time.Minute)
	s, startedAt := Surveyor{Root: root, Now: func() time.Time { return now }}, now.Add(-30*time.Second)
	if got := s.StartUpOf(t.Context(), startedAt, LastStartUp(root)); !got.After(startedAt) {
		t.Error("the kubelet is not seen to have started")
	}
	listener.Close()
	if got := s.StartUpOf(t.Context(), startedAt, LastStartUp(root)); got.After(startedAt) {
		t.Error("the socket of an earlier kubelet counts")
	}
}
