package env

import (
	"github.com/rlpipe/rlpipe/internal/agent/tool"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

// multiHop offers a search among the row's documents, which returns one document for each query.
// The first turn without a search is the answer, and the row's verifier grades it.
type multiHop struct {
	maxSearches int

	search tool.Tool
}

var multiHopMethod = method.Entry[Builder]{
	Name:    "multi-hop",
	Summary: "the model searches the row's documents; for rows from 'prompts --task multi-hop'",
	New:     func() Builder { return &multiHop{} },
}

func (m *multiHop) Settings() []method.Setting {
	return []method.Setting{method.Int(&m.maxSearches, "searches", 5, "the most searches before the answer").Min(1)}
}

func (m *multiHop) Init() (err error) {
	m.search, err = tool.Table.New("search:k=1")
	return err
}

func (m *multiHop) Environment() Environment {
	// Each tool call adds a turn, and the first turn without a call ends the episode.
	environment := WithTools(SingleTurn(), []tool.Tool{m.search})
	environment.Turns = m.maxSearches + 1
	return environment
}
