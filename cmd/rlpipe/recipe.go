package main

import urfave "github.com/urfave/cli/v2"

// recipeCommand has no use any more. Delete this file together with its call in main.go.
func recipeCommand() *urfave.Command {
	return &urfave.Command{Name: "recipe", Hidden: true, Action: unknownCommand}
}
