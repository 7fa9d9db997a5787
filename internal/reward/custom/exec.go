package custom

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

const (
	// idKey is added to each row that is sent. A reply that repeats its value is known to belong to that row.
	idKey = "rlpipe_id"
	// firstReplyWait is how long a command may be silent before the user is reminded to flush its output.
	firstReplyWait = 10 * time.Second
	flushHint      = "it must write a line for each row, and flush it"
)

// A Command is the verifier of --exec: a shell command that reads each row as a line of JSON, and
// answers with a line of JSON. It is safe for concurrent use.
type Command struct {
	line    string
	timeout time.Duration
	// idle has one slot for each job that is not busy. A nil slot stands for a process that is yet to be started.
	idle       chan *child.Dialogue
	warnOfWait func()

	hasAnswered   atomic.Bool  // some row has had a reply
	repeatsIDs    atomic.Bool  // some reply has repeated idKey, so every later reply must too
	earlyFailures atomic.Int32 // the number of rows that failed before the first reply
}

// NewCommand returns a verifier that runs up to jobs processes of the command line. Processes start on demand.
func NewCommand(line string, jobs int, timeout time.Duration, warnf func(string, ...any)) *Command {
	c := &Command{line: line, timeout: timeout, idle: make(chan *child.Dialogue, jobs)}
	c.warnOfWait = sync.OnceFunc(func() { warnf("waiting for the first reply of %q; %s", line, flushHint) })
	for range jobs {
		c.idle <- nil
	}
	return c
}

// Verify sends the rows to the command, one after the other.
func (c *Command) Verify(rows *format.Batch) ([]verifier.Verdict, error) {
	rows = withoutRoutes(rows)
	verdicts := make([]verifier.Verdict, rows.Len())
	for i := range verdicts {
		reply, err := c.ask(rows.Row(i))
		if err == nil {
			c.hasAnswered.Store(true)
			verdicts[i] = reply.verdict()
			continue
		}
		if errors.Is(err, child.ErrExtraReply) {
			return nil, fmt.Errorf("%s: %q: %w", rows.Where(i), c.line, err)
		}
		if !c.hasAnswered.Load() {
			if errors.Is(err, child.ErrTimeout) {
				err = fmt.Errorf("%w; %s", err, flushHint)
			}
			if c.earlyFailures.Add(1) >= maxEarlyFailures {
				return nil, fmt.Errorf("%s: %q has failed on %d rows and answered none: %w",
					rows.Where(i), c.line, maxEarlyFailures, err)
			}
		}
		verdicts[i] = verifier.Crashed(err.Error())
	}
	return verdicts, nil
}

