package systemd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

func inState(active string) *fakeSystemd {
	return &fakeSystemd{properties: map[string]any{"LoadState": "loaded", "ActiveState": active, "Environment": []string{}}}
}

func TestConnectFindsTheSocket(t *testing.T) {
	for name, tc := range map[string]struct{ below, socket string }{
		"private":   {"", privateSocket},
		"bus":       {"", busSocket},
		"deep root": {strings.Repeat("d", 150), privateSocket},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), tc.below)
			inState("active").start(t, dir+tc.socket)
			ctx, cancel := context.WithCancel(t.Context())
			unit, err := Connect(ctx, rootAt(t, dir))
			cancel() // the connection must outlive it
			must(t, err)
			defer unit.Close()
			first := unit.conn
			if status, err := unit.Status(t.Context()); err != nil || status.State != Running || unit.conn != first {
				t.Errorf("got %+v, %v", status, err)
			}
		})
	}
}

func TestNoManager(t *testing.T) {
	loadState := func(state string) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			(&fakeSystemd{properties: map[string]any{"LoadState": state}}).start(t, dir+privateSocket)
		}
	}
	for name, prepare := range map[string]func(t *testing.T, dir string){
		"no socket": func(*testing.T, string) {},
		"no unit":   loadState("not-found"),
		"masked":    loadState("masked"),
		"socket outside the root": func(t *testing.T, dir string) {
			outside := t.TempDir()
			inState("active").start(t, outside+privateSocket)
			must(t, os.Symlink(outside+"/run", dir+"/run"))
			t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+outside+privateSocket)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			prepare(t, dir)
			if _, err := Connect(t.Context(), rootAt(t, dir)); !errors.Is(err, ErrNoManager) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestSilentManagerIsNotAnAbsentOne(t *testing.T) {
	dir := t.TempDir()
	listen(t, dir+privateSocket)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Connect(ctx, rootAt(t, dir)); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrNoManager) {
		t.Errorf("got %v", err)
	}
}

func TestStatus(t *testing.T) {
	for active, want := range map[string]State{"active": Running, "activating": Restarting, "failed": Failed, "inactive": Stopped, "deactivating": Stopped} {
		t.Run(active, func(t *testing.T) {
			fake := inState(active)
			fake.properties["MainPID"], fake.properties["ExecMainStartTimestamp"] = uint32(7), uint64(1_500_000)
			if got, err := fake.connect(t).Status(t.Context()); err != nil || got != (Status{want, active == "deactivating", false, 0, 7, time.UnixMilli(1500)}) {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestStatusTellsAnExitFromASlowStart(t *testing.T) {
	for sub, want := range map[string]bool{"auto-restart": true, "auto-restart-queued": true, "start-pre": false, "start": false} {
		fake := inState("activating")
		fake.properties["SubState"] = sub
		if got, err := fake.connect(t).Status(t.Context()); err != nil || got.Exited != want {
			t.Errorf("%s: got %+v, %v", sub, got, err)
		}
	}
}

func TestReconnects(t *testing.T) {
	fake := inState("active")
	unit := fake.connect(t)
	for fake.hangUp(); unit.conn.Connected(); {
		time.Sleep(time.Millisecond)
	}
	if got, err := unit.Status(t.Context()); err != nil || got != (Status{State: Running}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDefinition(t *testing.T) {
	fake := inState("active")
	environment := []string{`A=a "b" \`, "B=é\n"}
	fake.properties["Environment"] = environment // the manager's too
	fake.properties["EnvironmentFiles"] = []EnvironmentFile{{"/e", true}}
	fake.properties["WorkingDirectory"] = "!/srv"
	fake.properties["ExecStart"] = []execStart[bool]{{Program: "/k", Argv: []string{"k", "$A"}}}
	fake.properties["ExecStartEx"] = []execStart[[]string]{{Options: []string{"no-env-expand"}}}
	got, err := fake.connect(t).Definition(t.Context())
	must(t, err)
	want := Definition{
		State: Running, Commands: []Command{{"/k", []string{"$A"}, true}}, Environment: environment, ManagerEnvironment: environment,
		EnvironmentFiles: []EnvironmentFile{{"/e", true}}, WorkingDirectory: "-/srv",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestRestart(t *testing.T) {
	for result, want := range map[string]string{"done": "", "dependency": `"dependency"`, "canceled": `"canceled"`, "failed": ErrStartFailed.Error()} {
		t.Run(result, func(t *testing.T) {
			fake := inState("failed")
			fake.jobResult = result
			err := fake.connect(t).Restart(t.Context())
			if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || remedy.Of(err) == "") {
				t.Errorf("got %v, want %s", err, want)
			}
			fake.mutex.Lock()
			defer fake.mutex.Unlock()
			if !slices.Equal(fake.changes, []string{"ResetFailedUnit", "RestartUnit"}) {
				t.Errorf("systemd was asked to %v", fake.changes)
			}
		})
	}
}

func TestRestartEndsWithItsContext(t *testing.T) {
	unit := inState("active").connect(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := unit.Restart(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
