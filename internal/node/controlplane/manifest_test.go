package controlplane

import (
	"testing"
	"time"
)

func TestAnAPIServerGetsItsShutdownDelayBeforeItsGracePeriod(t *testing.T) {
	pod := manifest{}.pod(APIServer, "", container{Command: []string{"kube-apiserver", "--shutdown-delay-duration=70s"}})
	if pod.Grace != 100*time.Second {
		t.Errorf("it is killed after %s", pod.Grace)
	}
}
