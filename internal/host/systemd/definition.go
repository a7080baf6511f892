package systemd

import (
	"context"
	"slices"
	"strconv"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sync/errgroup"
)

// Definition is the unit as systemd has loaded it: specifiers are expanded, variables are not.
type Definition struct {
	Broken             bool // systemd could not load the unit, and will not start it
	Commands           []Command
	ManagerEnvironment []string // NAME=value, for every unit
	Environment        []string // NAME=value
	EnvironmentFiles   []EnvironmentFile
	UnsetEnvironment   []string
	WorkingDirectory   string // as written, with any "-"
	OwnRoot            bool   // RootDirectory= or RootImage= is set
	NeedDaemonReload   bool
	State              State
	MainPID            int
}

// Command is one command, such as that of ExecStart=.
type Command struct {
	Program string
	Args    []string // without the program's name
	Literal bool     // the ":" prefix: variables are not expanded
}

// EnvironmentFile is one EnvironmentFile= entry.
type EnvironmentFile struct {
	Pattern  string
	Optional bool
}

// execStart is the wire form of a command. Options is a bool in ExecStart, and a list in the newer ExecStartEx.
type execStart[Options any] struct {
	Program                                  string
	Argv                                     []string
	Options                                  Options
	Start, StartMonotonic, End, EndMonotonic uint64
	PID                                      uint32
	Code, Status                             int32
}

// Definition asks how systemd would start the kubelet.
func (u *Unit) Definition(ctx context.Context) (Definition, error) {
	q, err := u.newQuery(ctx)
	if err != nil {
		return Definition{}, err
	}
	return q.definition(ctx, "ExecStart")
}

// Definition asks how systemd would run one list of a unit's commands, such as ExecStartPre.
func (m Manager) Definition(ctx context.Context, unit, commandKey string) (Definition, error) {
	return query{&errgroup.Group{}, m.conn, unit}.definition(ctx, commandKey)
}

func (q query) definition(ctx context.Context, commandKey string) (Definition, error) {
	var (
		definition                          Definition
		load, active, rootFolder, rootImage string
		pid                                 uint32
		starts                              []execStart[bool]
		extended                            []execStart[[]string]
	)
	ask(ctx, q, "Unit", "LoadState", &load)
	ask(ctx, q, "Unit", "ActiveState", &active)
	ask(ctx, q, "Unit", "NeedDaemonReload", &definition.NeedDaemonReload)
	ask(ctx, q, "Service", "MainPID", &pid)
	ask(ctx, q, "Service", commandKey, &starts)
	ask(ctx, q, "Service", commandKey+"Ex", &extended)
	ask(ctx, q, "Service", "Environment", &definition.Environment)
	ask(ctx, q, "Service", "EnvironmentFiles", &definition.EnvironmentFiles)
	ask(ctx, q, "Service", "UnsetEnvironment", &definition.UnsetEnvironment)
	ask(ctx, q, "Service", "WorkingDirectory", &definition.WorkingDirectory)
	ask(ctx, q, "Service", "RootDirectory", &rootFolder)
	ask(ctx, q, "Service", "RootImage", &rootImage)
	q.Go(func() (err error) {
		definition.ManagerEnvironment, err = managerEnvironment(ctx, q.conn)
		return err
	})
	if err := q.Wait(); err != nil {
		return Definition{}, err
	}

	definition.Broken, definition.OwnRoot = load != "loaded", rootFolder != "" || rootImage != ""
	definition.State, definition.MainPID = stateOf(active), int(pid)
	// D-Bus marks a directory that may be missing with "!", where unit files use "-".
	if dir, optional := strings.CutPrefix(definition.WorkingDirectory, "!"); optional {
		definition.WorkingDirectory = "-" + dir
	}
	for i, start := range starts {
		definition.Commands = append(definition.Commands, Command{
			Program: start.Program,
			Args:    start.Argv[min(1, len(start.Argv)):],
			Literal: i < len(extended) && slices.Contains(extended[i].Options, "no-env-expand"),
		})
	}
	return definition, nil
}

func managerEnvironment(ctx context.Context, conn *systemd.Conn) ([]string, error) {
	// go-systemd offers the manager's properties only as text, and without a context.
	defer context.AfterFunc(ctx, conn.Close)()
	text, err := conn.GetManagerProperty("Environment")
	if err != nil {
		return nil, unanswered(err)
	}
	var assignments []string
	for {
		_, rest, found := strings.Cut(text, `"`)
		quoted, err := strconv.QuotedPrefix(`"` + rest)
		if !found || err != nil {
			return assignments, nil
		}
		assignment, _ := strconv.Unquote(quoted)
		assignments, text = append(assignments, assignment), rest[len(quoted)-1:]
	}
}
