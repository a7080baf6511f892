package main

import (
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestMain(m *testing.M) {
	testscript.Main(checkingWording{m}, map[string]func(){"kubeadm-finalize": main})
}

// TestScripts runs testdata/*.txtar. Each script starts with a healthy worker "w1" in $WORK/root,
// whose API server is a stand-in at $SERVER that accepts $TOKEN, and has these commands:
//
//	finalize CODE ARGS...   run the real main with --rootfs, and require that exit code
//	mark, unchanged         require that nothing under the root, or under the given directories, was touched in between
//	node ..., server ...    see script_world_test.go
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			ca := testpki.NewCA(testpki.Spec{})
			w := &world{server: testnode.NewServer(ca, ca.Server())}
			w.node = testnode.New(env.WorkDir+"/root", ca, w.server.URL)
			env.Defer(func() { w.server.Close() })
			env.Values[worldKey{}] = w
			env.Setenv("SERVER", w.server.URL)
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each command would end with a second's sleep
			env.Setenv("TOKEN", testnode.Token)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"finalize":  inWorld(finalize),
			"mark":      inWorld(mark),
			"unchanged": inWorld(unchanged),
			"node":      inWorld(changeNode),
			"server":    inWorld(changeServer),
		},
	})
}

type worldKey struct{}

type world struct {
	node   *testnode.Node
	server *testnode.Server

	markedDirs []string
	marked     map[string]string
}

func inWorld(command func(*testscript.TestScript, *world, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		w, _ := ts.Value(worldKey{}).(*world)
		command(ts, w, args)
	}
}

// A key in PEM, in base64 of PEM, or as a list of its bytes; the token's secret; a terminal escape.
var forbiddenOutput = regexp.MustCompile(`PRIVATE KEY-|LS0tLS1CRUdJTi|45 45 45 45|0123456789abcdef|\x1b`)

func finalize(ts *testscript.TestScript, w *world, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	if err := ts.Exec("kubeadm-finalize", append([]string{"--rootfs", w.node.Dir}, args[1:]...)...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Check(err)
		}
		got = exit.ExitCode()
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
	if leak := forbiddenOutput.FindString(ts.ReadFile("stdout") + ts.ReadFile("stderr")); leak != "" {
		ts.Fatalf("the output holds %q", leak)
	}
}

func mark(_ *testscript.TestScript, w *world, dirs []string) {
	if len(dirs) == 0 {
		dirs = []string{"/"}
	}
	w.markedDirs, w.marked = dirs, w.node.Snapshot(dirs...)
}

func unchanged(ts *testscript.TestScript, w *world, _ []string) {
	if diff := cmp.Diff(w.marked, w.node.Snapshot(w.markedDirs...)); diff != "" {
		ts.Fatalf("%s changed:\n%s", strings.Join(w.markedDirs, " or "), diff)
	}
}
