// Command gpucompile takes the sampler and the trainer through a step on an H100 that is not there.
// Every program is compiled, none is run, and the peak memory is printed. Run it with make gpu-compile.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

//go:embed h100.txtpb
var h100 string

const h100Memory = 84942979072

// sizes has the keys of config.json that tell the sizes of Qwen2.5 apart.
var sizes = []struct{ name, config string }{
	{"0.5B", `"hidden_size": 896, "intermediate_size": 4864, "num_hidden_layers": 24,
		"num_attention_heads": 14, "num_key_value_heads": 2, "vocab_size": 151936, "tie_word_embeddings": true`},
	{"1.5B", `"hidden_size": 1536, "intermediate_size": 8960, "num_hidden_layers": 28,
		"num_attention_heads": 12, "num_key_value_heads": 2, "vocab_size": 151936, "tie_word_embeddings": true`},
	{"7B", `"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28,
		"num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152064`},
}

// A stage is one line of the table for each size.
type stage struct {
	name     string
	loraRank int // 0 trains every weight
	cards    int
	work     func(m *model.Model, step workload)
}

var stages = []stage{
	{name: "sample", loraRank: 16, cards: 1, work: sample},
	{name: "update, LoRA", loraRank: 16, cards: 1, work: update},
	{name: "update, every weight", cards: 1, work: update},
	{name: "the same on each of 8", cards: 8, work: update},
	{name: "score and distil 2 rows", loraRank: 16, cards: 1, work: distil},
}

func main() {
	log.SetFlags(0)
	tokens := flag.Int("tokens", 4096, "the tokens in each row, of which an eighth are its prompt")
	only := flag.String("stage", "", "only the stages whose names have this text")
	flag.Parse()
	runtimes := map[int]model.Runtime{1: open(1), 8: open(8)}
	step := workload{promptTokens: *tokens / 8, completionTokens: *tokens - *tokens/8}
	fmt.Printf("%d rows of %d tokens on an H100 with %.0f GB\n\n", rows, *tokens, h100Memory/1e9)
	fmt.Println("| Qwen2.5 | Stage | Peak GB | Programs | Seconds |\n|---|---|---|---|---|")
	for _, size := range sizes {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), size.name) {
			continue
		}
		config := must(model.ParseConfig([]byte(`{"model_type": "qwen2", ` + size.config + `}`)))
		for _, s := range stages {
			if strings.Contains(s.name, *only) && (s.cards == 1 || size.name == "7B") {
				fmt.Printf("| %s | %s | %s |\n", size.name, s.name, s.measure(runtimes[s.cards], config, step))
			}
		}
	}
}

func open(cards int) model.Runtime {
	device := must(xla.OpenOffline(h100, h100Memory, 1, cards))
	return must(model.NewRuntime(device, "bf16", model.NoKernels))
}

// measure returns the last three cells of the stage's line.
func (s stage) measure(runtime model.Runtime, config *model.Config, step workload) string {
	began := time.Now()
	_, _, programsBefore := runtime.Device.OfflineUse()
	m := must(runtime.Zeros(config, s.loraRank == 0))
	if s.loraRank > 0 {
		check(adapter.NewLoRA(config, s.loraRank, 32, 0).AttachTo(m, graph.F32))
	}
	s.work(m, step)
	m.Free()
	peak, live, programs := runtime.Device.OfflineUse()
	if live != 0 {
		log.Fatalf("%s leaks %d bytes", s.name, live)
	}
	return fmt.Sprintf("%.1f | %d | %.0f", float64(peak)/1e9, programs-programsBefore, time.Since(began).Seconds())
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
