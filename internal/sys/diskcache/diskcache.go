// Package diskcache keeps values that are slow to make in a folder, which any number of processes may share.
//
// A cache never fails. An entry that is damaged or cannot be read is a miss, and one that cannot be written is dropped.
package diskcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

// A Key names an entry. It is a hash of everything that the value depends on.
type Key [sha256.Size]byte

// KeyOf hashes parts, so that no two lists of parts have the same key.
func KeyOf(parts ...[]byte) Key {
	var hashes []byte
	for _, part := range parts {
		hash := sha256.Sum256(part)
		hashes = append(hashes, hash[:]...)
	}
	return sha256.Sum256(hashes)
}

// A Cache is a folder with a file for each entry, which holds a checksum and then the value.
// When it outgrows either limit, the entries that were used least recently are deleted.
type Cache struct {
	Dir        string
	MaxBytes   int64
	MaxEntries int

	mu sync.Mutex
	// This process may add so much before it looks at the folder again, which is slow on a network's file system.
	bytesLeft   int64
	entriesLeft int
}

const entrySuffix = ".entry"

// ownFile matches entries and their temporary files. Nothing else in the folder is ever deleted.
var ownFile = regexp.MustCompile(`^[0-9a-f]{64}\.entry(\.\d+)?$`)

func (k Key) fileName() string { return hex.EncodeToString(k[:]) + entrySuffix }

// checksum covers the key too, so that a file under the wrong name is refused.
func (k Key) checksum(value []byte) []byte {
	sum := KeyOf(k[:], value)
	return sum[:]
}

// Get returns the value that was put under key.
func (c *Cache) Get(key Key) (value []byte, found bool) {
	path := filepath.Join(c.Dir, key.fileName())
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size {
		return nil, false
	}
	checksum := data[:sha256.Size]
	value = data[sha256.Size:]
	if !bytes.Equal(checksum, key.checksum(value)) {
		return nil, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // marks it as used, unless the cache is read-only
	return value, true
}

// Put stores value under key, in place of any earlier value.
func (c *Cache) Put(key Key, value []byte) {
	data := append(key.checksum(value), value...)
	if int64(len(data)) > c.MaxBytes/2 { // it would push out most of the others
		return
	}
	if err := c.write(key.fileName(), data); err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytesLeft -= int64(len(data))
	c.entriesLeft--
	if c.bytesLeft < 0 || c.entriesLeft < 0 {
		c.trim()
	}
}

// write makes a file appear whole. It does not sync, since the checksum shows what a crash has damaged.
func (c *Cache) write(name string, data []byte) error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(c.Dir, name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if _, err := temporary.Write(data); err != nil {
		temporary.Close()
		return err
	}
	if err := temporary.Close(); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), filepath.Join(c.Dir, name))
}

// trim deletes the oldest files until a tenth of each limit is free. That also removes, in time,
// the temporary files of processes that were killed.
func (c *Cache) trim() {
	c.bytesLeft = c.MaxBytes / 10
	c.entriesLeft = c.MaxEntries / 10
	var total int64
	for index, file := range c.newestFirst() {
		total += file.Size()
		if total > c.MaxBytes-c.bytesLeft || index >= c.MaxEntries-c.entriesLeft {
			os.Remove(filepath.Join(c.Dir, file.Name()))
		}
	}
}

func (c *Cache) newestFirst() []fs.FileInfo {
	var files []fs.FileInfo
	entries, _ := os.ReadDir(c.Dir)
	for _, entry := range entries {
		if !ownFile.MatchString(entry.Name()) {
			continue
		}
		info, err := entry.Info()
		if err == nil { // otherwise another process has just deleted it
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}
