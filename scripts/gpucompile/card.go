package main

// This file is the simulated card, and what it records of the programs that run on it.

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/scripts/gpucompile/hlo"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

//go:embed h100.txtpb
var h100 string

const (
	h100Memory = 84942979072
	// An estimated time gives each kernel the longer of shortestKernel and its bytes at bytesPerSecond.
	bytesPerSecond = 3e12
	shortestKernel = 3e-6
)

// The arguments whose values decide what a program costs.
const (
	rangesPrefix = "ranges " // the size of the sliding window follows
	scanSteps    = "used chunk steps"
)

// A recorder observes simulated cards, and is the launcher of their kernels.
type recorder struct {
	mu       sync.Mutex
	dump     string // a folder for the optimised programs and their lists of kernels, or ""
	texts    map[*xla.Program]string
	launches map[string]fused.Launch // by symbol
	runs     []run                   // those since the last call of takeRuns
}

type run struct {
	program   *xla.Program
	arguments map[string]*xla.Buffer // only their names and shapes last
	ranges    map[string][]int32     // by their names among the arguments
	scanSteps int                    // the length of the delta rule's loops
}

func newRecorder(dump string) *recorder {
	return &recorder{dump: dump, texts: map[*xla.Program]string{}, launches: map[string]fused.Launch{}}
}

// open returns the first card of the first of some hosts.
func (r *recorder) open(hosts, cardsPerHost int) *xla.Device {
	device := must(xla.OpenOffline(h100, h100Memory, hosts, cardsPerHost))
	device.Observe(r)
	return device
}

func (r *recorder) runtimeOn(device *xla.Device) model.Runtime {
	if os.Getenv("RLPIPE_KERNELS") == model.NoKernels {
		return must(model.NewRuntime(device, "bf16", model.NoKernels))
	}
	return model.NewFusedRuntime(device, r)
}

// Launch implements [fused.Launcher].
func (r *recorder) Launch(l fused.Launch) []*g.Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.launches[l.Symbol()] = l
	return fused.XLA{}.Launch(l)
}

// Compiled implements [xla.Observer].
func (r *recorder) Compiled(program *xla.Program, text string, _ int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.texts[program] = text
	r.save(fmt.Sprintf("program %03d.txt", len(r.texts)), text)
}

func (r *recorder) save(name, text string) {
	if r.dump != "" {
		check(os.MkdirAll(r.dump, 0o777))
		check(os.WriteFile(filepath.Join(r.dump, name), []byte(text), 0o666))
	}
}

// Ran implements [xla.Observer].
func (r *recorder) Ran(program *xla.Program, _ any, arguments map[string]*xla.Buffer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ranges := map[string][]int32{}
	for name, buffer := range arguments {
		if strings.HasPrefix(name, rangesPrefix) {
			ranges[name] = must(buffer.Ints())
		}
	}
	recorded := run{program: program, arguments: arguments, ranges: ranges}
	if steps := arguments[scanSteps]; steps != nil {
		recorded.scanSteps = int(must(steps.Ints())[0])
	}
	r.runs = append(r.runs, recorded)
}

// rangesOf returns the ranges of each of some layers that has attention.
func (r run) rangesOf(layers ...model.Layer) (all [][]int32) {
	for _, layer := range layers {
		if layer.Heads() != (nn.Heads{}) {
			all = append(all, r.ranges[fmt.Sprint(rangesPrefix, shapes.WindowOf(layer))])
		}
	}
	return all
}

// takeRuns returns the runs that had an argument of the given name, and forgets all runs.
func (r *recorder) takeRuns(argument string) []run {
	runs := slices.DeleteFunc(r.runs, func(r run) bool { return r.arguments[argument] == nil })
	r.runs = nil
	return runs
}

// A cost is what some work takes on a card.
type cost struct {
	kernels, bytes float64
	seconds        float64 // an estimate
}

// costOf returns the cost of one of the equal steps of a run.
// The kernels of attention take the ranges in turn.
func (r *recorder) costOf(title string, of run, steps int, ranges [][]int32) cost {
	attentions := 0
	var total cost
	var list strings.Builder
	for _, kernel := range must(must(hlo.Parse(r.texts[of.program])).Kernels(of.scanSteps)) {
		if kernel.Symbol != "" {
			launch := r.launches[kernel.Symbol]
			var ownRanges []int32
			if launch.Ranges != nil {
				ownRanges = ranges[attentions%len(ranges)]
				attentions++
			}
			kernel.Bytes = launch.Bytes(ownRanges)
		}
		fmt.Fprintf(&list, "%d\t%s\t%s\n", kernel.Bytes, kernel.Name, kernel.Symbol)
		total.kernels += 1 / float64(steps)
		total.bytes += float64(kernel.Bytes) / float64(steps)
		total.seconds += max(shortestKernel, float64(kernel.Bytes)/bytesPerSecond) / float64(steps)
	}
	r.save(title+".tsv", list.String())
	return total
}
