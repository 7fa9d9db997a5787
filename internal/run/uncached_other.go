//go:build !linux

package run

import (
	"io"
	"os"
)

func uncached(f *os.File) io.Writer { return f }
