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
