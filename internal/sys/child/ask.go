package child

// Replies are matched to requests only by their order. If a user's program wrote one reply too many, every later row
// would get the reward of the row before it. This file detects such a reply before it is used, in three ways:
//
//   - Ask waits until /proc shows the program blocked on its next request. By then it has written all its output.
//   - If /proc does not show that, Ask holds each request back until the program reads its input again,
//     and Settle gives the program time to write a late reply before the results are used.
//   - Finish checks that the program has no reply left at the end of its input.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// ErrExtraReply means that no reply of a program can be trusted, not even the earlier ones. It should end the stage.
var ErrExtraReply = errors.New("wrote more replies than it was asked for, so they cannot be matched to the rows")

// An observability says whether /proc shows when a program is waiting for a request.
type observability int

const (
	unchecked  observability = iota // /proc has not been checked yet
	notSeenYet                      // /proc has been checked, but has never shown the program waiting
	observable                      // /proc shows when the program is waiting
	unreliable                      // /proc showed the program waiting once, but later failed to
)

const (
	// firstCheckTimeout is how long Ask polls /proc, after the program's first read, to see the program waiting.
	firstCheckTimeout = 250 * time.Millisecond

	// Settle and Finish wait at least this long for a late reply, and longer for a slow program. Both values are
	// arbitrary.
	minSettleTime = 50 * time.Millisecond
	minFinishTime = 10 * time.Second
	// replyTimesKept is the number of recent replies by which a program's speed is judged.
	replyTimesKept = 16

	// The pause between two polls starts at minPollPause, and doubles up to maxPollPause.
	minPollPause = 20 * time.Microsecond
	maxPollPause = 5 * time.Millisecond
)

// Ask sends a request, passes the reply to parse, and checks that the program wrote no second reply.
// It returns an error from parse as it is. After any error the Dialogue can only be stopped.
func (d *Dialogue) Ask(request []byte, timeout time.Duration, parse func(line []byte) error) error {
	deadline := time.Now().Add(timeout)
	if d.observability != observable {
		d.sendFirstByte(request[:1], deadline)
		request = request[1:]
	}
	// Output that does not look like a reply is left for parse, which can refuse it with a better message.
	if err := d.checkNoExtraReply(); err != nil {
		return err
	}

	began := time.Now()
	reply, err := d.roundTrip(request, deadline)
	if err != nil {
		return d.explain(err, timeout)
	}
	d.recordReplyTime(time.Since(began))
	if err := parse(reply); err != nil {
		return err
	}

	d.replyConfirmed = false
	if d.observability == observable {
		inTime := d.pollUntil(deadline, d.observeWaiting)
		if !inTime {
			d.observability = unreliable
		}
	}
	return d.checkNoOutput()
}

// ConfirmReply records that the caller has matched the last reply to the last request, so that [Settle] need not wait.
func (d *Dialogue) ConfirmReply() { d.replyConfirmed = true }

// Settle waits long enough for a program that is still working to write an extra reply.
// It returns [ErrExtraReply] if any of the programs writes one.
func Settle(dialogues ...*Dialogue) error {
	began := time.Now()
	for _, d := range dialogues {
		d.waitForOutput(began.Add(d.lateReplyTime(minSettleTime)))
		if err := d.checkNoExtraReply(); err != nil {
			return err
		}
	}
	return nil
}

// Finish closes the program's input and stops it. It returns [ErrExtraReply] if the program had a reply left.
// Timeout is the longest that a reply may take.
func (d *Dialogue) Finish(timeout time.Duration) error {
	defer d.Stop(0)
	d.requests.Close()
	deadline := time.Now().Add(max(ExitTime, min(d.lateReplyTime(minFinishTime), timeout)))
	for {
		d.waitForOutput(deadline)
		exited := d.hasExited()
		output := d.pendingOutput()
		if err := d.checkNoExtraReply(); err != nil {
			return err
		}
		if (exited && len(output) == 0) || time.Now().After(deadline) {
			return nil
		}
		// A program may print other text as it exits.
		_, _ = d.replyReader.Discard(len(output))
	}
}

