package report

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/rlpipe/rlpipe/internal/report/page"
)

const eventsInterval = 3 * time.Second

// watch serves the page until the process is ended. It listens on loopback only, as rollouts may be private.
func (r reporter) watch() error {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", r.config.Port))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/\n", listener.Addr())
	if r.config.TensorBoard != "" {
		go r.keepEventsCurrent()
	}
	server := http.Server{
		Handler:           &page.Server{Paths: r.paths, Load: r.load},
		ReadHeaderTimeout: time.Minute,
	}
	return server.Serve(listener)
}

// keepEventsCurrent writes TensorBoard's files whenever a run has changed. It never returns.
func (r reporter) keepEventsCurrent() {
	lastVersion := ""
	for {
		paths := r.paths()
		version := page.Version(paths)
		if version != lastVersion {
			lastVersion = version
			if err := writeEvents(paths, r.config.TensorBoard); err != nil {
				r.stage.Warnf("%v", err)
			}
		}
		time.Sleep(eventsInterval)
	}
}
