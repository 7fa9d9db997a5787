// Package folder finds the data files in a folder, and lets those who fill one leave it to others how its files reach the disk.
package folder

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// A Writer adds a file to a folder.
type Writer func(name string, fill func(io.Writer) error) error

// At writes plain files into dir.
func At(dir string) Writer {
	return func(name string, fill func(io.Writer) error) error {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777); err != nil {
			return err
		}
		file, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		return errors.Join(fill(file), file.Close())
	}
}

// Under writes into a folder inside this one.
func (add Writer) Under(dir string) Writer {
	return func(name string, fill func(io.Writer) error) error { return add(filepath.Join(dir, name), fill) }
}

// Bytes adds a file that holds data.
func (add Writer) Bytes(name string, data []byte) error {
	return add(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// JSON adds a file that holds value, indented.
func (add Writer) JSON(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return add.Bytes(name, append(data, '\n'))
}
