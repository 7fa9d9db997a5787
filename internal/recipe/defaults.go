package recipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/run"
)

// These constants cap the default learning rate. The LR that a recipe declares is for LoRA on a small model.
const (
	largeAdapterRate = 1e-5 // update's own default for LoRA
	largeFullRate    = 1e-6 // update's own default for full fine-tuning
	smallFullRate    = 1e-5
	// Demonstrations are fixed targets, so supervised training tolerates a higher rate than RL does.
	supervisedFullRate = 1e-5
	// warmFactor caps the default WARM_LR at this multiple of LR.
	warmFactor = 5
)

// These constants are the default MAX_TOKENS of a large model and of a reasoning model. A truncated completion earns no
// reward, so a low limit would train the model to be brief.
const (
	largeTokens     = 2048
	reasoningTokens = 8192
)

var thinkingOff = regexp.MustCompile(`"enable_thinking"\s*:\s*false`)

// AdaptToModel changes the defaults of the settings that the user did not give, to suit the model and the kind of
// training. It downloads the model if necessary. It refuses a default judge or adviser that is too weak for the model.
func (p *Plan) AdaptToModel(ctx context.Context) error {
	model, findErr := p.findModel(ctx)
	// If the model does not exist, go on, and let the stages report that. But stop after any other failed download: the
	// stages' own download might succeed, and they would then train with the wrong defaults.
	if findErr != nil && !hub.Offline() && !errors.Is(findErr, fs.ErrNotExist) {
		return findErr
	}
	return p.adaptTo(model)
}

// KnowsModel reports whether AdaptToModel could read the model. If not, the defaults are for a small model.
func (p *Plan) KnowsModel() bool { return p.model != Model{} }

func (p *Plan) findModel(ctx context.Context) (Model, error) {
	name := cmp.Or(p.values["MODEL"], p.values["RUN"])
	onlyOnServer := !p.Recipe.Trains() && !exists(name) && p.userFlag("sample", "server") != ""
	if onlyOnServer {
		return Model{Weights: math.Inf(1)}, nil // A hosted model is not downloaded, so assume that it is large.
	}
	return FindModel(ctx, name, p.log)
}

func (p *Plan) adaptTo(model Model) error {
	p.model = model
	if err := p.checkHelpers(); err != nil {
		return err
	}
	var changes []string
	for _, suited := range p.suitedDefaults() {
		recipeValue, err := strconv.ParseFloat(p.values[suited.name], 64)
		if err != nil || p.setByUser[suited.name] || recipeValue == suited.value {
			continue
		}
		p.values[suited.name] = suited.String()
		changes = append(changes, suited.name+"="+suited.String())
	}
	if changes != nil {
		p.log("to suit the model and what is trained, the defaults are " + strings.Join(changes, " "))
	}
	return nil
}

// checkHelpers refuses a default judge or adviser, unless the model is known to be small.
func (p *Plan) checkHelpers() error {
	var unnamed []string
	for _, s := range p.Recipe.Settings {
		if s.isHelperModel && !p.setByUser[s.Name] {
			unnamed = append(unnamed, s.Name+"=MODEL")
		}
	}
	if unnamed == nil || p.model.Small() {
		return nil
	}
	return fmt.Errorf("give %s, with a model that is fit to judge or advise yours; "+
		"the default, SmolLM2-360M-Instruct, is only for a model that is known to be as small",
		strings.Join(unnamed, " and "))
}

// A suitedDefault is the value that a setting should have if the user does not give it.
type suitedDefault struct {
	name  string
	value float64
}

// String writes an integer in full, and rounds a rate to six digits, so that 5 * 1e-6 prints as 5e-06.
func (d suitedDefault) String() string {
	if d.value == math.Trunc(d.value) {
		return strconv.Itoa(int(d.value))
	}
	return strconv.FormatFloat(d.value, 'g', 6, 64)
}

