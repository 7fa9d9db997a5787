// Package pipelines embeds the recipes. Each file NAME.sh declares the settings of one training method and holds
// its pipeline. The package internal/recipe turns such a file into a script, and docs/recipes.md describes the format.
package pipelines

import "embed"

// Files holds the recipes.
//
//go:embed *.sh
var Files embed.FS
