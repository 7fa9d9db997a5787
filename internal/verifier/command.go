package verifier

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/child"
)

const (
	// A command that fails this often before its first answer does not speak the protocol, and
	// would cost a timeout for every row.
	maxFalseStarts = 8
	firstReplyWait = 10 * time.Second
	flushHint      = "it must write a line for each row, and flush it"
)

// A Command is a user's checker: a shell command that answers each row, a line of JSON, with a line.
type Command struct {
	line        string
	timeout     time.Duration
	idle        chan *child.Dialogue // nil stands for a process that is yet to be started
	warnOfWait  func()
	answered    atomic.Bool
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

// Close ends the processes that are idle. Busy ones end with this process.
func (c *Command) Close() {
	var closing sync.WaitGroup
	defer closing.Wait()
	for {
		select {
		case process := <-c.idle:
			if process != nil {
				closing.Go(func() { process.Stop(child.ExitTime) })
			}
		default:
			return
		}
	}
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
	line, err := process.Exchange(format.AppendJSON(nil, row), c.timeout)
	if err != nil {
		return Verdict{}, err
	}
	if verdict, err = readReply(line); err == nil && process.SaidMore() {
		err = errors.New("the command wrote more than one line for a row")
	}
	return verdict, err
}

// readReply takes only an object, so that a stray print is never taken for a reward.
func readReply(line []byte) (Verdict, error) {
	var reply map[string]any
	err := json.Unmarshal(line, &reply)
	reward, hasReward := reply["reward"]
	if err != nil || !hasReward && reply["error"] == nil {
		return Verdict{}, fmt.Errorf(`the command wrote %.80q, not a JSON object such as {"reward": 1}`, bytes.TrimSpace(line))
	}
	text := func(key string) string {
		if value, isText := reply[key].(string); isText || reply[key] == nil {
			return value
		}
		return string(format.AppendJSON(nil, reply[key]))
	}
	if failure := text("error"); failure != "" {
		return Verdict{Reason: failure, Failed: true}, nil
	}

	verdict := Verdict{Extracted: text("extracted"), Reason: text("reason")}
	switch reward := reward.(type) {
	case nil:
		verdict.Reason, verdict.Abstained = cmp.Or(verdict.Reason, "the command gave a null reward"), true
		return verdict, nil
	case bool:
		verdict = passOrFail(reward, verdict.Extracted, verdict.Reason)
	case float64:
		verdict.Reward = &reward
	default:
		return Verdict{Reason: fmt.Sprintf("the command gave %.40q as reward, not a number", text("reward")), Failed: true}, nil
	}
	if correct, ok := reply["correct"].(bool); ok {
		verdict.Correct = &correct
	} else if reply["correct"] != nil {
		return Verdict{Reason: fmt.Sprintf("the command gave %.40q as correct, not true or false", text("correct")), Failed: true}, nil
	}
	return verdict, nil
}
