package stop

import "github.com/rlpipe/rlpipe/internal/base/method"

var markerMethod = method.Entry[Condition]{
	Name:    "marker",
	Summary: "stops as soon as the completion has an answer",
	New:     func() Condition { return &marker{} },
}

// marker ends a completion at the token that completes its answer, which saves the tokens that would follow.
type marker struct {
	answerDetector
	after int
}

func (m *marker) Settings() []method.Setting {
	return []method.Setting{afterSetting(&m.after), m.patternSetting()}
}

func (*marker) ReadsMargin() bool { return false }

func (m *marker) NewWatcher() Watcher {
	return func(progress *Progress) bool { return progress.Tokens >= m.after && m.hasAnswer(progress) }
}
