//go:build !linux

package run

import (
	"io"
	"os"
)

// uncached returns the file itself, as only Linux has the calls that keep it out of the page cache.
func uncached(file *os.File) io.Writer { return file }
