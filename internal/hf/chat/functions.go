package chat

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/ardanlabs/jinja"
)

type function = func(args []jinja.Value, kwargs map[string]jinja.Value) (jinja.Value, error)

// filterPrefix sets the names of our filters apart, since the engine would prefer its own filter of the same name.
const filterPrefix = "python_"

// functions returns the functions for one rendering: those that transformers adds to Jinja,
// and those that rewrite makes the template call.
func functions(now time.Time) map[string]jinja.Value {
	if now.IsZero() {
		now = time.Now()
	}
	var work meter
	vars := map[string]jinja.Value{}
	for name, fn := range map[string]function{
		"strftime_now": func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
			if len(args) != 1 {
				return jinja.None(), errors.New("strftime_now takes one format")
			}
			return strftime(now, pythonString(args[0]))
		},
		"macro_depth": work.macroDepth,
		"loop_turn":   work.loopIteration,
		"range":       work.pythonRange,
	} {
		vars[name] = jinja.NewCallable(name, fn)
	}
	for _, filters := range []map[string]function{valueFilters, collectionFilters} {
		for name, filter := range filters {
			vars[filterPrefix+name] = jinja.NewCallable(name, filter)
		}
	}
	return vars
}

// dateLayouts maps Python's strftime directives to Go's layouts.
var (
	dateDirective = regexp.MustCompile(`%-?.`)
	dateLayouts   = map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%B": "January", "%b": "Jan",
		"%d": "02", "%-d": "2", "%e": "_2", "%j": "002", "%A": "Monday", "%a": "Mon", "%F": "2006-01-02",
		"%H": "15", "%I": "03", "%-I": "3", "%M": "04", "%S": "05", "%p": "PM", "%T": "15:04:05", "%%": "%",
		"%Z": "", "%z": "", // transformers' clock has no zone
	}
)

func strftime(now time.Time, format string) (text jinja.Value, err error) {
	text = jinja.NewString(dateDirective.ReplaceAllStringFunc(format, func(directive string) string {
		layout, ok := dateLayouts[directive]
		if !ok {
			err = fmt.Errorf("strftime_now does not know %s", strconv.Quote(directive))
		}
		return now.Format(layout)
	}))
	return text, err
}
