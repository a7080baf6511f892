package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	formatText = "text"
	formatJSON = "json"
)

// format is the value of --output.
type format struct {
	name    string
	allowed []string
}

// addFlag offers text, json and any further formats.
func (f *format) addFlag(flags *pflag.FlagSet, more ...string) {
	f.name, f.allowed = formatText, append([]string{formatText, formatJSON}, more...)
	flags.VarP(f, "output", "o", "Output format: "+strings.Join(f.allowed, ", "))
}

func (f *format) String() string { return f.name }

func (f *format) Type() string { return "format" }

func (f *format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("use one of %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}
