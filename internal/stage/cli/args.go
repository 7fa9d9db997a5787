package cli

// This file parses the command line. urfave/cli is used only to print the help and to suggest spellings. Its parser
// would treat every flag after the first file name as a file name, read 010 as 8, and split values at commas.

import (
	"errors"
	"strings"
)

var errHelpWanted = errors.New("the user asked for help")

// An assignment is one use of a flag on the command line.
type assignment struct {
	flag  *Flag
	value string
}

// parseArgs sets the flags from the command line and then from the environment, and keeps the other arguments.
func (s *Stage) parseArgs(args []string) error {
	assignments, positional, err := s.splitArgs(args)
	if err != nil {
		return err
	}
	if err := s.refuseRepeats(assignments); err != nil {
		return err
	}
	for _, a := range assignments {
		if err := a.flag.setFromCommandLine(a.value); err != nil {
			return err
		}
	}
	if s.command.argsSynopsis() == "" && len(positional) > 0 {
		return Usagef("unexpected argument %q", positional[0])
	}
	s.args = positional
	for _, f := range s.flags {
		if err := f.setFromEnvironment(); err != nil {
			return err
		}
	}
	return nil
}

// splitArgs separates the flags from the other arguments. They may come in any order, until "--" ends the flags.
func (s *Stage) splitArgs(args []string) (assignments []assignment, positional []string, err error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			return assignments, append(positional, args...), nil
		}
		if arg == stdinPath || !strings.HasPrefix(arg, "-") {
			positional = append(positional, arg)
			continue
		}
		asTyped, value, hasValue := strings.Cut(arg, "=")
		name := strings.TrimPrefix(asTyped[1:], "-") // -name means the same as --name
		if name == "h" || name == "help" {
			return nil, nil, errHelpWanted
		}
		f := s.flag(name)
		switch {
		case f == nil:
			return nil, nil, Usagef("unknown flag %s%s", asTyped, s.suggestFlag(name))
		case hasValue:
		case f.isBool:
			value = "true"
		case len(args) == 0:
			return nil, nil, Usagef("%s needs a value", asTyped)
		default:
			value = args[0]
			args = args[1:]
		}
		assignments = append(assignments, assignment{flag: f, value: value})
	}
	return assignments, positional, nil
}

// refuseRepeats returns an error if a flag that was declared with [Flag.Once] has two different values.
func (s *Stage) refuseRepeats(assignments []assignment) error {
	values := map[*Flag]string{}
	for _, a := range assignments {
		name := "--" + a.flag.name
		if a.flag.onceHint == "" {
			continue
		}
		earlier, repeated := values[a.flag]
		if repeated && earlier != a.value {
			return Usagef("%s is given twice, and takes one value; %s", name, a.flag.onceHint)
		}
		values[a.flag] = a.value
	}
	return nil
}
