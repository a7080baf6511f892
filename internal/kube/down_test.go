package kube

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/url"
	"os"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestIsDown(t *testing.T) {
	for name, test := range map[string]struct {
		err  error
		down bool
	}{
		"nothing listens":                 {&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, true},
		"the machine is off":              {&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}, true},
		"a load balancer with no backend": {io.EOF, true},
		"an expired certificate":          {&tls.CertificateVerificationError{Err: io.ErrNoProgress}, true},
		"no answer in time":               {context.DeadlineExceeded, false},
		"a connection that hangs":         {&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}, false},
		"etcd times out":                  {apierrors.NewTimeoutError("etcd", 1), false},
		"too many requests":               {apierrors.NewTooManyRequests("busy", 1), false},
	} {
		if got := IsDown(&url.Error{Op: "Get", Err: test.err}); got != test.down {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
