// Package poll waits for conditions, and limits each wait to a share of the run's remaining time.
package poll

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Until calls check until it is done, fails, or ctx ends. It starts quickly, because a healthy
// cluster answers in tens of milliseconds, and slows to one call a second for one that does not.
// It returns the error of check, or else the cause with which ctx ended.
func Until(ctx context.Context, check func() (done bool, err error)) error {
	started := time.Now()
	pause := wait.DelayFunc(func() time.Duration {
		return min(max(time.Since(started)/20, 10*time.Millisecond), time.Second)
	})
	var checkErr error
	err := pause.Until(ctx, true, true, func(context.Context) (done bool, _ error) {
		done, checkErr = check()
		return done, checkErr
	})
	if err != nil && checkErr == nil {
		return context.Cause(ctx)
	}
	return err
}

// Within returns a context that ends after limit, or once the given share of ctx's remaining time is used.
func Within(ctx context.Context, limit time.Duration, share float64) (context.Context, context.CancelFunc) {
	if deadline, bounded := ctx.Deadline(); bounded {
		limit = min(limit, time.Duration(float64(time.Until(deadline))*share))
	}
	return context.WithTimeout(ctx, limit)
}

// Progress returns a function for a loop to call on each round. It says what is being waited for after five
// seconds and then every fifteen, so that a long wait does not look like a hang.
func Progress(say func(string)) func(what string, lacking error) {
	const first, interval = 5 * time.Second, 15 * time.Second
	next := time.Now().Add(first)
	return func(what string, lacking error) {
		if lacking != nil && time.Now().After(next) {
			next = time.Now().Add(interval)
			say("Still waiting for " + what + ": " + lacking.Error())
		}
	}
}