// ask gets the reply to one row from the next idle process.
func (c *Command) ask(row format.Object) (reply commandReply, err error) {
	process := <-c.idle
	defer func() {
		// A process that went wrong is replaced, because its later replies might belong to other rows.
		if err != nil && process != nil {
			process.Stop(0)
			process = nil
		}
		c.idle <- process
	}()
	if process == nil {
		process, err = child.StartShell("the command", c.line)
		if err != nil {
			return nil, err
		}
	}
	if !c.hasAnswered.Load() {
		reminder := time.AfterFunc(firstReplyWait, c.warnOfWait)
		defer reminder.Stop()
	}

	// The ID is a hash and not a counter, so that a resumed run sends the same lines.
	id := fmt.Sprintf("%.8x", sha256.Sum256(format.AppendJSON(nil, row)))
	request := format.AppendJSON(nil, append(row, format.Field{Name: idKey, Value: id}))
	err = process.Ask(request, c.timeout, func(line []byte) (err error) {
		reply, err = parseReply(line)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case reply[idKey] == id:
		process.ConfirmReply()
		c.repeatsIDs.Store(true)
	case reply[idKey] != nil:
		return nil, fmt.Errorf("the command %w: this one has the %s of another row", child.ErrExtraReply, idKey)
	case c.repeatsIDs.Load() && reply["error"] == nil:
		return nil, fmt.Errorf("the command's reply lacks the %s that its earlier ones have", idKey)
	}
	return reply, nil
}

// CheckNoExtraReply fails if a process has written more replies than it got rows. The rewards so far
// might then belong to other rows.
func (c *Command) CheckNoExtraReply() error {
	return c.withIdle(func(processes []*child.Dialogue) error { return child.Settle(processes...) })
}

// Finish ends the input of the processes, and fails if a process then has a reply left over.
func (c *Command) Finish() error {
	return c.eachIdle(func(process *child.Dialogue) error { return process.Finish(c.timeout) })
}

// Close ends the idle processes. Busy processes end when this process does.
func (c *Command) Close() {
	_ = c.eachIdle(func(process *child.Dialogue) error {
		process.Stop(child.ExitTime)
		return nil
	})
}

// eachIdle calls f on all idle processes in parallel.
func (c *Command) eachIdle(f func(*child.Dialogue) error) error {
	return c.withIdle(func(processes []*child.Dialogue) error {
		var running errgroup.Group
		for _, process := range processes {
			running.Go(func() error { return f(process) })
		}
		return running.Wait()
	})
}

// withIdle calls f with the idle processes. A busy process is skipped: it works on later rows, and is checked before
// those rows are passed on.
func (c *Command) withIdle(f func(processes []*child.Dialogue) error) error {
	var started []*child.Dialogue
	slots := c.takeIdleSlots()
	for _, process := range slots {
		if process != nil {
			started = append(started, process)
		}
	}
	err := f(started)
	for _, process := range slots {
		c.idle <- process
	}
	if err != nil {
		return fmt.Errorf("%q: %w", c.line, err)
	}
	return nil
}

func (c *Command) takeIdleSlots() []*child.Dialogue {
	var slots []*child.Dialogue
	for {
		select {
		case process := <-c.idle:
			slots = append(slots, process)
		default:
			return slots
		}
	}
}

// A commandReply is the JSON object with which a command answers one row.
type commandReply map[string]any

// parseReply accepts only an object with a reward or an error, so that a stray print is never taken for a reward.
func parseReply(line []byte) (commandReply, error) {
	var reply commandReply
	err := json.Unmarshal(line, &reply)
	_, hasReward := reply["reward"]
	if err != nil || (!hasReward && reply["error"] == nil) {
		return nil, fmt.Errorf(`the command wrote %.80q, not a JSON object such as {"reward": 1}`, bytes.TrimSpace(line))
	}
	return reply, nil
}

func (r commandReply) verdict() verifier.Verdict {
	if r.text("error") != "" {
		return verifier.Crashed(r.text("error"))
	}
	verdict := verifier.Verdict{Extracted: r.text("extracted"), Reason: r.text("reason"), Columns: r.metrics()}
	switch reward := r["reward"].(type) {
	case nil:
		verdict.Reason = cmp.Or(verdict.Reason, "the command gave a null reward")
		verdict.Abstained = true
		return verdict
	case bool:
		verdict.Reward = new(verifier.Indicator(reward))
		verdict.Correct = &reward
	case float64:
		verdict.Reward = &reward
	default:
		return verifier.Crashed(fmt.Sprintf("the command gave %.40q as reward, not a number", r.text("reward")))
	}
	switch correct := r["correct"].(type) {
	case nil:
	case bool:
		verdict.Correct = &correct
	default:
		return verifier.Crashed(fmt.Sprintf("the command gave %.40q as correct, not true or false", r.text("correct")))
	}
	return verdict
}

// text returns the string under a key, or any other value as JSON. A null or a missing key gives "".
func (r commandReply) text(key string) string {
	switch value := r[key].(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		return string(format.AppendJSON(nil, value))
	}
}

// metrics returns the numbers under the keys metric_NAME.
func (r commandReply) metrics() format.Object {
	var metrics format.Object
	for _, key := range slices.Sorted(maps.Keys(r)) {
		value, isNumber := r[key].(float64)
		if isNumber && strings.HasPrefix(key, format.MetricPrefix) {
			metrics = append(metrics, format.Field{Name: key, Value: value})
		}
	}
	return metrics
}
