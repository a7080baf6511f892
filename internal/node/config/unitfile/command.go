package unitfile

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
)

const (
	maxPath         = 4095 // Linux's
	commandPrefixes = "-@:+!"
)

func (s *Service) assignCommands(value Word, specifiers Specifiers) error {
	if value.Text == "" {
		s.Commands = nil
		return nil
	}
	lists, splitErr := splitCommands(value.Text)
	for _, words := range lists {
		command, err := newCommand(words, specifiers)
		if err != nil {
			return fmt.Errorf("ExecStart= has %w", err)
		}
		command.Source = value.Source
		s.Commands = append(s.Commands, command)
	}
	if splitErr != nil {
		return fmt.Errorf("ExecStart= has %w", splitErr)
	}
	return nil
}

func newCommand(words []string, specifiers Specifiers) (Command, error) {
	if len(words) > maxArguments {
		return Command{}, errTooLong
	}
	for i := range words {
		var err error
		if words[i], err = specifiers.expand(words[i]); err != nil {
			return Command{}, err
		}
	}
	program := strings.TrimLeft(words[0], commandPrefixes)
	prefixes, args := strings.TrimSuffix(words[0], program), words[1:]
	if strings.Contains(prefixes, "@") && len(args) > 0 {
		args = args[1:] // it is the name that the program sees
	}
	unsafe := strings.ContainsAny(program, `\"'`) || strings.ContainsFunc(strings.ReplaceAll(program, Unknown, ""), unicode.IsControl)
	if program == "" || unsafe || len(program) > maxPath || !path.IsAbs(program) && strings.Contains(program, "/") {
		return Command{}, errors.New("a program that is neither an absolute path nor a plain name")
	}
	return Command{Program: program, Args: args, Literal: strings.Contains(prefixes, ":")}, nil
}
