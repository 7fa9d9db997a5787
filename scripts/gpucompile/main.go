// Command gpucompile takes the sampler and the trainer through a step on an H100 that is not there.
// Every program is compiled, none is run, and the peak memory is printed. Run it with make gpu-compile.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

//go:embed h100.txtpb
var h100 string

const (
	memory = 84942979072
	// A step has this many prompts, each with a group of completions.
	prompts, group = 8, 8
)

var sizes = []struct{ name, config string }{
	{"0.5B", `"hidden_size": 896, "intermediate_size": 4864, "num_hidden_layers": 24, "num_attention_heads": 14, "num_key_value_heads": 2, "vocab_size": 151936, "tie_word_embeddings": true`},
	{"1.5B", `"hidden_size": 1536, "intermediate_size": 8960, "num_hidden_layers": 28, "num_attention_heads": 12, "num_key_value_heads": 2, "vocab_size": 151936, "tie_word_embeddings": true`},
	{"7B", `"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28, "num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152064`},
}

func main() {
	log.SetFlags(0)
	tokens := flag.Int("tokens", 4096, "in each row, of which an eighth are its prompt")
	only := flag.String("stage", "", "only the stages whose names have this text")
	flag.Parse()
	one, eight := open(1), open(8)
	fmt.Printf("%d rows of %d tokens on an H100 with %.0f GB\n\n", prompts*group, *tokens, memory/1e9)
	fmt.Println("| Qwen2.5 | Stage | Peak GB | Programs | Seconds |\n|---|---|---|---|---|")
	for _, size := range sizes {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), size.name) {
			continue
		}
		config := must(model.ParseConfig([]byte(`{"model_type": "qwen2", ` + size.config + `}`)))
		for _, stage := range []struct {
			name   string
			rank   int
			engine model.Engine
			work   func(*model.Model, [][]int32, int)
		}{
			{"sample", 16, one, sample}, {"update, LoRA", 16, one, update}, {"update, every weight", 0, one, update}, {"the same on each of 8", 0, eight, update},
			{"score and distil 2 rows", 16, one, distil},
		} {
			if stage.engine == eight && size.name != "7B" || !strings.Contains(stage.name, *only) {
				continue
			}
			began := time.Now()
			_, _, before := stage.engine.Device.OfflineUse()
			m := must(stage.engine.Zeros(config, stage.rank == 0))
			if stage.rank > 0 {
				check(m.NewAdapter(stage.rank, 32, 0))
			}
			stage.work(m, promptsOf(*tokens/8), *tokens-*tokens/8)
			m.Free()
			peak, live, programs := stage.engine.Device.OfflineUse()
			if live != 0 {
				log.Fatalf("%s leaks %d bytes", stage.name, live)
			}
			fmt.Printf("| %s | %s | %.1f | %d | %.0f |\n", size.name, stage.name, float64(peak)/1e9, programs-before, time.Since(began).Seconds())
		}
	}
}

func open(cards int) model.Engine {
	return must(model.NewEngine(must(xla.OpenOffline(h100, memory, cards)), "bf16", model.NoKernels))
}

// promptsOf has a prompt for each row.
func promptsOf(length int) (all [][]int32) {
	for row := range int32(prompts * group) {
		all = append(all, slices.Repeat([]int32{row / group}, length))
	}
	return all
}

func sample(m *model.Model, prompts [][]int32, tokens int) {
	s := generate.Sampler{Model: m, Settings: generate.Settings{Sampling: nn.Sampling{Temperature: 1, TopK: 50, TopP: 0.95}, MaxTokens: tokens}}
	defer s.Free()
	var requests []generate.Request
	for _, prompt := range prompts {
		requests = append(requests, generate.Request{Prompt: prompt})
	}
	must(s.Sample(context.Background(), requests, nil))
}

func update(m *model.Model, prompts [][]int32, tokens int) {
	step(m, loss.Clip(loss.Bounds{Low: 0.2, High: 0.2}), examplesOf(prompts, tokens))
}

// distil also brings in score's programs for the likeliest tokens, polarity and hidden states.
func distil(m *model.Model, prompts [][]int32, tokens int) {
	examples := examplesOf(prompts[:2], tokens)
	wanted := train.Wanted{Top: true, Likeliest: 100, Polarity: true, Layers: []int{1, m.Layers}}
	check(train.Inspect(context.Background(), m, examples, train.BatchTokens(m.Engine, m.Config), wanted, func(e *train.Example, _ train.Features) {
		for _, t := range e.Tokens {
			t.Top.Teacher = slices.Repeat([]float64{-5}, len(t.Top.IDs))
		}
	}))
	step(m, must(loss.Losses.New("distill")), examples)
}

func examplesOf(prompts [][]int32, tokens int) (examples []*train.Example) {
	for row, prompt := range prompts {
		e := &train.Example{Prompt: prompt, Completion: make([]int32, tokens), Temperature: 1, Row: loss.Row{Group: row / group}}
		for at := range tokens {
			e.Trained, e.Tokens = append(e.Trained, at), append(e.Tokens, loss.Token{Advantage: 1})
		}
		examples = append(examples, e)
	}
	return examples
}

// Two mini-batches bring in the programs that only score.
func step(m *model.Model, l loss.Loss, examples []*train.Example) {
	t := must(train.New(m, train.Settings{
		Loss: l, Aggregation: loss.Aggregations["token-mean"], Optimizer: train.AdamW(0.9, 0.999, 1e-8),
		Minibatches: 2, BatchTokens: train.BatchTokens(m.Engine, m.Config),
	}))
	defer t.Free()
	must(t.Step(context.Background(), &loss.Step{}, examples, 1e-6))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
