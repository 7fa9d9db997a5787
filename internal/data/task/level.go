package task

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// levels is the number of difficulty levels that most tasks have.
const levels = 5

// A levelDrawer draws one problem of the given difficulty. Levels count from 1.
type levelDrawer func(r *random.Stream, level int) problem

// newLevelledEntry returns the table entry of a task whose only setting is a difficulty from 1 to highest.
func newLevelledEntry(name, summary string, highest int, drawAt levelDrawer) method.Entry[*Task] {
	return newEntry(name, summary, func() generator { return &levelled{highest: highest, drawAt: drawAt} })
}

// A levelled generator picks a random level for each problem, and records it in the column level.
type levelled struct {
	highest int
	drawAt  levelDrawer

	setting   string // as the user wrote it: "2" or "1-3"
	low, high int
}

func (l *levelled) Settings() []method.Setting {
	help := fmt.Sprintf("the difficulty, from 1 to %d, or a range such as 1-3", l.highest)
	return []method.Setting{method.String(&l.setting, "level", "1", help)}
}

func (l *levelled) Init() error {
	from, to, isRange := strings.Cut(l.setting, "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.Atoi(from)
	high, highErr := strconv.Atoi(to)
	if cmp.Or(lowErr, highErr) != nil || low < 1 || low > high || high > l.highest {
		return fmt.Errorf("level must be from 1 to %d, or a range such as 1-3, not %q", l.highest, l.setting)
	}
	l.low = low
	l.high = high
	return nil
}

func (l *levelled) draw(r *random.Stream) problem {
	level := r.IntBetween(l.low, l.high)
	p := l.drawAt(r, level)
	ownColumns := p.columns
	p.columns = func() format.Object {
		return append(ownColumns(), format.Field{Name: "level", Value: level})
	}
	return p
}
