package hub

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const testCommit = "0123456789abcdef0123456789abcdef01234567"

var weights = strings.Repeat("0123456789", 100_000)

func modelFiles() map[string]string {
	return map[string]string{
		"config.json": `{"model_type": "llama"}`, "generation_config.json": "{}", "tokenizer.json": `{"model": {}}`,
		"tokenizer_config.json": "{}", "chat_template.jinja": "{{ messages }}", weightsFile: weights,
	}
}

// fakeHub serves files as the repository org/model, and points the environment at itself and a new cache.
type fakeHub struct {
	*httptest.Server
	files map[string]string
	cache string

	mu       sync.Mutex
	requests []string
	// intercept, if set, sees each request first and reports whether it has answered.
	intercept func(w http.ResponseWriter, r *http.Request) bool
}

func newFakeHub(t *testing.T, files map[string]string) *fakeHub {
	t.Helper()
	home := t.TempDir()
	h := &fakeHub{files: files, cache: filepath.Join(home, "hub")}
	h.Server = httptest.NewServer(h)
	t.Cleanup(h.Close)
	for _, name := range []string{
		"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH",
		"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
		endpointTokenVariable,
	} {
		t.Setenv(name, "")
	}
	t.Setenv("HF_HOME", home)
	t.Setenv("HF_ENDPOINT", h.URL+"/")
	firstPause = time.Millisecond
	return h
}

func (h *fakeHub) setIntercept(f func(http.ResponseWriter, *http.Request) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = f
}

// count returns how many requests so far had text in their path or Range header.
func (h *fakeHub) count(text string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Count(strings.Join(h.requests, "\n"), text)
}

func (h *fakeHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.requests = append(h.requests, "GET "+r.URL.Path+" "+r.Header.Get("Range"))
	intercept := h.intercept
	h.mu.Unlock()
	if intercept != nil && intercept(w, r) {
		return
	}
	const api = "/api/models/org/model/"
	name, isFile := strings.CutPrefix(r.URL.Path, "/org/model/resolve/"+testCommit+"/")
	switch path := r.URL.EscapedPath(); {
	case isFile:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader([]byte(h.files[name])))
	case path == api+"revision/main" || path == api+"revision/refs%2Fpr%2F1":
		fmt.Fprintf(w, `{"sha": %q}`, testCommit)
	case path == api+"tree/"+testCommit:
		h.serveTree(w, r)
	case strings.HasPrefix(path, api):
		w.Header().Set("X-Error-Code", "RevisionNotFound")
		w.WriteHeader(http.StatusNotFound)
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// serveTree lists four files a page.
func (h *fakeHub) serveTree(w http.ResponseWriter, r *http.Request) {
	pages := slices.Collect(slices.Chunk(slices.Sorted(maps.Keys(h.files)), 4))
	page, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	if page+1 < len(pages) {
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?recursive=true&cursor=%d>; rel="next"`, h.URL, r.URL.Path, page+1))
	}
	entries := []map[string]any{{"type": "directory", "path": "onnx"}}
	for _, name := range pages[page] {
		content := h.files[name]
		entry := map[string]any{"type": "file", "path": name, "size": len(content),
			"oid": fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))}
		if strings.HasSuffix(name, ".safetensors") {
			entry["lfs"] = map[string]any{"oid": fmt.Sprintf("%x", sha256.Sum256([]byte(content))), "size": len(content)}
		}
		entries = append(entries, entry)
	}
	_ = json.NewEncoder(w).Encode(entries)
}

// mustResolve checks that the snapshot holds exactly want.
func mustResolve(t *testing.T, name, revision string, want map[string]string) Snapshot {
	t.Helper()
	snapshot, err := Resolve(t.Context(), name, revision, nil)
	if err != nil {
		t.Errorf("resolving %s: %v", name, err)
		return snapshot
	}
	entries, _ := os.ReadDir(snapshot.Dir)
	if len(entries) != len(want) {
		t.Errorf("the snapshot holds %v, want %v", entries, slices.Sorted(maps.Keys(want)))
	}
	for name, content := range want {
		if got, err := os.ReadFile(filepath.Join(snapshot.Dir, name)); err != nil || string(got) != content {
			t.Errorf("%s: wrong content, or %v", name, err)
		}
	}
	return snapshot
}

func mustFail(t *testing.T, name, want string) {
	t.Helper()
	_, err := Resolve(t.Context(), name, "", nil)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("%s: got %v, want one line with %q", name, err, want)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	create := func(temp string) error { return os.WriteFile(temp, []byte(content), 0o666) }
	if err := writeAtomically(path, create); err != nil {
		t.Fatal(err)
	}
}
