package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// session is this process's hold on the lab that LAB_NAME names.
var session struct {
	ctx        context.Context // ends on SIGINT or SIGTERM
	repository string
	dir        string // empty until a test first needs a cluster
	running    *deployment

	mu       sync.Mutex // guards the rest against the signal handler
	lock     *flock.Flock
	watchdog *exec.Cmd
	lifeline io.Closer
}

// Main runs the tests and then takes the lab down, unless LAB_KEEP is set. Call it from TestMain.
func Main(m *testing.M) int {
	var err error
	if session.repository, err = findRepository(); err == nil && os.Getenv("LAB_NAME") == "" {
		err = os.Setenv("LAB_NAME", "e2e")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer release()
	session.ctx = ctx

	finished := make(chan int, 1)
	go func() { finished <- m.Run() }()
	select {
	case code := <-finished:
		return code
	case <-ctx.Done():
		return 130
	}
}

// Repository returns the path of a file in this repository.
func Repository(path string) string { return filepath.Join(session.repository, path) }

// BinaryPath is the build of the tool under test: LAB_BINARY, or else bin/kubeadm-finalize.
func BinaryPath() string {
	path := os.Getenv("LAB_BINARY")
	if path == "" {
		path = "bin/kubeadm-finalize"
	}
	if filepath.IsAbs(path) {
		return path
	}
	return Repository(path)
}

func keep() bool { return os.Getenv("LAB_KEEP") != "" }

func findRepository() (string, error) {
	dir, err := os.Getwd()
	for err == nil {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("run the tests inside the repository: %w", os.ErrNotExist)
		}
		dir = filepath.Dir(dir)
	}
	return "", err
}

// acquire makes the lab ours, and arranges for it to go down with this process.
func acquire(t testing.TB) {
	t.Helper()
	if session.ctx == nil {
		t.Fatal("TestMain must call lab.Main")
	}
	if session.dir != "" {
		return
	}
	script(t, nil, "deps").WantExit(0)
	dir := strings.TrimSpace(script(t, nil, "dir").WantExit(0).Stdout)
	check(t, os.MkdirAll(dir, 0o755))

	session.mu.Lock()
	defer session.mu.Unlock()
	session.lock = flock.New(filepath.Join(dir, "lock"))
	ctx, cancel := context.WithTimeout(session.ctx, 5*time.Second)
	defer cancel()
	if _, err := session.lock.TryLockContext(ctx, pollInterval); err != nil {
		t.Fatalf("another test run is using the lab in %s: wait for it, or set LAB_NAME (%v)", dir, err)
	}
	if !keep() {
		startWatchdog(t)
	}
	session.dir = dir
}

// startWatchdog leaves "lab down" waiting on a pipe, so it also runs after a panic, a timeout or SIGKILL.
func startWatchdog(t testing.TB) {
	t.Helper()
	watchdog := exec.Command("sh", "-c", `read -r _; exec "$0" down`, Repository(scriptPath))
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	watchdog.Stderr = os.Stderr
	lifeline, err := watchdog.StdinPipe()
	check(t, err)
	check(t, watchdog.Start())
	session.watchdog, session.lifeline = watchdog, lifeline
}

func release() {
	session.mu.Lock()
	defer session.mu.Unlock()
	if session.watchdog == nil {
		return
	}
	session.lifeline.Close()
	if err := session.watchdog.Wait(); err != nil {
		fmt.Fprintln(os.Stderr, "lab: taking the lab down:", err)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
