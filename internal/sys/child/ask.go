package child

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Only their order ties replies to requests, so one reply too many would give every later request
// the reply to the one before. This file finds such a reply before it is used:
//
//   - A program that is seen waiting for its next request has written all it has for the last (Ask).
//   - One that cannot be seen is at least not sent a request before it has come back to read (Ask),
//     and gets time to write what it still has before results are used (Settle).
//   - At the end of its input, any program must have no reply left (Finish).

// ErrExtraReply says that a program's replies cannot be matched to the requests, the earlier ones
// included. It should end the stage.
var ErrExtraReply = errors.New("wrote more replies than it was asked for, so they cannot be matched to the rows")

// A visibility says whether the program can be seen waiting for a request.
type visibility int

const (
	untried visibility = iota
	unseen             // so far
	visible
	hidden // it was seen once, but that cannot be relied on
)

const (
	// A program that has begun to read is seen waiting within this time, if it can be seen.
	sightingTime = 250 * time.Millisecond
	// The waits for a reply that may still come. Both are arbitrary, and grow with the program's own pace.
	leastSettleTime = 50 * time.Millisecond
	leastFinishTime = 10 * time.Second
	keptReplyTimes  = 16
)

// Ask sends a request, gives the reply to read, and makes sure that there is no second one. It
// returns read's error as it is. After an error the Dialogue is of no use.
func (d *Dialogue) Ask(request []byte, timeout time.Duration, read func(line []byte) error) error {
	deadline := time.Now().Add(timeout)
	if d.visibility != visible {
		d.awaitReader(request[:1], deadline)
		request = request[1:]
	}
	// Other text is left for read to refuse, in its own words.
	if err := d.checkReplies(); err != nil {
		return err
	}
	began := time.Now()
	line, err := d.exchange(request, deadline, timeout)
	if err != nil {
		return err
	}
	d.replyTimes = append(d.replyTimes[max(0, len(d.replyTimes)+1-keptReplyTimes):], time.Since(began))
	if err := read(line); err != nil {
		return err
	}

	d.certain = false
	if d.visibility == visible && !d.await(deadline, d.isWaiting) {
		d.visibility = hidden
	}
	return d.checkSilence()
}

// awaitReader sends the first byte of a request, and waits until the program has read it.
func (d *Dialogue) awaitReader(first []byte, deadline time.Time) {
	// The rest of the request meets the same error, and reports it.
	_ = d.requests.SetDeadline(deadline)
	if _, err := d.requests.Write(first); err != nil {
		return
	}
	d.await(deadline, func() bool { return unreadBytes(d.requests) == 0 })
	switch d.visibility {
	case untried:
		d.visibility = unseen
		d.await(time.Now().Add(min(sightingTime, time.Until(deadline)/2)), d.isWaiting)
	case unseen:
		d.isWaiting()
	}
}

// isWaiting looks at the program, and notes what it sees.
func (d *Dialogue) isWaiting() bool {
	waiting, alone := waitsForInput(d.cmd.Process.Pid, pipeName(d.requests), pipeName(d.replies))
	if waiting {
		d.visibility = visible
		d.certain = alone
	}
	return waiting
}

// await waits until done, or until the program writes or exits. It returns false at the deadline.
func (d *Dialogue) await(deadline time.Time, done func() bool) bool {
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, 5*time.Millisecond) {
		if done() || len(d.unasked()) > 0 || d.hasExited() {
			return true
		}
		if time.Now().After(deadline) {
			return false
		}
		// Go's own timers would round this up to a millisecond, for every row.
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(pause))), nil)
	}
}

func (d *Dialogue) hasExited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

// unasked returns the start of what the program has written since its last reply. It drops blank lines.
func (d *Dialogue) unasked() []byte {
	_ = d.replies.SetDeadline(time.Time{}) // only what is there is read
	for {
		text, _ := d.reader.Peek(min(d.reader.Buffered()+unreadBytes(d.replies), d.reader.Size()))
		blanks := len(text) - len(bytes.TrimSpace(text))
		if len(text) == 0 || blanks < len(text) {
			return text
		}
		_, _ = d.reader.Discard(blanks)
	}
}

// checkSilence returns an error if the program has written since its last reply. That is
// ErrExtraReply if the text could be a reply.
func (d *Dialogue) checkSilence() error {
	text := bytes.TrimSpace(d.unasked())
	if len(text) == 0 {
		return nil
	}
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if bytes.HasPrefix(line, []byte("{")) {
			return fmt.Errorf("%s %w: %.80q is left over; other output belongs on stderr", d.name, ErrExtraReply, line)
		}
	}
	return fmt.Errorf("%s wrote %.80q after its reply; other output belongs on stderr", d.name, text)
}

// checkReplies is checkSilence, but lets pass text that could not be taken for a reply.
func (d *Dialogue) checkReplies() error {
	if err := d.checkSilence(); errors.Is(err, ErrExtraReply) {
		return err
	}
	return nil
}

// Vouch says that the last reply proved to be the last request's, so that Settle need not wait.
func (d *Dialogue) Vouch() { d.certain = true }

// doubt is how long a reply that is still under way would take, to judge by the latest ones.
func (d *Dialogue) doubt(least time.Duration) time.Duration {
	if d.certain || len(d.replyTimes) == 0 {
		return 0
	}
	return least + 2*slices.Max(d.replyTimes)
}

// Settle gives the programs that might still be at work the time to write one more reply, and
// returns ErrExtraReply if one does.
func Settle(dialogues ...*Dialogue) error {
	began := time.Now()
	for _, d := range dialogues {
		d.await(began.Add(d.doubt(leastSettleTime)), func() bool { return false })
		if err := d.checkReplies(); err != nil {
			return err
		}
	}
	return nil
}

// Finish ends the program's input, and stops it. It returns ErrExtraReply if there is a reply left.
// Timeout is the longest that a reply may take.
func (d *Dialogue) Finish(timeout time.Duration) error {
	defer d.Stop(0)
	d.requests.Close()
	deadline := time.Now().Add(max(ExitTime, min(d.doubt(leastFinishTime), timeout)))
	for {
		d.await(deadline, func() bool { return false })
		exited := d.hasExited()
		text := d.unasked()
		if err := d.checkReplies(); err != nil {
			return err
		}
		if exited && len(text) == 0 || time.Now().After(deadline) {
			return nil
		}
		_, _ = d.reader.Discard(len(text)) // a farewell
	}
}

// unreadBytes returns how much a pipe holds.
func unreadBytes(pipe *os.File) (n int) {
	// Fd would make the pipe blocking, and so end its deadlines.
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return n
}
