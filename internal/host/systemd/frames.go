package systemd

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
)

// wholeFrames passes a message to godbus only once the complete message has arrived. godbus panics in one of its own
// goroutines if the stream ends between a message's header and its body. That can happen on any close, because systemd
// sends signals at any moment.
type wholeFrames struct {
	io.WriteCloser
	in    *bufio.Reader
	frame bytes.Buffer
}

func newWholeFrames(stream io.ReadWriteCloser) *wholeFrames {
	return &wholeFrames{WriteCloser: stream, in: bufio.NewReader(stream)}
}

func (w *wholeFrames) Read(buffer []byte) (int, error) {
	if w.frame.Len() == 0 {
		if err := w.fill(); err != nil {
			w.frame.Reset()
			return 0, err
		}
	}
	return w.frame.Read(buffer)
}

// fill reads the next message, or the next line of the handshake.
func (w *wholeFrames) fill() error {
	const fixedHeader, bodyLengthAt, fieldsLengthAt = 16, 4, 12
	first, err := w.in.Peek(1)
	if err != nil {
		return err
	}
	var order binary.ByteOrder
	switch first[0] {
	case 'l':
		order = binary.LittleEndian
	case 'B':
		order = binary.BigEndian
	default: // no line from a server begins with either
		line, err := w.in.ReadSlice('\n')
		w.frame.Write(line)
		return err
	}
	header, err := w.in.Peek(fixedHeader)
	if err != nil {
		return err
	}
	fields, body := int64(order.Uint32(header[fieldsLengthAt:])), int64(order.Uint32(header[bodyLengthAt:]))
	_, err = io.CopyN(&w.frame, w.in, fixedHeader+(fields+7)&^7+body) // the fields are padded to 8 bytes
	return err
}
