package folder

import "os"

// ScratchFile returns an open temporary file that has no name, so that it goes away however the process ends.
func ScratchFile() (*os.File, error) {
	file, err := os.CreateTemp("", "rlpipe-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
