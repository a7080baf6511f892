package service

import (
	"context"
	"slices"
	"strconv"
	"strings"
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
	MainPID            int
}

// Command is one ExecStart= command.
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
	all, err := u.properties(ctx)
	if err != nil {
		return Definition{}, err
	}
	definition := Definition{
		Broken:           property[string](all, "LoadState") != "loaded",
		Environment:      property[[]string](all, "Environment"),
		EnvironmentFiles: property[[]EnvironmentFile](all, "EnvironmentFiles"),
		UnsetEnvironment: property[[]string](all, "UnsetEnvironment"),
		OwnRoot:          property[string](all, "RootDirectory") != "" || property[string](all, "RootImage") != "",
		NeedDaemonReload: property[bool](all, "NeedDaemonReload"),
		MainPID:          int(property[uint32](all, "MainPID")),
		WorkingDirectory: property[string](all, "WorkingDirectory"),
	}
	// D-Bus marks a folder that may be missing with "!", where unit files use "-".
	if dir, optional := strings.CutPrefix(definition.WorkingDirectory, "!"); optional {
		definition.WorkingDirectory = "-" + dir
	}
	extended := property[[]execStart[[]string]](all, "ExecStartEx")
	for i, start := range property[[]execStart[bool]](all, "ExecStart") {
		definition.Commands = append(definition.Commands, Command{
			Program: start.Program,
			Args:    start.Argv[min(1, len(start.Argv)):],
			Literal: i < len(extended) && slices.Contains(extended[i].Options, "no-env-expand"),
		})
	}
	definition.ManagerEnvironment, err = u.managerEnvironment(ctx)
	return definition, err
}

func (u *Unit) managerEnvironment(ctx context.Context) ([]string, error) {
	conn, err := u.connection(ctx)
	if err != nil {
		return nil, err
	}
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
