package update

import (
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func givenFlags(flags ...string) func(string) bool {
	return func(flag string) bool { return slices.Contains(flags, flag) }
}

func TestTheDefaultsFollowWhatIsTrained(t *testing.T) {
	lora := adapter.LoRA{Rank: 4, Alpha: 12}
	for _, c := range []struct {
		name   string
		config Config
		start  adapter.Adapter
		given  []string
		want   target
	}{
		{name: "a new adapter", config: Config{LoRARank: 16}, want: target{rank: 16, alpha: 32, lr: 1e-5}},
		{name: "every weight", config: Config{LoRAAlpha: 8}, want: target{lr: 1e-6}},
		{name: "a LoRA goes on", config: Config{LoRARank: 16}, start: lora, want: target{rank: 4, alpha: 12, lr: 1e-5}},
		{name: "a rate of 0 stands", config: Config{LoRARank: 1}, given: []string{"lr"}, want: target{rank: 1, alpha: 2}},
	} {
		got, err := chooseTarget(c.config, languageHead, c.start, "dir", givenFlags(c.given...))
		if err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v", c.name, got, err)
		}
	}
	_, err := chooseTarget(Config{LoRARank: 8}, languageHead, lora, "dir", givenFlags("lora-rank"))
	mt.WantError(t, err, "has rank 4 and alpha 12, and goes on with them")
}

func TestWhenTheImportanceCorrectionApplies(t *testing.T) {
	for _, c := range []struct {
		main, importance, rowLoss string
		current, lagged           bool
	}{
		{main: "clip", importance: "auto", lagged: true},
		{main: "clip", importance: "none"},
		{main: "clip", importance: "mask", current: true, lagged: true},
		{main: "sft", importance: "auto"},
		{main: "sft", importance: "truncate", current: true, lagged: true},
		{main: "clip", importance: "truncate", rowLoss: "sft"},
	} {
		config := sgdConfig()
		config.Loss = c.main
		config.Importance = c.importance
		methods := mt.Must(chooseMethods(config))(t)
		current := mt.Must(methods.objective(c.rowLoss, false))(t).Correction != nil
		lagged := mt.Must(methods.objective(c.rowLoss, true))(t).Correction != nil
		if current != c.current || lagged != c.lagged {
			t.Errorf("%+v: got %v and %v", c, current, lagged)
		}
	}
}

func readStep(t *testing.T, config Config, lines ...string) (*stepData, error) {
	rows := mt.Must(format.NewStepReader(format.NewReader(strings.NewReader(strings.Join(lines, "\n")), "rows")).Next())(t)
	reader := &stepReader{
		methods: mt.Must(chooseMethods(config))(t),
		arch:    mt.Must(model.ReadConfig(mt.Dir(t, "llama")))(t),
	}
	return reader.read(rows, position{}, 0)
}

const threeTokens = `{"prompt_tokens": [1], "tokens": [5, 6, 7], `

func TestMaskedTokensAndDroppedRowsAreNotTrainedOn(t *testing.T) {
	data := mt.Must(readStep(t, sgdConfig(),
		threeTokens+`"advantage": 2, "mask": [true, false, true]}`,
		threeTokens+`"advantage": 1, "keep": false}`,
		threeTokens+`"advantage": 1, "mask": [false, false, false]}`,
	))(t)
	if len(data.set.rows) != 1 {
		t.Fatalf("%d rows are trained on", len(data.set.rows))
	}
	row := data.set.rows[0]
	if scored := data.set.exampleOf[row].Scored; !slices.Equal(scored, []int{0, 2}) || row.Tokens[1].Advantage != 2 {
		t.Errorf("got the tokens %v of %+v", scored, row.Tokens)
	}
}

func TestOnlyALossThatAsksForThemGetsAdvisedTokens(t *testing.T) {
	for spec, want := range map[string]int{"clip": 1, "aipo": 2} {
		config := sgdConfig()
		config.Loss = spec
		line := threeTokens + `"advantage": 1, "mask": [true, false, false], "advised": [false, true, false]}`
		if got := len(mt.Must(readStep(t, config, line))(t).set.rows[0].Tokens); got != want {
			t.Errorf("%s trains on %d tokens", spec, got)
		}
	}
}

func TestARowThatCannotBeTrainedOnIsNamed(t *testing.T) {
	for rest, want := range map[string]string{
		`"reward": 1}`:                         "advantage adds it",
		`"advantage": null}`:                   "line 1: advantage is null",
		`"advantage": NaN}`:                    "the advantage is NaN",
		`"advantage": 1, "mask": [true]}`:      "line 1: mask has 1 values for 3 tokens",
		`"advantage": 1, "loss_weight": -1}`:   "loss_weight is -1",
		`"advantage": 1, "loss_kind": "popo"}`: "only --loss can name it",
		`"advantage": 1, "loss_kind": "sort"}`: "score --as teacher adds it",
		`"advantage": 1, "loss_kind": "nope"}`: "loss_kind: unknown loss",
		`"advantage": 1, "temperature": -1.5}`: "temperature is -1.5",
	} {
		_, err := readStep(t, sgdConfig(), threeTokens+rest)
		mt.WantError(t, err, want)
	}
}
