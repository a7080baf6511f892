package systemd

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testbus"
)

// fakeSystemd gives fixed answers. The lab's scenarios cover the real one.
type fakeSystemd struct {
	properties map[string]any
	jobResult  string // empty: the job never ends

	mutex   sync.Mutex
	clients []net.Conn
	changes []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rootAt(t *testing.T, dir string) hostfs.Root {
	t.Helper()
	root, err := hostfs.New(dir)
	must(t, err)
	return root
}

// listen binds a short relative address, so that path may be of any length.
func listen(t *testing.T, path string) net.Listener {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	t.Chdir(filepath.Dir(path))
	listener, err := net.Listen("unix", filepath.Base(path))
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func (f *fakeSystemd) start(t *testing.T, path string) {
	listener := listen(t, path)
	t.Cleanup(f.hangUp)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			f.mutex.Lock()
			f.clients = append(f.clients, client)
			f.mutex.Unlock()
			go testbus.Serve(client, f)
		}
	}()
}

func (f *fakeSystemd) connect(t *testing.T) *Unit {
	t.Helper()
	dir := t.TempDir()
	f.start(t, dir+privateSocket)
	unit, err := Connect(t.Context(), rootAt(t, dir))
	must(t, err)
	t.Cleanup(unit.Close)
	return unit
}

func (f *fakeSystemd) hangUp() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, client := range f.clients {
		client.Close()
	}
}

// Property implements testbus.Manager.
func (f *fakeSystemd) Property(_ dbus.ObjectPath, name string) (dbus.Variant, bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if value, known := f.properties[name]; known {
		return dbus.MakeVariant(value), true
	}
	return dbus.Variant{}, false
}

// Call implements testbus.Manager.
func (f *fakeSystemd) Call(method string, finish func(result string)) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.changes = append(f.changes, method)
	if strings.HasSuffix(method, "RestartUnit") && f.jobResult != "" {
		finish(f.jobResult)
	}
}
