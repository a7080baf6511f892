package kube

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

type traceKey struct{}

// WithTrace returns a context in which say is called with a description of each request, once it is answered or has
// failed.
// The description holds no header and no body.
func WithTrace(ctx context.Context, say func(text string)) context.Context {
	return context.WithValue(ctx, traceKey{}, say)
}

// TraceRequests wraps a transport so that it follows WithTrace.
func TraceRequests(next http.RoundTripper) http.RoundTripper {
	return Around{next, func(request *http.Request) (*http.Response, error) {
		say, ok := request.Context().Value(traceKey{}).(func(string))
		if !ok {
			return next.RoundTrip(request)
		}
		started := time.Now()
		response, err := next.RoundTrip(request)
		address, took := *request.URL, time.Since(started).Round(time.Millisecond)
		address.User = nil
		if err != nil {
			say(fmt.Sprintf("%s %s: %v (%s)", request.Method, &address, err, took))
		} else {
			say(fmt.Sprintf("%s %s: %d %s (%s)", request.Method, &address, response.StatusCode, http.StatusText(response.StatusCode), took))
		}
		return response, err
	}}
}
