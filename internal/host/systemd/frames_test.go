package systemd

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"github.com/godbus/dbus/v5"
)

func TestAStreamThatEndsInsideAMessageIsAnErrorAndNoPanic(t *testing.T) {
	signal := dbus.Message{Type: dbus.TypeSignal, Body: []any{"kubelet.service"}, Headers: map[dbus.HeaderField]dbus.Variant{
		dbus.FieldPath:      dbus.MakeVariant(dbus.ObjectPath("/a")),
		dbus.FieldInterface: dbus.MakeVariant("a.b"),
		dbus.FieldMember:    dbus.MakeVariant("Job"),
		dbus.FieldSignature: dbus.MakeVariant(dbus.SignatureOf("")),
	}}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		var encoded bytes.Buffer
		if err := signal.EncodeTo(&encoded, order); err != nil {
			t.Fatal(err)
		}
		whole := encoded.Bytes()
		for cut := range len(whole) + 1 {
			stream := newWholeFrames(struct {
				io.Reader
				io.WriteCloser
			}{Reader: io.MultiReader(bytes.NewReader(whole), bytes.NewReader(whole[:cut]))})
			if _, err := dbus.DecodeMessage(stream); err != nil {
				t.Fatalf("the message before the cut at %d: %v", cut, err)
			}
			if _, err := dbus.DecodeMessage(stream); (err == nil) != (cut == len(whole)) {
				t.Errorf("%d of %d bytes gave %v", cut, len(whole), err)
			}
		}
	}
}
