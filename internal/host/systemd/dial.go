package systemd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
)

const (
	privateSocket = "/run/systemd/private"        // systemd itself; only root may use it
	busSocket     = "/run/dbus/system_bus_socket" // the message bus, which not every node runs

	handshakeTimeout = 25 * time.Second // the same timeout as systemctl's
)

// dial never consults DBUS_SYSTEM_BUS_ADDRESS, which could lead out of root.
func dial(ctx context.Context, root hostfs.Root) (*systemd.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	for _, socket := range []string{privateSocket, busSocket} {
		conn, err := dialSocket(ctx, root, socket)
		if err == nil {
			return conn, nil
		}
		if ctx.Err() != nil {
			return nil, unanswered(fmt.Errorf("no answer on %s: %w", socket, context.Cause(ctx)))
		}
	}
	return nil, ErrNoManager
}

func dialSocket(ctx context.Context, root hostfs.Root, socket string) (*systemd.Conn, error) {
	address, err := root.HostPath(socket)
	if err != nil {
		return nil, err
	}
	stream, err := machine.Dial(ctx, "unix", address)
	if err != nil {
		return nil, err
	}
	// The handshake takes no context, so closing the socket is the only way to end it early.
	keepOpen := context.AfterFunc(ctx, func() { _ = stream.Close() })
	bus, err := authenticate(stream, socket == busSocket)
	if err != nil {
		return nil, err // the caller's cancel closes the socket
	}
	// go-systemd asks for a second connection for signals, which matters only to subscribers,
	// and each one costs systemd milliseconds to set up.
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return bus, nil })
	if !keepOpen() {
		return nil, ctx.Err()
	}
	return conn, err
}

func authenticate(stream net.Conn, throughBus bool) (*dbus.Conn, error) {
	conn, err := dbus.NewConn(newWholeFrames(stream))
	if err != nil {
		return nil, err
	}
	err = conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
	if err == nil && throughBus {
		// A bus may well run where systemd does not.
		if err = conn.Hello(); err == nil {
			err = conn.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, "org.freedesktop.systemd1").Err
		}
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
