package poll

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollStartsQuicklySlowsDownAndReturnsTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("the time is up")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, cause)
		defer cancel()
		var pauses []time.Duration
		last := time.Now()
		err := Until(ctx, func() (bool, error) {
			pauses, last = append(pauses, time.Since(last)), time.Now()
			return false, nil
		})
		if !errors.Is(err, cause) || pauses[0] != 0 || pauses[1] != 10*time.Millisecond || pauses[len(pauses)-1] != time.Second {
			t.Errorf("got %v after the pauses %v", err, pauses)
		}
	})
}

func TestPollChecksOnceEvenIfItsTimeIsUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, want := range []error{nil, context.DeadlineExceeded} {
		if err := Until(ctx, func() (bool, error) { return want == nil, want }); !errors.Is(err, want) {
			t.Errorf("got %v, want the check's own result, %v", err, want)
		}
	}
}
