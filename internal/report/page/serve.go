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

// Version changes when a run or a folder of rollouts has something new.
func Version(paths []string) string {
	hash := fnv.New64a()
	for _, path := range paths {
		fmt.Fprint(hash, path)
		parts := []string{"metrics.jsonl", "eval", "completions", "."}
		benchmarks, _ := os.ReadDir(filepath.Join(path, "benchmarks")) // it may have none
		for _, entry := range benchmarks {
			parts = append(parts, filepath.Join("benchmarks", entry.Name()))
		}
		for _, part := range parts {
			if info, err := os.Stat(filepath.Join(path, part)); err == nil {
				fmt.Fprint(hash, info.Size(), info.ModTime())
			}
		}
	}
	return fmt.Sprintf("%x", hash.Sum64())
}

// A Server serves the page as the runs now stand.
type Server struct {
	Paths func() []string // asked each time, as a folder gains runs
	Load  func(paths []string) ([]*Run, error)

	mu      sync.Mutex
	version string
	page    []byte
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Else another site could read the page, by pointing a name of its own at this address.
	if host, _, _ := net.SplitHostPort(r.Host); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		http.Error(w, "this page is served to localhost only", http.StatusForbidden)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	paths := s.Paths()
	version := Version(paths)
	switch r.URL.Path {
	case "/version":
		fmt.Fprint(w, version)
	case "/":
		page, err := s.pageAt(paths, version)
		if err != nil {
			w.Header().Set("Refresh", "3") // the run may not have begun
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(page)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) pageAt(paths []string, version string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version != s.version {
		var page bytes.Buffer
		runs, err := s.Load(paths)
		if err == nil {
			err = Write(&page, runs, version)
		}
		if err != nil {
			return nil, err
		}
		s.version, s.page = version, page.Bytes()
	}
	return s.page, nil
}
