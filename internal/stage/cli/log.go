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

// log writes to stderr: whole lines, and on a terminal a last line of progress that is updated in place.
type log struct {
	name       string // the command's name, which starts each line
	quiet      bool
	out        io.Writer
	isTerminal bool

	mu              sync.Mutex
	showsProgress   bool // a line of progress is on the terminal now
	progressStopped bool // the stage is ending, and shows no more progress
}

// eraseLine makes a terminal clear the line that the cursor is on.
const eraseLine = "\r\x1b[K"

func (l *log) init(name string) {
	l.name = name
	l.out = os.Stderr
	l.isTerminal = term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

// warnings is where Go's standard logger writes in a stage. Packages that know nothing of stages warn through it.
type warnings struct{ stage *Stage }

func (w warnings) Write(line []byte) (int, error) {
	w.stage.Warnf("%s", strings.TrimSpace(string(line)))
	return len(line), nil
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

// print writes a line in a single call, so that the lines of different stages do not mix.
// It hides secrets, because logs are kept and pasted.
func (l *log) print(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line := l.name + ": " + oneLine(redact.Known(message)) + "\n"
	if l.isTerminal {
		line = eraseLine + line // another stage may be showing its progress on this line
	}
	l.showsProgress = false
	fmt.Fprint(l.out, line)
}

// showProgress replaces the line of progress on a terminal.
func (l *log) showProgress(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.progressStopped {
		return
	}
	line := []rune(l.name + ": " + oneLine(message))
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err == nil && width > 0 && len(line) >= width {
		line = line[:width-1] // a line that wraps cannot be erased
	}
	l.showsProgress = true
	fmt.Fprint(l.out, eraseLine+string(line))
}

// pause erases any stage's progress line, and blocks this stage's messages until resume is called. That keeps messages
// out of a table that is being written to the same terminal.
func (l *log) pause() (resume func()) {
	l.mu.Lock()
	othersMayShow := l.isTerminal && !l.quiet && !l.progressStopped
	if l.showsProgress || othersMayShow {
		fmt.Fprint(l.out, eraseLine)
	}
	l.showsProgress = false
	return l.mu.Unlock
}

func (l *log) eraseProgress() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.showsProgress {
		fmt.Fprint(l.out, eraseLine)
	}
	l.showsProgress = false
}

// stopProgress erases the line of progress for good.
func (l *log) stopProgress() {
	l.mu.Lock()
	l.progressStopped = true
	l.mu.Unlock()
	l.eraseProgress()
}

// oneLine escapes line breaks and other control characters, because messages quote text from users and models.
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
