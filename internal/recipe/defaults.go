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

// The highest default learning rates. A recipe's own rate is for LoRA on a small model.
const (
	largeAdapterRate = 1e-5 // update's own default for LoRA
	largeFullRate    = 1e-6 // update's own default for every weight
	smallFullRate    = 1e-5
	// Demonstrations are fixed targets, so they bear a higher rate than a policy gradient does.
	supervisedFullRate = 1e-5
	// warmFactor is how many times the rate of RL a warm start may have.
	warmFactor = 5
)

// The default limits on a completion. One that is cut off earns nothing, so a low limit trains for brevity.
const (
	largeTokens     = 2048
	reasoningTokens = 8192
)

var thinkingOff = regexp.MustCompile(`"enable_thinking"\s*:\s*false`)

// AdaptToModel changes the settings that the user left open, so that they suit the model and what is trained.
// It downloads the model if it must, and refuses a default judge or adviser that is too weak for it.
func (p *Plan) AdaptToModel(ctx context.Context) error {
	model, findErr := p.findModel(ctx)
	// The stages report a model that does not exist. But a download that failed here might work for them,
	// and they would then train with the wrong defaults.
	if findErr != nil && !hub.Offline() && !errors.Is(findErr, fs.ErrNotExist) {
		return findErr
	}
	return p.adaptTo(model)
}

// KnowsModel reports whether AdaptToModel could read the model. If not, the defaults are those of a small one.
func (p *Plan) KnowsModel() bool { return p.model != Model{} }

func (p *Plan) findModel(ctx context.Context) (Model, error) {
	name := cmp.Or(p.values["MODEL"], p.values["RUN"])
	onlyOnServer := !p.Recipe.Trains() && !exists(name) && p.userFlag("sample", "server") != ""
	if onlyOnServer {
		return Model{Weights: math.Inf(1)}, nil // It is not downloaded, and is taken to be large.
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
		own, err := strconv.ParseFloat(p.values[suited.name], 64)
		if err != nil || p.setByUser[suited.name] || own == suited.value {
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

// String writes a count in full. It rounds a rate to six digits, which hides the error of a product such as 5 * 1e-6.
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
		// Random moves and short demonstrations would cost such a model more than they teach it.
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

func (p *Plan) maxTokens() int {
	own, _ := strconv.Atoi(p.values["MAX_TOKENS"])
	wanted := 0
	switch {
	case p.reasons():
		wanted = reasoningTokens
	case p.model.Large():
		wanted = largeTokens
	}
	if p.model.Context > 0 {
		wanted = min(wanted, p.model.Context/2) // The prompt needs the rest.
	}
	if p.Recipe.Trains() || p.values["RUN"] == "" {
		return max(own, wanted)
	}
	// A run is evaluated with the limit that it was trained with.
	info, _ := run.Dir(p.values["RUN"]).Info() // If the run is damaged, sample says so.
	trained, _ := strconv.Atoi(info.Fixed["sample --max-tokens"])
	return max(own, cmp.Or(trained, wanted))
}

func (p *Plan) trainsEveryWeight() bool {
	rank, err := strconv.Atoi(p.userFlag("update", "lora-rank"))
	if err != nil {
		return p.Recipe.trainingKind == rlFullFineTuning
	}
	return rank == 0
}

// learningRate returns the rate that update will have.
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

// warmRate keeps the recipe's own WARM_LR for the set-up that it was tuned for. Otherwise it follows the rate of RL.
func (p *Plan) warmRate(rate float64) float64 {
	own, _ := strconv.ParseFloat(p.values["WARM_LR"], 64)
	tunedFor, _ := strconv.ParseFloat(p.Recipe.setting("LR").Default, 64)
	switch {
	case p.userFlag("update", "lr") != "": // UPDATE_ARGS are for every phase.
		return rate
	case p.trainsEveryWeight():
		return min(warmFactor*rate, supervisedFullRate)
	case p.model.Large() || rate < tunedFor:
		return min(warmFactor*rate, own)
	}
	return own
}
