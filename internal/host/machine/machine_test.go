package machine

import (
	"context"
	"net"
	"testing"
	"time"
)

func TestALookupHasTimeForASilentNameServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	connection, err := dialTCP(t.Context(), func(ctx context.Context, _ string) ([]string, error) {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < 6*time.Second {
			return nil, context.DeadlineExceeded
		}
		return []string{"127.0.0.2", "127.0.0.1"}, nil // nothing listens on the first
	}, "control-plane.invalid:"+port)
	if err != nil {
		t.Fatal(err)
	}
	connection.Close()
}