// sendFirstByte sends the first byte of a request, and waits until the program has read it.
// A program that reads again has finished with the previous request.
func (d *Dialogue) sendFirstByte(first []byte, deadline time.Time) {
	// If this fails, so will sending the rest of the request, which reports the error.
	_ = d.requests.SetDeadline(deadline)
	if _, err := d.requests.Write(first); err != nil {
		return
	}
	d.pollUntil(deadline, func() bool { return unreadBytes(d.requests) == 0 })

	// The program now waits for the rest of the line, so this is the moment to learn whether /proc shows that.
	switch d.observability {
	case unchecked:
		d.observability = notSeenYet
		timeout := min(firstCheckTimeout, time.Until(deadline)/2)
		d.pollUntil(time.Now().Add(timeout), d.observeWaiting)
	case notSeenYet:
		d.observeWaiting()
	}
}

// observeWaiting reports whether /proc shows the program waiting for a request, and records what it saw.
func (d *Dialogue) observeWaiting() bool {
	waiting, idle := waitsForInput(d.cmd.Process.Pid, pipeName(d.requests), pipeName(d.replies))
	if waiting {
		d.observability = observable
		d.replyConfirmed = idle
	}
	return waiting
}

// pollUntil waits until done returns true, or the program writes or exits. It returns false at the deadline.
func (d *Dialogue) pollUntil(deadline time.Time, done func() bool) bool {
	for pause := minPollPause; ; pause = min(2*pause, maxPollPause) {
		if done() || len(d.pendingOutput()) > 0 || d.hasExited() {
			return true
		}
		if time.Now().After(deadline) {
			return false
		}
		// time.Sleep would round the pause up to a millisecond, for every row.
		duration := unix.NsecToTimespec(int64(pause))
		_ = unix.Nanosleep(&duration, nil)
	}
}

// waitForOutput waits until the program writes or exits, or until the deadline.
func (d *Dialogue) waitForOutput(deadline time.Time) {
	d.pollUntil(deadline, func() bool { return false })
}

func (d *Dialogue) recordReplyTime(elapsed time.Duration) {
	if len(d.replyTimes) == replyTimesKept {
		d.replyTimes = d.replyTimes[1:]
	}
	d.replyTimes = append(d.replyTimes, elapsed)
}

// lateReplyTime returns how long to wait for a reply that may still be on its way, based on the latest reply times.
func (d *Dialogue) lateReplyTime(minimum time.Duration) time.Duration {
	if d.replyConfirmed || len(d.replyTimes) == 0 {
		return 0
	}
	return minimum + 2*slices.Max(d.replyTimes)
}

// pendingOutput returns the start of what the program has written since its last reply, without consuming it.
// It never blocks, and it discards output that is only white space.
func (d *Dialogue) pendingOutput() []byte {
	_ = d.replies.SetDeadline(time.Time{}) // a deadline that has passed would fail the read
	for {
		available := d.replyReader.Buffered() + unreadBytes(d.replies)
		output, _ := d.replyReader.Peek(min(available, d.replyReader.Size()))
		if len(output) == 0 || len(bytes.TrimSpace(output)) > 0 {
			return output
		}
		_, _ = d.replyReader.Discard(len(output))
	}
}

// checkNoOutput returns an error if the program has written anything since its last reply.
// The error is [ErrExtraReply] if the output looks like a reply.
func (d *Dialogue) checkNoOutput() error {
	output := bytes.TrimSpace(d.pendingOutput())
	if len(output) == 0 {
		return nil
	}
	const advice = "other output belongs on stderr"
	for line := range bytes.Lines(output) {
		line = bytes.TrimSpace(line)
		if bytes.HasPrefix(line, []byte("{")) {
			return fmt.Errorf("%s %w: %.80q is left over; %s", d.name, ErrExtraReply, line, advice)
		}
	}
	return fmt.Errorf("%s wrote %.80q after its reply; %s", d.name, output, advice)
}

// checkNoExtraReply is like checkNoOutput, but accepts output that could not be mistaken for a reply.
func (d *Dialogue) checkNoExtraReply() error {
	if err := d.checkNoOutput(); errors.Is(err, ErrExtraReply) {
		return err
	}
	return nil
}

// unreadBytes returns the number of bytes that a pipe holds.
func unreadBytes(pipe *os.File) int {
	// Calling pipe.Fd would put the pipe in blocking mode, where deadlines do not work.
	conn, err := pipe.SyscallConn()
	if err != nil {
		return 0
	}
	var count int
	_ = conn.Control(func(fd uintptr) { count, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return count
}
