package train

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

func TestAGPUUpdatesHundredsOfWeightsInAFewCalls(t *testing.T) {
	config, err := model.ParseConfig([]byte(`{"model_type": "qwen2", "hidden_size": 8, "intermediate_size": 8,
		"num_hidden_layers": 28, "num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": 8}`))
	if err != nil {
		t.Fatal(err)
	}
	trainer := &Trainer{Model: &model.Model{Config: config, Weights: xla.Values{}}, groupsWeights: true}
	names := []string{"the loss's own"}
	for _, weight := range config.Weights() {
		trainer.Model.Weights[weight.Name] = &xla.Buffer{}
		names = append(names, weight.Name)
	}
	slices.Sort(names)

	groups := trainer.groups(names, WeightProgram{})
	if !slices.Equal(slices.Sorted(slices.Values(slices.Concat(groups...))), names) {
		t.Error("the groups do not hold each weight once")
	}
	// Groups share a program if they have the same kinds of weight in the same order.
	kinds := map[string]int{}
	layerNumber := regexp.MustCompile(`\d+`)
	for _, group := range groups {
		kinds[layerNumber.ReplaceAllString(strings.Join(group, " "), "")]++
	}
	if len(groups) != 6 || len(kinds) != 3 {
		t.Errorf("%d weights take %d calls of %d programs", len(names), len(groups), len(kinds))
	}
}
