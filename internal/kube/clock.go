package kube

import (
	"net/http"
	"sync/atomic"
	"time"
)

// The Date header counts whole seconds, so less than this is noise.
const clockResolution = 3 * time.Second

// ServerClock follows the API server's clock by the Date header of every reply, refusals included.
type ServerClock struct {
	// Local is this machine's clock.
	Local func() time.Time

	skew atomic.Int64
}

// Skew is how far the server's clock was ahead of the local one at its latest reply.
func (c *ServerClock) Skew() time.Duration { return time.Duration(c.skew.Load()) }

// Now is the time by the server's clock, or by the local one until the server has replied.
func (c *ServerClock) Now() time.Time { return c.Local().Add(c.Skew()) }

// Wrap returns a transport whose replies set the clock.
func (c *ServerClock) Wrap(next http.RoundTripper) http.RoundTripper {
	return Around{next, func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			skew := date.Sub(c.Local()).Round(time.Second)
			if skew.Abs() < clockResolution {
				skew = 0
			}
			c.skew.Store(int64(skew))
		}
		return response, nil
	}}
}
