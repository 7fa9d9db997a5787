package fused_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

func TestExpertsOnTheDevice(t *testing.T) {
	if mt.Device(t).IsCPU() {
		t.Skip("RLPIPE_DEVICE is not a GPU")
	}
	for _, tiles := range []fused.Tiles{fused.Small, fused.Large} {
		for _, trial := range []fused.Mixing{
			{Tokens: 16, Active: 4, Experts: 32, Hidden: 512, Width: 768, Rank: 2, Gradients: true},
			{Tokens: 100, Active: 3, Experts: 12, Hidden: 272, Width: 144, Gradients: true},
			{Tokens: 2000, Active: 8, Experts: 16, Hidden: 1024, Width: 720, Rank: 16, Gradients: true},
		} {
			if err := fused.Compare(mt.Device(t), fused.New(fused.XLA{}, tiles), trial); err != nil {
				t.Errorf("%+v with tiles %d: %v", trial, tiles, err)
			}
		}
	}
}

// The experts of Qwen3-30B-A3B.
const (
	expertCount   = 128
	activeExperts = 8
	hiddenSize    = 2048
	expertWidth   = 768
	expertRank    = 2
)

// retiled launches the kernel experts_product with other tiles, unless it is the zero value.
type retiled struct{ outputs, inputs, stages, warps int }

func (r retiled) Launch(l fused.Launch) []*g.Node {
	if r != (retiled{}) && l.Kernel == "experts_product" && l.Constants["outputs"] != expertRank {
		l.Constants["OUTPUTS"] = r.outputs
		l.Constants["INPUTS"] = r.inputs
		l.Grid[0] = l.Outputs[0].Dims[1] / r.outputs
		l.Stages = r.stages
		l.Warps = r.warps
	}
	return fused.XLA{}.Launch(l)
}

// An expertsCase is one layer's experts, from the router's logits on.
type expertsCase struct {
	tokens  int
	work    string // forward, lora (forward with LoRA), lora-backward or full-backward
	tilings []retiled
}

var expertsCases = []expertsCase{
	{8, "forward", []retiled{{}, {32, 256, 4, 4}, {64, 256, 3, 4}, {128, 128, 3, 4}}},
	{64, "forward", []retiled{{}, {64, 64, 5, 4}, {64, 256, 3, 4}, {128, 64, 4, 4}, {128, 128, 3, 4}}},
	{64, "lora", []retiled{{}}},
	{512, "forward", []retiled{{}, {64, 128, 4, 4}, {128, 128, 3, 4}, {256, 64, 4, 8}}},
	{16384, "forward", []retiled{{}, {256, 64, 4, 8}, {128, 64, 3, 8}, {128, 64, 3, 4}, {128, 64, 5, 8}}},
	{16384, "lora", []retiled{{}}},
	{16384, "lora-backward", []retiled{{}}},
	{16384, "full-backward", []retiled{{}}},
}

func (c expertsCase) program(tiling retiled) g.Program {
	ops := fused.New(tiling, fused.Large)
	x := g.Param("x", g.BF16.Of(c.tokens, hiddenSize))
	logits := g.Param("logits", g.F32.Of(c.tokens, expertCount))
	trained := []*g.Node{x, logits}
	layer := func(name string, in int, result g.Shape) nn.ExpertLinear {
		l := nn.ExpertLinear{Experts: expertCount, Result: result}
		l.Weight = g.Param(name, g.BF16.Of(expertCount*result.Dims[1], in))
		if c.work == "forward" || c.work == "full-backward" {
			trained = append(trained, l.Weight)
			return l
		}
		l.A = g.Param(name+" A", g.BF16.Of(expertCount*expertRank, in))
		l.B = g.Param(name+" B", g.BF16.Of(expertCount*result.Dims[1], expertRank))
		l.Scale = 2
		trained = append(trained, l.A, l.B)
		return l
	}

	choices := c.tokens * activeExperts
	routing := ops.Route(logits, nn.Router{Active: activeExperts, Normalize: true})
	groups := ops.GroupByExpert(routing.Chosen, expertCount)
	gateUp := nn.ProjectExperts(groups, choices, x, layer("gate_up", hiddenSize, g.BF16.Of(choices, 2*expertWidth)))
	gated := ops.GateExperts(gateUp, routing.Weights, nn.SwiGLU)
	y := nn.ProjectExperts(groups, choices, gated, layer("down", expertWidth, g.F32.Of(x.Dims...)))
	outputs := g.Named{"y": y, "first row": g.Rows(y, g.Int(0), 1)}
	if c.work == "lora-backward" || c.work == "full-backward" {
		for i, grad := range g.Grad([]*g.Node{y}, []*g.Node{g.Param("grad", y.Shape)}, trained) {
			outputs[fmt.Sprint("grad ", i)] = grad
		}
	}
	return g.Build(outputs, nil)
}

// randomArguments draws the rows of each argument from a small table, which is faster than uploading them.
func randomArguments(b *testing.B, device *xla.Device, program g.Program) xla.Values {
	const tableRows = 4096
	random := rand.New(rand.NewPCG(1, 2))
	arguments := xla.Values{}
	for _, argument := range program.Arguments {
		table := make([]float32, tableRows*argument.Dims[1])
		for i := range table {
			table[i] = random.Float32()/8 - 1.0/16
		}
		rows := make([]int32, argument.Dims[0])
		for i := range rows {
			rows[i] = random.Int32N(tableRows)
		}
		in := xla.Values{"table": device.Floats(table, tableRows, argument.Dims[1]), "rows": device.Ints(rows)}
		drawn := g.Named{argument.Name: g.Convert(g.Take(in.Param("table"), in.Param("rows")), argument.DType)}
		build := func() g.Program { return g.Build(drawn, nil) }
		maps.Copy(arguments, mt.Must(device.Run(fmt.Sprint(argument), build, in))(b))
		in.Free()
	}
	return arguments
}

// BenchmarkExperts times the tiles of experts.go, which are named {0 0 0 0}, beside others. It needs a GPU:
//
//	RLPIPE_DEVICE=cuda go test -run '^$' -bench Experts -benchtime 3x ./internal/engine/fused
func BenchmarkExperts(b *testing.B) {
	const runsPerWait = 20
	device := mt.Device(b)
	if device.IsCPU() {
		b.Skip("RLPIPE_DEVICE is not a GPU")
	}
	for _, c := range expertsCases {
		arguments := randomArguments(b, device, c.program(retiled{}))
		for _, tiling := range c.tilings {
			b.Run(fmt.Sprint(c.tokens, "/", c.work, "/", tiling), func(b *testing.B) {
				program := mt.Must(device.Compile(c.program(tiling)))(b)
				run := func(times int) {
					for i := range times {
						results := mt.Must(program.Run(arguments))(b)
						if i == times-1 {
							mt.Must(results["first row"].Floats())(b)
						}
						results.Free()
					}
				}
				run(1)
				for b.Loop() {
					run(runsPerWait)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*runsPerWait), "µs/layer")
			})
		}
		arguments.Free()
	}
}
