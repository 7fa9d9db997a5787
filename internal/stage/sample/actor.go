package sample

import (
	"context"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// An actor is a model together with its sampling settings. The policy is an actor, and so is each role that has its own
// model or settings.
type actor struct {
	actorSettings
	model languageModel
	// nextIndex holds the next unused rollout index of each group and seed. It is for rows that have neither an index
	// nor a seed, so that a prompt which appears twice gets different completions.
	nextIndex map[groupSeed]int32
}

type actorSettings struct {
	Sampling
	stopWhen []string
	context  *template.Context // the template of --context, or nil
}

type groupSeed struct {
	group string
	seed  int64
}

func newActor(m languageModel, settings actorSettings) *actor {
	return &actor{actorSettings: settings, model: m, nextIndex: map[groupSeed]int32{}}
}

// A languageModel completes the stage's prompts and writes the results as columns. Its implementations are tokenModel
// and textModel.
type languageModel interface {
	traits() traits
	// prepare returns an error for a prompt that the model cannot take. A tokenModel also tokenizes the prompts.
	// Prompts has one entry for each row.
	prepare(rows *format.Batch, prompts []*prompt) error
	// version returns the version of the weights to use for a row, given the rows' column policy.
	version(asked format.Cells[int64], row int) int64
	// complete samples rollouts that all have the same version.
	complete(ctx context.Context, rollouts []*rollout, progress func(done int)) error
	// forEpisodes prepares a version of the weights for playing episodes. If samples is false, every turn comes from
	// --follow, and no weights are loaded.
	forEpisodes(engine *Engine, version int64, samples bool) (episodeModel, error)
	// withCompletions adds the columns of the completions to rows, which has a row for each rollout.
	withCompletions(rows *format.Batch, rollouts []*rollout) *format.Batch

	// withSampling returns the same model under other settings.
	withSampling(sampling Sampling) (languageModel, error)
	// base returns the model that the run began from, on the same device or server as this model.
	base(sampling Sampling) (languageModel, error)
}

// An episodeModel returns the model for one episode. TemplateArgs are the row's variables for the chat template, or
// nil.
type episodeModel func(templateArgs format.Object) episode.Model

// traits are the facts about a model that the rest of the stage depends on.
type traits struct {
	// hasTokenizer is false for a server's own model. The three numbers below are then unknown, and 0.
	hasTokenizer     bool
	contextLength    int // the most tokens that the model can read
	softPrefixes     int // how many soft prefixes the model has
	softPrefixLength int

	hasLogProbs bool
	hasEntropy  bool

	// Both of these are false for a model that is used without any run.
	fromRun    bool // the model's versions are the policies of the run
	outsideRun bool // the model does not belong to the run, like a teacher or a server's own model
}
