package diskcache

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

func roomy(dir string) *Cache { return &Cache{Dir: dir, MaxBytes: 1 << 30, MaxEntries: 1000} }

func numbered(n int) Key { return KeyOf(fmt.Append(nil, n)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestKeysKeepTheirPartsApart(t *testing.T) {
	if KeyOf([]byte("ab"), []byte("c")) == KeyOf([]byte("a"), []byte("bc")) {
		t.Error("two lists have one key")
	}
}

func TestADamagedEntryIsAMissAndIsReplaced(t *testing.T) {
	cache := roomy(filepath.Join(t.TempDir(), "new", "folder"))
	value := []byte("a value")
	cache.Put(numbered(0), value)
	cache.Put(numbered(1), []byte("another"))
	path := filepath.Join(cache.Dir, numbered(0).fileName())
	whole, err := os.ReadFile(path)
	check(t, err)
	another, err := os.ReadFile(filepath.Join(cache.Dir, numbered(1).fileName()))
	check(t, err)

	damaged := [][]byte{another, append(slices.Clone(whole), 0)}
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		damaged = append(damaged, flipped, whole[:i])
	}
	for _, data := range damaged {
		check(t, os.WriteFile(path, data, 0o600))
		if got, found := cache.Get(numbered(0)); found {
			t.Fatalf("the file %q gave %q", data, got)
		}
	}
	cache.Put(numbered(0), value)
	if got, _ := cache.Get(numbered(0)); !bytes.Equal(got, value) {
		t.Errorf("the new entry reads as %q", got)
	}
}

func TestReadersNeverMissWhileOthersWrite(t *testing.T) {
	dir := t.TempDir()
	value := func(writer int) []byte { return bytes.Repeat([]byte{byte(writer)}, 1<<16) }
	roomy(dir).Put(numbered(0), value(0))
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			cache := roomy(dir)
			for range 20 {
				cache.Put(numbered(0), value(writer))
				got, found := cache.Get(numbered(0))
				if !found || !bytes.Equal(got, value(int(got[0]))) {
					t.Errorf("found is %t, with %d bytes", found, len(got))
				}
			}
		})
	}
	writers.Wait()
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestTheLeastRecentlyUsedEntriesGo(t *testing.T) {
	const fileSize = 100
	for name, cache := range map[string]*Cache{
		"bytes":   {MaxBytes: 20 * fileSize, MaxEntries: 1000},
		"entries": {MaxBytes: 1 << 30, MaxEntries: 20},
	} {
		t.Run(name, func(t *testing.T) {
			cache.Dir = t.TempDir()
			start := time.Now().Add(-time.Hour)
			stranger := filepath.Join(cache.Dir, "notes.entry")
			abandoned := filepath.Join(cache.Dir, numbered(-1).fileName()+".123")
			for _, path := range []string{stranger, abandoned} {
				check(t, os.WriteFile(path, nil, 0o600))
				check(t, os.Chtimes(path, start, start))
			}
			for n := range 100 {
				cache.Put(numbered(n), make([]byte, fileSize-len(Key{})))
				// The clock of a file system is too coarse to order these entries.
				used := start.Add(time.Duration(n+1) * time.Second)
				check(t, os.Chtimes(filepath.Join(cache.Dir, numbered(n).fileName()), used, used))
				cache.Get(numbered(0))
				if files := cache.newestFirst(); len(files) > 20 {
					t.Fatalf("there are %d files", len(files))
				}
			}
			for n, want := range map[int]bool{0: true, 1: false, 79: false, 85: true, 99: true} {
				if _, found := cache.Get(numbered(n)); found != want {
					t.Errorf("entry %d: found is %t", n, found)
				}
			}
			if _, err := os.Stat(abandoned); err == nil {
				t.Error("an abandoned temporary file was kept")
			}
			_, err := os.Stat(stranger)
			check(t, err)
		})
	}
}

func TestAValueThatIsTooLargeEvictsNothing(t *testing.T) {
	cache := &Cache{Dir: t.TempDir(), MaxBytes: 1000, MaxEntries: 10}
	cache.Put(numbered(0), []byte("small"))
	cache.Put(numbered(1), make([]byte, 950))
	if _, found := cache.Get(numbered(0)); !found {
		t.Error("the small entry is gone")
	}
}
