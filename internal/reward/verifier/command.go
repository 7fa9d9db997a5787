package verifier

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
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

const (
	// A command that fails this often before its first answer does not speak the protocol, and
	// would cost a timeout for every row.
	maxFalseStarts = 8
	firstReplyWait = 10 * time.Second
	// Each row is sent with this key. A reply that repeats it is known to be that row's.
	idKey     = "rlpipe_id"
	flushHint = "it must write a line for each row, and flush it"
)

// A Command is a user's checker: a shell command that answers each row, a line of JSON, with a line.
type Command struct {
	line        string
	timeout     time.Duration
	idle        chan *child.Dialogue // nil stands for a process that is yet to be started
	warnOfWait  func()
	answered    atomic.Bool
	repeatsIDs  atomic.Bool
	falseStarts atomic.Int32
}

// NewCommand returns a checker that runs up to jobs processes of line, each from its first row on.
func NewCommand(line string, jobs int, timeout time.Duration, warnf func(string, ...any)) *Command {
	c := &Command{line: line, timeout: timeout, idle: make(chan *child.Dialogue, jobs)}
	c.warnOfWait = sync.OnceFunc(func() { warnf("waiting for the first reply of %q; %s", line, flushHint) })
	for range jobs {
		c.idle <- nil
	}
	return c
}

// withIdle lends f the processes that are idle. Busy ones belong to rows that are yet to be settled.
func (c *Command) withIdle(f func(processes []*child.Dialogue) error) error {
	var slots []*child.Dialogue
	for more := true; more; {
		select {
		case process := <-c.idle:
			slots = append(slots, process)
		default:
			more = false
		}
	}
	defer func() {
		for _, process := range slots {
			c.idle <- process
		}
	}()
	started := slices.DeleteFunc(slices.Clone(slots), func(process *child.Dialogue) bool { return process == nil })
	if err := f(started); err != nil {
		return fmt.Errorf("%q: %w", c.line, err)
	}
	return nil
}

// Settle fails if a process has a reply too many, so that the rewards so far may be other rows'.
func (c *Command) Settle() error {
	return c.withIdle(func(processes []*child.Dialogue) error { return child.Settle(processes...) })
}

// Finish ends the input of the processes, and fails if one then has a reply left over.
func (c *Command) Finish() error {
	return c.eachIdle(func(process *child.Dialogue) error { return process.Finish(c.timeout) })
}

// Close ends the processes that are idle. Busy ones end with this process.
func (c *Command) Close() {
	_ = c.eachIdle(func(process *child.Dialogue) error {
		process.Stop(child.ExitTime)
		return nil
	})
}

func (c *Command) eachIdle(f func(*child.Dialogue) error) error {
	return c.withIdle(func(processes []*child.Dialogue) error {
		var running errgroup.Group
		for _, process := range processes {
			running.Go(func() error { return f(process) })
		}
		return running.Wait()
	})
}

// Verify is a Verifier that is safe for concurrent use.
func (c *Command) Verify(rows *format.Batch) ([]Verdict, error) {
	verdicts := make([]Verdict, rows.Len())
	for i := range verdicts {
		var err error
		if verdicts[i], err = c.ask(rows.Row(i)); err == nil {
			c.answered.Store(true)
			continue
		}
		if errors.Is(err, child.ErrExtraReply) {
			return nil, fmt.Errorf("%s: %q: %w", rows.Where(i), c.line, err)
		}
		if !c.answered.Load() {
			if errors.Is(err, child.ErrTimeout) {
				err = fmt.Errorf("%w; %s", err, flushHint)
			}
			if c.falseStarts.Add(1) >= maxFalseStarts {
				return nil, fmt.Errorf("%s: %q has failed on %d rows and answered none: %w", rows.Where(i), c.line, maxFalseStarts, err)
			}
		}
		verdicts[i] = Verdict{Reason: err.Error(), Failed: true}
	}
	return verdicts, nil
}

func (c *Command) ask(row format.Object) (verdict Verdict, err error) {
	process := <-c.idle
	defer func() {
		// Its later replies might belong to other rows.
		if err != nil && process != nil {
			process.Stop(0)
			process = nil
		}
		c.idle <- process
	}()
	if process == nil {
		if process, err = child.StartShell("the command", c.line); err != nil {
			return Verdict{}, err
		}
	}
	if !c.answered.Load() {
		defer time.AfterFunc(firstReplyWait, c.warnOfWait).Stop()
	}
	// A hash and not a counter, so that a resumed run sends the same lines.
	id := fmt.Sprintf("%.8x", sha256.Sum256(format.AppendJSON(nil, row)))
	request := format.AppendJSON(nil, append(row, format.Field{Name: idKey, Value: id}))
	var reply map[string]any
	err = process.Ask(request, c.timeout, func(line []byte) (err error) {
		reply, err = readReply(line)
		return err
	})
	if err != nil {
		return Verdict{}, err
	}
	switch {
	case reply[idKey] == id:
		process.Vouch()
		c.repeatsIDs.Store(true)
	case reply[idKey] != nil:
		return Verdict{}, fmt.Errorf("the command %w: this one has the %s of another row", child.ErrExtraReply, idKey)
	case c.repeatsIDs.Load() && reply["error"] == nil:
		return Verdict{}, fmt.Errorf("the command's reply lacks the %s that its earlier ones have", idKey)
	}
	verdict = verdictOf(reply)
	if !verdict.Failed {
		verdict.More = metricsOf(reply)
	}
	return verdict, nil
}

// readReply takes only an object, so that a stray print is never taken for a reward.
func readReply(line []byte) (map[string]any, error) {
	var reply map[string]any
	err := json.Unmarshal(line, &reply)
	_, hasReward := reply["reward"]
	if err != nil || !hasReward && reply["error"] == nil {
		return nil, fmt.Errorf(`the command wrote %.80q, not a JSON object such as {"reward": 1}`, bytes.TrimSpace(line))
	}
	return reply, nil
}

// metricsOf returns the numbers that a reply has under keys metric_NAME.
func metricsOf(reply map[string]any) format.Object {
	var metrics format.Object
	for _, key := range slices.Sorted(maps.Keys(reply)) {
		value, isNumber := reply[key].(float64)
		if isNumber && strings.HasPrefix(key, format.MetricPrefix) {
			metrics = append(metrics, format.Field{Name: key, Value: value})
		}
	}
	return metrics
}

func verdictOf(reply map[string]any) Verdict {
	text := func(key string) string {
		if value, isText := reply[key].(string); isText || reply[key] == nil {
			return value
		}
		return string(format.AppendJSON(nil, reply[key]))
	}
	if failure := text("error"); failure != "" {
		return Verdict{Reason: failure, Failed: true}
	}

	verdict := Verdict{Extracted: text("extracted"), Reason: text("reason")}
	switch reward := reply["reward"].(type) {
	case nil:
		verdict.Reason, verdict.Abstained = cmp.Or(verdict.Reason, "the command gave a null reward"), true
		return verdict
	case bool:
		verdict = passOrFail(reward, verdict.Extracted, verdict.Reason)
	case float64:
		verdict.Reward = &reward
	default:
		return Verdict{Reason: fmt.Sprintf("the command gave %.40q as reward, not a number", text("reward")), Failed: true}
	}
	if correct, ok := reply["correct"].(bool); ok {
		verdict.Correct = &correct
	} else if reply["correct"] != nil {
		return Verdict{Reason: fmt.Sprintf("the command gave %.40q as correct, not true or false", text("correct")), Failed: true}
	}
	return verdict
}
