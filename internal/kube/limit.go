package kube

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"k8s.io/client-go/transport"
)

// MaxNodeReply is the most that a program on a node reads of one reply. The largest real ones
// are a page of CSRs, of some 2 MiB, and a Node, which etcd keeps under 1.5 MiB.
const MaxNodeReply = 8 << 20

// ReplyTooLargeError is the error of a request whose reply was cut off by LimitReplies.
type ReplyTooLargeError struct{ limit int64 }

func (e *ReplyTooLargeError) Error() string {
	return fmt.Sprintf("the reply is larger than the limit of %d MiB", e.limit>>20)
}

// LimitReplies refuses a reply of more than limit bytes, which client-go would read into memory whole.
// It wraps the transport that undoes gzip, so what counts is the size after decompression.
func LimitReplies(limit int64) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return Around{next, func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err != nil {
				return nil, err
			}
			if response.ContentLength > limit {
				response.Body.Close()
				return nil, &ReplyTooLargeError{limit}
			}
			response.Body = limitedBody{http.MaxBytesReader(nil, response.Body, limit)}
			return response, nil
		}}
	}
}

// limitedBody rewords the error of http.MaxBytesReader, which speaks of a request.
type limitedBody struct{ io.ReadCloser }

func (b limitedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = &ReplyTooLargeError{tooLarge.Limit}
	}
	return n, err
}
