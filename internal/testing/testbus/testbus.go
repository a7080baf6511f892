// Package testbus speaks just enough D-Bus to stand in for systemd on one connection.
package testbus

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/godbus/dbus/v5"
)

// Manager is the systemd behind the connection.
type Manager interface {
	// Property returns a property of a unit, or of the manager itself.
	Property(object dbus.ObjectPath, name string) (value dbus.Variant, known bool)
	// Call handles any other method. If that is a job, it calls finish with the result, now or later.
	Call(method string, finish func(result string))
}

// Serve answers the client until it hangs up.
func Serve(client net.Conn, manager Manager) {
	defer client.Close()
	in := bufio.NewReader(client)
	for line, err := in.ReadString('\n'); err == nil && line != "BEGIN\r\n"; line, err = in.ReadString('\n') {
		answer := "REJECTED EXTERNAL\r\n"
		if strings.Contains(line, "EXTERNAL") {
			answer = "OK 00\r\n"
		}
		_, _ = io.WriteString(client, answer)
	}
	for call, err := dbus.DecodeMessage(in); err == nil; call, err = dbus.DecodeMessage(in) {
		answer(client, manager, call)
	}
}

type headers = map[dbus.HeaderField]dbus.Variant

func answer(client net.Conn, manager Manager, call *dbus.Message) {
	reply := headers{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}
	switch method, _ := call.Headers[dbus.FieldMember].Value().(string); method {
	case "Get":
		name, _ := call.Body[1].(string)
		object, _ := call.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
		if value, known := manager.Property(object, name); known {
			send(client, dbus.TypeMethodReply, reply, value)
		} else {
			reply[dbus.FieldErrorName] = dbus.MakeVariant("org.freedesktop.DBus.Error.UnknownProperty")
			send(client, dbus.TypeError, reply, "unknown property")
		}
	case "Hello", "GetNameOwner", "AddMatch":
		send(client, dbus.TypeMethodReply, reply, ":1.1")
	case "Reload":
		send(client, dbus.TypeMethodReply, reply)
	default:
		job, replied := dbus.ObjectPath(fmt.Sprint("/org/freedesktop/systemd1/job/", call.Serial())), make(chan struct{})
		defer close(replied)
		manager.Call(method, func(result string) {
			go func() {
				<-replied
				send(client, dbus.TypeSignal, headers{
					dbus.FieldPath:      dbus.MakeVariant(dbus.ObjectPath("/")),
					dbus.FieldInterface: dbus.MakeVariant("org.freedesktop.systemd1.Manager"),
					dbus.FieldMember:    dbus.MakeVariant("JobRemoved"),
				}, call.Serial(), job, "kubelet.service", result)
			}()
		})
		send(client, dbus.TypeMethodReply, reply, job)
	}
}

// send writes a message in one piece, so that a signal cannot get into the middle of a reply.
func send(client net.Conn, kind dbus.Type, fields headers, body ...any) {
	fields[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(body...))
	var encoded bytes.Buffer
	if err := (&dbus.Message{Type: kind, Body: body, Headers: fields}).EncodeTo(&encoded, binary.LittleEndian); err != nil {
		panic(err)
	}
	_, _ = client.Write(encoded.Bytes()) // the client may have left
}
