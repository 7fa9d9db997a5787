//go:build !linux

package run

import (
	"errors"
	"os"
)

func memfd(string) (*os.File, error) { return nil, errors.ErrUnsupported }
