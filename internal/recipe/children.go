package recipe

import (
	"errors"
	"fmt"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rlpipe/rlpipe/internal/recipe/shell"
)

// The commands rounds and rlpipe spread each take a pipeline as one argument, and run it in a child shell.
// This file writes those arguments.

// nest quotes a pipeline as one argument. The result lacks the double quotes around it. See [shell.Nest].
func (c *compiler) nest(pipeline string) (string, error) {
	var integers []string
	for _, s := range c.Recipe.Settings {
		if s.isInteger() {
			integers = append(integers, s.Name)
		}
	}
	return shell.Nest(pipeline, integers)
}

// nestRounds expands the lists in the pipeline argument of each rounds command, and requotes that argument. A recipe
// writes the argument in single quotes, so that it looks like an ordinary pipeline. The script needs double quotes,
// because the child shell does not have the script's variables.
func (c *compiler) nestRounds(source string) (string, error) {
	file, err := shell.Parse(source)
	if err != nil {
		return "", err
	}
	for _, call := range roundsCalls(file) {
		words := file.Words(call.Args)
		last := len(words) - 1
		pipeline, err := c.fillLists(words[last].Value)
		if err != nil {
			return "", err
		}
		nested, err := c.nest(pipeline)
		if err != nil {
			return "", fmt.Errorf("the recipe %s must end rounds with a pipeline in single quotes: %w", c.Recipe.Name, err)
		}
		file.Replace(call.Args[0], call.Args[last], wrap([]string{shell.Source(words[:last]), `"` + nested + `"`}))
	}
	return file.Edited(), nil
}

func roundsCalls(file *shell.File) []*syntax.CallExpr {
	var calls []*syntax.CallExpr
	for node := range syntax.Preorder(file.File) {
		call, isCall := node.(*syntax.CallExpr)
		if isCall && commandName(call) == "rounds" {
			calls = append(calls, call)
		}
	}
	return calls
}

func commandName(command syntax.Command) string {
	name, _ := shell.Call(command)
	return name
}

// shard wraps each "sample | verify", and the pipeline of each rounds command, in rlpipe spread.
func (c *compiler) shard(source string) (string, error) {
	if c.Samplers == 0 {
		return source, nil
	}
	file, err := shell.Parse(source)
	if err != nil {
		return "", err
	}
	if err := errors.Join(c.shardPairs(file), c.shardRounds(file)); err != nil {
		return "", err
	}
	sharded := file.Edited()
	if sharded == source || c.Recipe.hasRoles {
		return "", fmt.Errorf("%s takes no --samplers: that needs a sample | verify whose rows have no roles", c.Recipe.Name)
	}
	return sharded, nil
}

func (c *compiler) shardPairs(file *shell.File) error {
	for node := range syntax.Preorder(file.File) {
		pipe, isBinary := node.(*syntax.BinaryCmd)
		if !isBinary || pipe.Op != syntax.Pipe {
			continue
		}
		before := shell.Pipeline(pipe.X)
		writer := before[len(before)-1]
		reader := shell.Pipeline(pipe.Y)[0]
		if commandName(writer.Cmd) != "sample" || commandName(reader.Cmd) != "verify" {
			continue
		}
		spread, err := c.spread(file.Text(writer.Cmd, reader.Cmd))
		if err != nil {
			return err
		}
		file.Replace(writer.Cmd, reader.Cmd, spread)
	}
	return nil
}

// shardRounds wraps the pipeline of each rounds command in rlpipe spread. It quotes the result as literal text, which
// is the form that nestRounds expects.
func (c *compiler) shardRounds(file *shell.File) error {
	for _, call := range roundsCalls(file) {
		last := len(call.Args) - 1
		pipeline, err := c.fillLists(file.Words(call.Args)[last].Value)
		if err != nil {
			return err
		}
		spread, err := c.spread(pipeline)
		if err != nil {
			return err
		}
		file.Replace(call.Args[last], call.Args[last], shell.Quote(spread))
	}
	return nil
}

func (c *compiler) spread(pipeline string) (string, error) {
	nested, err := c.nest(pipeline)
	return fmt.Sprintf(`rlpipe spread %d "%s"`, c.Samplers, nested), err
}
