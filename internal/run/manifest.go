package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const manifestFile = "manifest.json"

// errDamaged marks files that are missing or changed. A file that merely
// cannot be read just now is not damaged, and nothing is cleared on its account.
var errDamaged = errors.New("damaged")

// A manifest lists the files that were written into a policy or checkpoint
// folder. A checkpoint's also lists those of the policy that it belongs to.
type manifest struct {
	Files  map[string]checksum `json:"files"`
	Policy map[string]checksum `json:"policy,omitempty"`
}

// CRC-32C keeps up with the disk on a model of many gigabytes.
type checksum struct {
	Size   int64  `json:"size"`
	CRC32C string `json:"crc32c"`
}

func sumFile(f *os.File) (checksum, error) {
	h := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(h, f)
	return checksum{size, fmt.Sprintf("%08x", h.Sum32())}, err
}

// writeFolder makes a folder appear whole or not at all, with its manifest.
func writeFolder(path string, write func(dir string) error, policy map[string]checksum) (map[string]checksum, error) {
	m := manifest{Files: map[string]checksum{}, Policy: policy}
	err := publish(path, func(temp string) error {
		if err := os.Mkdir(temp, 0o777); err != nil {
			return err
		}
		if err := write(temp); err != nil {
			return err
		}
		if err := syncAndSum(temp, m.Files); err != nil {
			return err
		}
		if _, ok := m.Files[manifestFile]; ok {
			return fmt.Errorf("the name %s is reserved", manifestFile)
		}
		return writeFile(filepath.Join(temp, manifestFile), func(w io.Writer) error { return writeJSON(w, m) })
	})
	return m.Files, err
}

func syncAndSum(dir string, sums map[string]checksum) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if e.IsDir() {
			return syncDir(filepath.Join(dir, name))
		}
		f, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer f.Close()
		if sums[name], err = sumFile(f); err != nil {
			return err
		}
		return fsync(f)
	})
}

func readManifest(dir string) (manifest, error) {
	path := filepath.Join(dir, manifestFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return manifest{}, fmt.Errorf("%w: %s is missing", errDamaged, path)
	}
	if err != nil {
		return manifest{}, err
	}
	var m manifest
	if json.Unmarshal(data, &m) != nil || m.Files == nil {
		return manifest{}, fmt.Errorf("%w: %s is not a manifest", errDamaged, path)
	}
	return m, nil
}

// verify checks a checkpoint and its policy against the checkpoint's manifest.
func (d Dir) verify(version int64) error {
	checkpoint := d.path(checkpointDir, number(version))
	m, err := readManifest(checkpoint)
	if err != nil {
		return err
	}
	if len(m.Policy) == 0 {
		return fmt.Errorf("%w: %s lists no policy", errDamaged, filepath.Join(checkpoint, manifestFile))
	}
	if err := verifyFiles(checkpoint, m.Files); err != nil {
		return err
	}
	return verifyFiles(d.policy(version).Folder, m.Policy)
}

func verifyFiles(dir string, want map[string]checksum) error {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		path := filepath.Join(dir, name)
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w: %s is missing", errDamaged, path)
		}
		if err != nil {
			return err
		}
		got, err := sumFile(f)
		f.Close()
		switch {
		case err != nil:
			return err
		case got.Size != want[name].Size:
			return fmt.Errorf("%w: %s has %d bytes, not %d", errDamaged, path, got.Size, want[name].Size)
		case got != want[name]:
			return fmt.Errorf("%w: %s has the wrong checksum", errDamaged, path)
		}
	}
	return nil
}

// removeFolder makes a policy or checkpoint vanish at once. Files that its
// manifest does not list are somebody else's, and stay behind in PATH.kept.
func removeFolder(path string) error {
	m, err := readManifest(path)
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	var ours []string
	foreign := false
	err = filepath.WalkDir(path, func(file string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || file == path {
			return err
		}
		name, err := filepath.Rel(path, file)
		if _, listed := m.Files[name]; listed || name == manifestFile {
			ours = append(ours, name)
		} else {
			foreign = true
		}
		return err
	})
	if err != nil {
		return err
	}
	if !foreign {
		temp := tempBeside(path)
		if err := rename(path, temp); err != nil {
			return err
		}
		// NFS refuses while a reader has a file open; the next start clears what is left.
		_ = remove(temp)
		return nil
	}
	kept := path + ".kept"
	for i := 2; exists(kept); i++ {
		kept = fmt.Sprintf("%s.kept-%d", path, i)
	}
	if err := rename(path, kept); err != nil {
		return err
	}
	for _, name := range ours {
		err = errors.Join(err, remove(filepath.Join(kept, name)))
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
