package quickstart

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

const childVariable = "QUICKSTART_TEST_CHILD"

// TestMain can stand in for a program that has just started, which a test that has run for a while cannot.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		m.Run()
		return
	}
	atStart := gcPercent()
	// Cleanups run in the background, some time after the collection.
	for tries := 0; gcPercent() == atStart && tries < 1000; tries++ {
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Print(atStart, " then ", gcPercent())
}

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsPutOff(t *testing.T) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), program)
	child.Env = append(os.Environ(), childVariable+"=1", "GOGC=57")
	got, err := child.Output()
	if want := fmt.Sprint(firstCollectionPercent, " then 57"); err != nil || string(got) != want {
		t.Errorf("GOGC was %q, want %q: %v", got, want, err)
	}
}
