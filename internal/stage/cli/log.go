package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"

	"github.com/rlpipe/rlpipe/internal/base/redact"
)

// log is stderr: whole lines, and on a terminal a last line of progress.
type log struct {
	name     string
	quiet    bool
	out      io.Writer
	terminal bool

	mu      sync.Mutex
	showing bool // whether a line of progress is on the terminal
	stopped bool
}

const eraseLine = "\r\x1b[K"

func (l *log) init(name string) {
	l.name, l.out = name, os.Stderr
	l.terminal = term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

// Notef prints a line on stderr, after the stage's name, unless --quiet is given.
func (s *Stage) Notef(format string, args ...any) {
	if !s.log.quiet {
		s.log.print(fmt.Sprintf(format, args...))
	}
}

// Warnf prints a warning on stderr, even with --quiet.
func (s *Stage) Warnf(format string, args ...any) {
	s.log.print("warning: " + fmt.Sprintf(format, args...))
}

// print writes one line in one call, so that stages do not interleave.
func (l *log) print(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line := l.name + ": " + oneLine(redact.Known(message)) + "\n" // logs are kept, and pasted
	if l.terminal {                                               // the progress there may be another stage's
		line = eraseLine + line
	}
	l.showing = false
	fmt.Fprint(l.out, line)
}

// show replaces the line of progress on a terminal.
func (l *log) show(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	line := []rune(l.name + ": " + oneLine(message))
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 && len(line) >= width {
		line = line[:width-1] // a line that wraps cannot be erased
	}
	l.showing = true
	fmt.Fprint(l.out, eraseLine+string(line))
}

// pause erases the progress, and holds back all messages until resume is called.
func (l *log) pause() (resume func()) {
	l.mu.Lock()
	if l.showing || l.terminal && !l.quiet && !l.stopped {
		fmt.Fprint(l.out, eraseLine)
	}
	l.showing = false
	return l.mu.Unlock
}

func (l *log) erase() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.showing {
		fmt.Fprint(l.out, eraseLine)
	}
	l.showing = false
}

// stop ends all progress.
func (l *log) stop() {
	l.mu.Lock()
	l.stopped = true
	l.mu.Unlock()
	l.erase()
}

// oneLine escapes line breaks and whatever else a terminal would obey, since
// messages quote text from users and models.
func oneLine(message string) string {
	var out strings.Builder
	for _, r := range strings.TrimRight(message, "\n") {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			quoted := strconv.QuoteRuneToASCII(r)
			out.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return out.String()
}
