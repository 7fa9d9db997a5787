package modeltest

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Altered returns a copy of a test model's folder, with the keys of the JSON object patch set in one of its files.
func Altered(t testing.TB, name, file, patch string) string {
	t.Helper()
	dir := t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS(Dir(t, name))))
	Rewrite(t, filepath.Join(dir, file), func(data []byte) []byte {
		var fields, changes map[string]any
		Check(t, json.Unmarshal(data, &fields))
		Check(t, json.Unmarshal([]byte(patch), &changes))
		maps.Copy(fields, changes)
		return Must(json.Marshal(fields))(t)
	})
	return dir
}

// Rewrite changes a file in place.
func Rewrite(t testing.TB, path string, change func([]byte) []byte) {
	t.Helper()
	Check(t, os.WriteFile(path, change(Must(os.ReadFile(path))(t)), 0o666))
}

// WantError fails the test unless err has the given text in it.
func WantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
