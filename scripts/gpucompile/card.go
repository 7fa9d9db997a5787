package main

// This file is the simulated card, and what it records of the programs that run on it.

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/scripts/gpucompile/hlo"
)

//go:embed h100.txtpb
var h100 string

const (
	h100Memory = 84942979072
	// An estimated time gives each kernel the longer of shortestKernel and its bytes at bytesPerSecond.
	bytesPerSecond = 3e12
	shortestKernel = 3e-6
)

// rangesInput is the name of the layout's ranges in a model without a sliding window.
const rangesInput = "ranges 0"

// A recorder observes simulated cards, and is the launcher of their kernels.
type recorder struct {
	mu       sync.Mutex
	dump     string // a folder for the optimised programs and their lists of kernels, or ""
	texts    map[*xla.Program]string
	launches map[string]fused.Launch // by symbol
	runs     []run                   // those of programs with attention, since the last call of takeRuns
}

type run struct {
	program   *xla.Program
	arguments map[string]*xla.Buffer // only their names and shapes last
	ranges    []int32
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
	if ranges := arguments[rangesInput]; ranges != nil {
		r.runs = append(r.runs, run{program: program, arguments: arguments, ranges: must(ranges.Ints())})
	}
}

func (r *recorder) takeRuns() []run {
	runs := r.runs
	r.runs = nil
	return runs
}

// A cost is what some work takes on a card.
type cost struct {
	kernels, bytes float64
	seconds        float64 // an estimate
}

// costOf returns the cost of one of the equal steps of a run. The kernels of attention read the given ranges.
func (r *recorder) costOf(title string, program *xla.Program, steps int, ranges []int32) cost {
	ownBytes := map[string]int{}
	var total cost
	var list strings.Builder
	for _, kernel := range must(must(hlo.Parse(r.texts[program])).Kernels()) {
		if kernel.Symbol != "" {
			if _, counted := ownBytes[kernel.Symbol]; !counted {
				ownBytes[kernel.Symbol] = r.launches[kernel.Symbol].Bytes(ranges)
			}
			kernel.Bytes = ownBytes[kernel.Symbol]
		}
		fmt.Fprintf(&list, "%d\t%s\t%s\n", kernel.Bytes, kernel.Name, kernel.Symbol)
		total.kernels += 1 / float64(steps)
		total.bytes += float64(kernel.Bytes) / float64(steps)
		total.seconds += max(shortestKernel, float64(kernel.Bytes)/bytesPerSecond) / float64(steps)
	}
	r.save(title+".tsv", list.String())
	return total
}
