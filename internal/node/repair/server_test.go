package repair_test

import (
	"net"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

func TestAServerThatHangsIsWaitedForOnce(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	w := newWorld(t)
	w.Server = "https://" + listener.Addr().String()
	w.Point(testnode.Current, testnode.Current)
	w.Store(w.Mint(-400*day, year).PEM())
	w.GiveCAKey()
	w.timeout = 8 * time.Second

	if outcome := w.mustRun(); !outcome.Changed() {
		t.Error("nothing was repaired")
	}
	// The kernel has queued each connection, though none was accepted.
	connections := 0
	for listener.SetDeadline(time.Now().Add(time.Second)) == nil {
		connection, err := listener.Accept()
		if err != nil {
			break
		}
		connection.Close()
		connections++
	}
	if connections != 1 {
		t.Errorf("it was dialled %d times", connections)
	}
}
