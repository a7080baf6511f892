// Package poll waits for things within a share of a run's time.
package poll

import (
	"context"
	"time"
)

// Within returns a context that ends after limit, or once the given share of ctx's remaining time is used.
func Within(ctx context.Context, limit time.Duration, share float64) (context.Context, context.CancelFunc) {
	if deadline, bounded := ctx.Deadline(); bounded {
		limit = min(limit, time.Duration(float64(time.Until(deadline))*share))
	}
	return context.WithTimeout(ctx, limit)
}
