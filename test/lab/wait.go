package lab

import (
	"fmt"
	"testing"
	"time"
)

const pollInterval = 300 * time.Millisecond

// Eventually waits until condition returns nil, and otherwise ends the test with its last error.
func Eventually(t testing.TB, within time.Duration, condition func() error) {
	t.Helper()
	check(t, poll(within, condition))
}

func poll(within time.Duration, condition func() error) error {
	deadline := time.Now().Add(within)
	for {
		err := condition()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", within, err)
		}
		time.Sleep(pollInterval)
	}
}
