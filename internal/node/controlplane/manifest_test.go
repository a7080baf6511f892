package controlplane

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func TestAnAPIServerGetsItsShutdownDelayBeforeItsGracePeriod(t *testing.T) {
	pod := manifest{}.pod(APIServer, "", container{Command: []string{"kube-apiserver", "--shutdown-delay-duration=70s"}})
	if pod.Grace != 100*time.Second {
		t.Errorf("it is killed after %s", pod.Grace)
	}
}

func TestAManifestMayUseAnotherNameOfTheDirectory(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.MkdirAll(dir+"/ssl/etcd", 0o700), os.Symlink("ssl", dir+"/pki"), os.WriteFile(dir+"/ssl/sa.key", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	root, err := hostfs.New(dir)
	if err != nil {
		t.Fatal(err)
	}
	pod := Pod{Component: APIServer, Command: Command{"--a=/ssl/sa.key", "--b=/ssl/etcd/ca.crt"}}
	want := []Dependency{{"/pki/sa.key", pod.Name, false}, {"/pki/etcd/ca.crt", pod.Name, true}}
	if got := Dependencies(root, []Pod{pod}, "/pki"); !slices.Equal(got, want) || !pod.Command.Names(root, "/pki/sa.key") {
		t.Errorf("got %v", got)
	}
}
