package agent

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Serve answers /metrics and /healthz from the latest check, until ctx ends. A request never causes a check.
func (a *Agent) Serve(ctx context.Context, listener net.Listener) error {
	const timeout = 10 * time.Second
	server := &http.Server{Handler: a.handler(), ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: 16 << 10}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (a *Agent) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		// Compression would use more memory than it is worth for a dozen lines.
		promhttp.HandlerFor(a.latest.Load(), promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(w, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.latest.Load() == nil {
			http.Error(w, "the first check has not finished", http.StatusServiceUnavailable)
			return
		}
		mux.ServeHTTP(w, r)
	})
}
