package quickstart

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheUsualPaceReturnsAfterOneCollection(t *testing.T) {
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		runtime.GC()
		if metrics.Read(percent); percent[0].Value.Uint64() != firstCollectionPercent {
			return
		}
	}
	t.Error("the collector stays slow")
}
