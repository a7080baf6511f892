package cluster

import (
	"context"
	"time"
)

// Poll calls check until it is done, fails, or ctx ends. It starts quickly, because a healthy
// cluster answers in tens of milliseconds, and slows to one call a second for one that does not.
func Poll(ctx context.Context, check func() (done bool, err error)) error {
	started := time.Now()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		pause := min(max(time.Since(started)/20, 10*time.Millisecond), time.Second)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
