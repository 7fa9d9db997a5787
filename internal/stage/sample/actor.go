package sample

import (
	"context"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// An actor is a model, and the settings under which it answers rows. The policy is one, and so is each role that
// has a model or settings of its own.
type actor struct {
	actorSettings
	model languageModel
	// nextIndex numbers the rollouts of rows that have neither an index nor a seed, so that a prompt which comes
	// twice does not get the same completions twice.
	nextIndex map[groupSeed]int32
}

type actorSettings struct {
	Sampling
	stopWhen []string
	context  *template.Context // nil if it has none
}

type groupSeed struct {
	group string
	seed  int64
}

func newActor(m languageModel, settings actorSettings) *actor {
	return &actor{actorSettings: settings, model: m, nextIndex: map[groupSeed]int32{}}
}

// A languageModel is a model with its sampling settings, as the stage uses it: from rows to rows.
// It is a tokenModel or a textModel.
type languageModel interface {
	traits() traits
	// prepare refuses prompts that the model cannot take, and tokenizes the others if it reads tokens.
	// There is a prompt for each of rows.
	prepare(rows *format.Batch, prompts []*prompt) error
	// version returns the version of the weights that serves a row, given the rows' column policy.
	version(asked format.Cells[int64], row int) int64
	// complete samples rollouts that all have the same version.
	complete(ctx context.Context, rollouts []*rollout, progress func(done int)) error
	// forEpisodes readies a version to take turns. If it samples none, no weights are loaded.
	forEpisodes(engine *Engine, version int64, samples bool) (episodeModel, error)
	// withCompletions adds the columns of the completions to rows, which has a row for each rollout.
	withCompletions(rows *format.Batch, rollouts []*rollout) *format.Batch

	// withSampling returns the same model under other settings.
	withSampling(sampling Sampling) (languageModel, error)
	// base returns the model that the run began from, which runs in the same place as this one.
	base(sampling Sampling) (languageModel, error)
}

// An episodeModel returns a model that applies a row's own variables for the chat template. They may be nil.
type episodeModel func(templateArgs format.Object) episode.Model

// traits are the facts about a model that the rest of the stage depends on.
type traits struct {
	// hasTokens says that its tokenizer is at hand. Without that, the numbers below are not known.
	hasTokens        bool
	context          int // the most tokens that it can read
	softPrefixes     int // how many trained prefixes it has to choose from
	softPrefixLength int

	hasLogProbs bool
	hasEntropy  bool

	// ofRun says that its versions are the policies of a run. Foreign says that it is apart from the run that
	// the rows name, as a teacher is. A model that is used with no run at all is neither.
	ofRun   bool
	foreign bool
}
