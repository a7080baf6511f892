package service

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
)

// fakeSystemd speaks just enough D-Bus. The lab's scenarios cover the real one.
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
			go f.serve(client)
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

func (f *fakeSystemd) serve(client net.Conn) {
	in := bufio.NewReader(client)
	for line, err := in.ReadString('\n'); err == nil && line != "BEGIN\r\n"; line, err = in.ReadString('\n') {
		answer := "REJECTED EXTERNAL\r\n"
		if strings.Contains(line, "EXTERNAL") {
			answer = "OK 00\r\n"
		}
		_, _ = io.WriteString(client, answer)
	}
	for call, err := dbus.DecodeMessage(in); err == nil; call, err = dbus.DecodeMessage(in) {
		f.answer(client, call)
	}
}

func (f *fakeSystemd) answer(client net.Conn, call *dbus.Message) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	headers := map[dbus.HeaderField]any{dbus.FieldReplySerial: call.Serial()}
	switch method, _ := call.Headers[dbus.FieldMember].Value().(string); method {
	case "Get":
		name, _ := call.Body[1].(string)
		if value, known := f.properties[name]; known {
			send(client, dbus.TypeMethodReply, headers, dbus.MakeVariant(value))
		} else {
			headers[dbus.FieldErrorName] = "org.freedesktop.DBus.Error.UnknownProperty"
			send(client, dbus.TypeError, headers, "unknown property")
		}
	case "Hello", "GetNameOwner", "AddMatch":
		send(client, dbus.TypeMethodReply, headers, ":1.1")
	default:
		const job = dbus.ObjectPath("/org/freedesktop/systemd1/job/1")
		f.changes = append(f.changes, method)
		send(client, dbus.TypeMethodReply, headers, job)
		for _, each := range f.clients {
			if method == "RestartUnit" && f.jobResult != "" {
				send(each, dbus.TypeSignal, map[dbus.HeaderField]any{
					dbus.FieldPath: dbus.ObjectPath("/"), dbus.FieldInterface: "org.freedesktop.systemd1.Manager", dbus.FieldMember: "JobRemoved",
				}, uint32(1), job, Name, f.jobResult)
			}
		}
	}
}

func send(client net.Conn, kind dbus.Type, headers map[dbus.HeaderField]any, body ...any) {
	message := dbus.Message{Type: kind, Body: body, Headers: map[dbus.HeaderField]dbus.Variant{dbus.FieldSignature: dbus.MakeVariant(dbus.SignatureOf(body...))}}
	for field, value := range headers {
		message.Headers[field] = dbus.MakeVariant(value)
	}
	_ = message.EncodeTo(client, binary.LittleEndian)
}
