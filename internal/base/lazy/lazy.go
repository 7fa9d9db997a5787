// Package lazy puts off work until its first use, so that a command which never needs it starts faster.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles pattern at its first call, and returns the same result after that.
// The function is safe for concurrent use. It panics if the pattern is invalid.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
