package page

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
)

// Version returns a text that changes whenever one of the runs, or folders of rollouts, has something new.
func Version(paths []string) string {
	hash := fnv.New64a()
	for _, path := range paths {
		fmt.Fprint(hash, path)
		for _, name := range watchedFiles(path) {
			info, err := os.Stat(filepath.Join(path, name))
			if err == nil {
				fmt.Fprint(hash, info.Size(), info.ModTime())
			}
		}
	}
	return fmt.Sprintf("%x", hash.Sum64())
}

// watchedFiles lists the files and folders under path that grow during training. TRL writes to "completions".
func watchedFiles(path string) []string {
	names := []string{"metrics.jsonl", "eval", "completions", "."}
	benchmarks, _ := os.ReadDir(filepath.Join(path, "benchmarks")) // a run may have none
	for _, entry := range benchmarks {
		names = append(names, filepath.Join("benchmarks", entry.Name()))
	}
	return names
}

// A Server serves the page of some runs as they now stand at /, and their [Version] at /version.
type Server struct {
	// Paths returns the runs. It is called for each request, because a folder may gain runs.
	Paths func() []string
	Load  func(paths []string) ([]*Run, error)

	mu            sync.Mutex // guards the fields below
	cachedVersion string
	cachedPage    []byte
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Without this check, a web site could read the page by DNS rebinding to 127.0.0.1.
	host, _, _ := net.SplitHostPort(r.Host)
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		http.Error(w, "this page is served to localhost only", http.StatusForbidden)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	switch r.URL.Path {
	case "/":
		s.servePage(w)
	case "/version":
		fmt.Fprint(w, Version(s.Paths()))
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) servePage(w http.ResponseWriter) {
	page, err := s.currentPage()
	if err != nil {
		// The run may not have begun yet, so the browser tries again in a few seconds.
		w.Header().Set("Refresh", "3")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(page) // a failure means that the browser has gone
}

// currentPage makes the page again only if the runs have changed.
func (s *Server) currentPage() ([]byte, error) {
	paths := s.Paths()
	version := Version(paths)

	s.mu.Lock()
	defer s.mu.Unlock()
	if version == s.cachedVersion {
		return s.cachedPage, nil
	}
	runs, err := s.Load(paths)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	if err := Write(&page, runs, version); err != nil {
		return nil, err
	}
	s.cachedVersion = version
	s.cachedPage = page.Bytes()
	return s.cachedPage, nil
}
