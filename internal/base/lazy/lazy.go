// Package lazy puts off work that most runs of a command never need.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern at its first use, so that one which few rows need costs nothing at start-up.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
