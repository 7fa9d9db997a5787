package sample

import (
	"context"

	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// A Backend samples token ids from the versions of one model, under one set of sampling settings.
// It knows nothing of rows, chat templates or the stage's flags.
//
// It holds one version at a time. Generate and Sessions load theirs, and wait for it if update has yet to write it.
// So they are for one goroutine, and all earlier sessions must be closed by then.
type Backend interface {
	Capabilities() Capabilities
	// Generate completes requests that are all known in advance, and returns the completions in their order.
	// Once the weights are there, it tells progress from time to time how many are done.
	Generate(ctx context.Context, version int64, requests []Request, progress func(done int)) ([]Completion, error)
	// Sessions is for requests that arrive over time, and that may go on from an earlier turn.
	// The result is safe for concurrent use. Its sessions make progress while engine is serving.
	Sessions(engine *Engine, version int64) (OpenSession, error)
}

// OpenSession starts a completion of at most limit tokens, which must fit the context after the prompt.
type OpenSession = func(ctx context.Context, prompt []int32, seed uint64, limit int) episode.Session

// Capabilities says what a [Backend] can do.
type Capabilities struct {
	Context  int  // the most tokens in a prompt and its completion together
	LogProbs bool // it returns the log-probabilities at the sampling temperature
	Entropy  bool // it returns the entropy at each token
	Watch    bool // it calls Request.Watch
}

// A Request asks for one completion.
type Request struct {
	Name   string // for error messages
	Prompt []int32
	Seed   uint64
	// Spent is how many of Sampling.MaxTokens are used up already. One token is always sampled.
	Spent int
	// Watch, unless it is nil, sees each token but the last. It ends the completion by returning the reason.
	// Margin is the likeliest token's probability less the next one's, and is computed only if NeedsMargin.
	Watch       func(token int32, margin float32) (finish string)
	NeedsMargin bool
}

// A Completion is what was sampled for a [Request].
type Completion struct {
	Tokens       []int32   // with the stop token
	LogProbs     []float32 // for each token, if the backend has them
	Entropy      []float32 // for each token, if the backend has it
	Finish       string    // "stop", "length", or what Watch returned
	EndsInStopID bool
}

// turnFrom returns the completion's tokens from start on.
func (c Completion) turnFrom(start int) episode.Turn {
	return episode.Turn{
		Tokens:    c.Tokens[start:],
		LogProbs:  c.LogProbs[start:],
		Entropy:   c.Entropy[start:],
		Truncated: c.Finish == episode.FinishLength,
	}
}

// decoding is what a backend needs to know besides the weights.
type decoding struct {
	Sampling
	stopIDs    []int32
	tokenBytes func(id int32) []byte // to find Sampling.Stop in the tokens
}

// A launcher makes backends in one place: on this machine's device, or on one server.
type launcher interface {
	launch(weights *policy.Loader, d decoding) (Backend, error)
}
