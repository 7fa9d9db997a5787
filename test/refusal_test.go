package test

import (
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"
)

// serveModel starts a hub with one model, and counts the requests for its weights.
func serveModel(t *testing.T, config string) (environment string, downloads *atomic.Int32) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	files := map[string]string{"config.json": config, "model.safetensors": "weights"}
	var tree []map[string]any
	for name, text := range files {
		id := fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text)))
		tree = append(tree, map[string]any{"type": "file", "path": name, "size": len(text), "oid": id})
	}
	downloads = new(atomic.Int32)
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch name := path.Base(r.URL.Path); {
		case strings.Contains(r.URL.Path, "/revision/"):
			fmt.Fprintf(w, `{"sha": %q}`, commit)
		case strings.Contains(r.URL.Path, "/tree/"):
			_ = json.NewEncoder(w).Encode(tree)
		default:
			if name == "model.safetensors" {
				downloads.Add(1)
			}
			_, _ = io.WriteString(w, files[name])
		}
	}))
	t.Cleanup(hub.Close)
	return "export HF_HUB_OFFLINE= HF_HUB_CACHE=hub HF_ENDPOINT=" + hub.URL + "; ", downloads
}

func TestAnUnsupportedModelIsRefusedBeforeItsWeightsAreDownloaded(t *testing.T) {
	s := newShell(t)
	for config, want := range map[string]string{
		`{"model_type": "mamba"}`:                             `model_type "mamba" is not supported`,
		`{"model_type": "gpt2", "add_cross_attention": true}`: `add_cross_attention is not supported`,
	} {
		environment, downloads := serveModel(t, config)
		for _, command := range []string{
			`echo '{"prompt": "a"}' | sample --model org/model`,
			`echo '{"prompt": "a", "completion": "b", "advantage": 1}' | update --model org/model --run r`,
			`rlpipe run grpo MODEL=org/model RUN=r`,
			`rlpipe setup --model org/model`,
			`sample --check-model --model org/model`,
		} {
			result := s.start("rm -rf hub; " + environment + command)()
			if result.status == 0 || downloads.Load() > 0 || !strings.Contains(result.stderr, want) {
				t.Errorf("%s: got %+v after %d downloads, want %s", command, result, downloads.Load(), want)
			}
		}
	}

	environment, downloads := serveModel(t, `{"model_type": "gpt2"}`)
	checked := s.run("rm -rf hub; " + environment + "sample --check-model --model org/model")
	s.match(checked.stdout, `^supported: 12 layers, 124439808 weights, and texts of up to 1024 tokens\n$`)
	s.run(environment + "rlpipe setup --model org/model")
	if downloads.Load() != 1 {
		t.Errorf("the weights were downloaded %d times, want once, by setup", downloads.Load())
	}
}
