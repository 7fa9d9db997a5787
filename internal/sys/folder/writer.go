// Package folder has [Writer], with which code fills a folder without knowing how its files reach the disk,
// and [ScratchFile], for data that is too large to keep in memory.
package folder

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// A Writer adds a file to a folder: it creates the file name, and has fill write the content. The run directory's
// Writer also syncs each file and computes its checksum. [At] returns a Writer that does neither.
type Writer func(name string, fill func(io.Writer) error) error

// At returns a Writer of plain files in dir. It creates folders as they are needed.
func At(dir string) Writer {
	return func(name string, fill func(io.Writer) error) error {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(fill(file), file.Close())
	}
}

// Under returns a Writer of the subfolder dir.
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
