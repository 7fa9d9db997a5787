package chat

import (
	"errors"
	"fmt"

	"github.com/ardanlabs/jinja"
)

const (
	// maxDepth limits the nesting of JSON and of macro calls. Real tool schemas nest about ten deep.
	maxDepth = 200
	// maxSteps limits the sum of loop iterations, macro calls and items of ranges in one rendering.
	// That is enough for two nested loops over a conversation of 900 messages.
	maxSteps = 1_000_000
)

// A meter stops a template that would run for minutes, or overflow the stack. The function rewrite inserts calls to
// the meter into the template.
type meter struct{ steps, depth int64 }

func (m *meter) spend(steps int64) error {
	m.steps += steps
	if m.steps > maxSteps {
		return fmt.Errorf("its loops and macros take more than the limit of %d steps", maxSteps)
	}
	return nil
}

// loopIteration is called at the start of each iteration of a loop. It prints nothing.
func (m *meter) loopIteration([]jinja.Value, map[string]jinja.Value) (jinja.Value, error) {
	return jinja.NewString(""), m.spend(1)
}

// macroDepth is called with 1 at the start of a macro, and with -1 at its end. It prints nothing.
func (m *meter) macroDepth(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	m.depth += args[0].AsInt()
	if m.depth > maxDepth {
		return jinja.None(), fmt.Errorf("macros nest more than %d deep", maxDepth)
	}
	return jinja.NewString(""), m.spend(1)
}

// pythonRange is Python's range. The engine's own range would build a list of any length.
func (m *meter) pythonRange(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	if len(args) == 0 || len(args) > 3 {
		return jinja.None(), errors.New("range takes one to three numbers")
	}
	bounds := []int64{0, 0, 1} // start, stop, step
	fromArgs := bounds
	if len(args) == 1 { // range(n) gives only the stop
		fromArgs = bounds[1:]
	}
	for i, arg := range args {
		if !arg.IsInt() {
			return jinja.None(), errors.New("range takes whole numbers")
		}
		fromArgs[i] = arg.AsInt()
	}
	start := bounds[0]
	stop := bounds[1]
	step := bounds[2]
	if step == 0 {
		return jinja.None(), errors.New("the step of a range must not be 0")
	}
	var items []jinja.Value
	for n := start; step > 0 && n < stop || step < 0 && n > stop; n += step {
		if err := m.spend(1); err != nil {
			return jinja.None(), err
		}
		items = append(items, jinja.NewInt(n))
	}
	return jinja.NewList(items), nil
}