func (p *Plan) suitedDefaults() []suitedDefault {
	suited := []suitedDefault{{"MAX_TOKENS", float64(p.maxTokens())}}
	if !p.Recipe.Trains() {
		return suited
	}
	rate := p.learningRate()
	suited = append(suited, suitedDefault{"LR", rate})
	switch {
	case (p.model.Large() || p.reasons()) && !p.setByUser["WARM"]:
		// Imitating random moves or short demonstrations would harm a large or reasoning model.
		suited = append(suited, suitedDefault{"WARM", 0})
	case p.values["WARM"] != "0":
		suited = append(suited, suitedDefault{"WARM_LR", p.warmRate(rate)})
	}
	return suited
}

// reasons reports whether the model will think at length before it answers.
func (p *Plan) reasons() bool {
	return p.model.Reasons && !thinkingOff.MatchString(p.userFlag("sample", "template-args"))
}

// maxTokens returns the default MAX_TOKENS for the model. It never lowers the default that chooseData set.
func (p *Plan) maxTokens() int {
	recipeValue, _ := strconv.Atoi(p.values["MAX_TOKENS"])
	wanted := 0
	switch {
	case p.reasons():
		wanted = reasoningTokens
	case p.model.Large():
		wanted = largeTokens
	}
	if p.model.Context > 0 {
		wanted = min(wanted, p.model.Context/2) // The other half of the context is for the prompt.
	}
	if p.Recipe.Trains() || p.values["RUN"] == "" {
		return max(recipeValue, wanted)
	}
	// The recipe only evaluates a run, so prefer the limit that the run was trained with.
	info, _ := run.Dir(p.values["RUN"]).Info() // If the run is damaged, sample says so.
	trained, _ := strconv.Atoi(info.Fixed["sample --max-tokens"])
	return max(recipeValue, cmp.Or(trained, wanted))
}

// trainsEveryWeight reports whether training is full fine-tuning. The user's --lora-rank decides, or else the recipe.
func (p *Plan) trainsEveryWeight() bool {
	rank, err := strconv.Atoi(p.userFlag("update", "lora-rank"))
	if err != nil {
		return p.Recipe.trainingKind == rlFullFineTuning
	}
	return rank == 0
}

// learningRate returns the learning rate for the update command. A rate that the user gave is returned unchanged.
// Otherwise the result is the recipe's LR, capped to suit the model's size and the kind of training.
func (p *Plan) learningRate() float64 {
	fromFlag := p.userFlag("update", "lr")
	rate, _ := strconv.ParseFloat(cmp.Or(fromFlag, p.values["LR"]), 64) // If it is no number, update says so.
	kind := p.Recipe.trainingKind
	everyWeight := p.trainsEveryWeight()
	switch {
	case fromFlag != "" || p.setByUser["LR"] || kind == softPrefixes:
		return rate
	case kind == supervised && everyWeight:
		return min(rate, supervisedFullRate)
	case kind == supervised:
		return rate
	case p.model.Large() && everyWeight:
		return min(rate, largeFullRate)
	case p.model.Large():
		return min(rate, largeAdapterRate)
	case everyWeight && kind != rlFullFineTuning:
		return min(rate, smallFullRate)
	}
	return rate
}

// warmRate returns the default WARM_LR, given the learning rate of RL. The recipe's WARM_LR was tuned for LoRA on a
// small model at the recipe's LR. In any other set-up the result is capped at warmFactor times the rate of RL.
func (p *Plan) warmRate(rate float64) float64 {
	recipeValue, _ := strconv.ParseFloat(p.values["WARM_LR"], 64)
	tunedFor, _ := strconv.ParseFloat(p.Recipe.setting("LR").Default, 64)
	switch {
	case p.userFlag("update", "lr") != "": // The user's --lr also applies to the warm start.
		return rate
	case p.trainsEveryWeight():
		return min(warmFactor*rate, supervisedFullRate)
	case p.model.Large() || rate < tunedFor:
		return min(warmFactor*rate, recipeValue)
	}
	return recipeValue
}
