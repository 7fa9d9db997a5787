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
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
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

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A summer gives the checksum of what is written to it.
type summer struct {
	size int64
	crc  uint32
}

func (s *summer) Write(data []byte) (int, error) {
	s.size, s.crc = s.size+int64(len(data)), crc32.Update(s.crc, castagnoli, data)
	return len(data), nil
}

func (s *summer) sum() checksum { return checksum{s.size, fmt.Sprintf("%08x", s.crc)} }

// writeFolder makes a folder appear whole or not at all, with its manifest. Unless it will be read
// soon, it is kept out of the page cache.
func writeFolder(path string, write func(folder.Writer) error, readSoon bool, policy map[string]checksum) (map[string]checksum, error) {
	m := manifest{Files: map[string]checksum{}, Policy: policy}
	err := publish(path, func(temp string) error {
		if err := os.Mkdir(temp, 0o777); err != nil {
			return err
		}
		err := write(func(name string, fill func(io.Writer) error) (err error) {
			if name == manifestFile {
				return fmt.Errorf("the name %s is reserved", manifestFile)
			}
			file := filepath.Join(temp, name)
			if err := makeDir(filepath.Dir(file)); err != nil {
				return err
			}
			if m.Files[name], err = writeSummed(file, fill, readSoon); err == nil && filepath.Dir(file) != temp {
				err = syncDir(filepath.Dir(file))
			}
			return err
		})
		if err != nil {
			return err
		}
		return writeFile(filepath.Join(temp, manifestFile), func(w io.Writer) error { return writeJSON(w, m) })
	})
	return m.Files, err
}

func writeSummed(path string, fill func(io.Writer) error, readSoon bool) (checksum, error) {
	f, err := os.Create(path)
	if err != nil {
		return checksum{}, err
	}
	defer f.Close()
	var s summer
	to := io.Writer(f)
	if !readSoon {
		to = uncached(f)
	}
	if err := fill(io.MultiWriter(&s, to)); err != nil {
		return checksum{}, err
	}
	return s.sum(), fsync(f)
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

// processStart tells the policies that were written while this process ran.
var processStart = time.Now()

// CheckPolicy compares the weights in a folder with the manifest that they were written with, if they
// have one. It passes over those that update has only just written and that nothing has touched since:
// reading a whole model again would slow every step.
func CheckPolicy(folder string) error {
	policy := folder
	if d, version, found := Owner(folder); found {
		policy = d.policy(version).Folder
	}
	m, err := readManifest(policy)
	if errors.Is(err, errDamaged) { // a model from elsewhere has none, or another program's
		return nil
	}
	if err != nil {
		return err
	}
	written, err := os.Stat(filepath.Join(policy, manifestFile))
	if err != nil {
		return err
	}
	loaded, err := os.Stat(folder)
	if err != nil {
		return err
	}
	maps.DeleteFunc(m.Files, func(name string, want checksum) bool {
		path := filepath.Join(policy, name)
		parent, err := os.Stat(filepath.Dir(path))
		if err != nil || !os.SameFile(parent, loaded) || filepath.Ext(name) != ".safetensors" || want.CRC32C == "" {
			return true
		}
		file, err := os.Stat(path)
		fresh := written.ModTime().After(processStart)
		return err == nil && fresh && file.Size() == want.Size && !file.ModTime().After(written.ModTime())
	})
	if err := verifyFiles(policy, m.Files); err != nil {
		return fmt.Errorf("cannot use %s: %w; restore it, or use another policy", folder, err)
	}
	return nil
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
		var s summer
		_, err = io.Copy(&s, f)
		f.Close()
		switch got := s.sum(); {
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
