package hub

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// This test makes no connection.
func TestAMirrorGetsOnlyItsOwnToken(t *testing.T) {
	t.Setenv("HF_TOKEN", "hub")
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "")
	t.Setenv(endpointTokenVariable, "")
	mirror := &url.URL{Scheme: "https", Host: "mirror.test"}
	for endpoint, want := range map[*url.URL]string{
		{Scheme: "https", Host: "huggingface.co"}: "hub",
		{Scheme: "http", Host: "huggingface.co"}:  "",
		{Scheme: "http", Host: "127.0.0.1:8080"}:  "hub",
		mirror:                                    "",
	} {
		if got := tokenFor(endpoint); got != want {
			t.Errorf("%s gets %q", endpoint, got)
		}
	}
	t.Setenv(endpointTokenVariable, "own")
	if got := tokenFor(mirror); got != "own" {
		t.Errorf("the mirror gets %q", got)
	}
}

func TestAnExpiredTokenIsNamed(t *testing.T) {
	h := newFakeHub(t, modelFiles())
	write(t, filepath.Join(h.cache, "../token"), "old\n")
	write(t, filepath.Join(h.cache, "../stored_tokens"),
		"[work]\nhf_token = other\nexpires_at = 1\n\n[laptop]\nhf_token = old\nexpires_at = 86400\n")
	h.setIntercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	_, err := Resolve(t.Context(), "org/model", "", nil)
	if err == nil || !strings.Contains(err.Error(), `token "laptop" expired on 1970-01-02`) {
		t.Errorf("got %v", err)
	}
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	for header, want := range map[string]time.Duration{
		`"api";r=0;t=280`:                   281 * time.Second,
		`"api";r=7;t=280`:                   0,
		`"api";r=7;t=9, "files"; r=0; t=20`: 21 * time.Second,
	} {
		if got := requestedPause(http.Header{"Ratelimit": {header}}); got != want {
			t.Errorf("%s asks for %v", header, got)
		}
	}

	var refused atomic.Bool
	newFakeHub(t, modelFiles()).setIntercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if refused.Swap(true) {
			return false
		}
		w.Header().Set("RateLimit", `"api";r=0;t=0`)
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	var notes []string
	_, err := Resolve(t.Context(), "org/model", "", func(line string) { notes = append(notes, line) })
	if err != nil || len(notes) == 0 || !strings.Contains(notes[0], "waiting 1s") {
		t.Errorf("got %v after %q", err, notes)
	}
}
