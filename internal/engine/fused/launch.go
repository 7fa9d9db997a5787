package fused

// This file puts a kernel into a graph.

import (
	"embed"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"strconv"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

//go:embed ir/*.ttir
var templates embed.FS

// Constants has a value for each of a kernel's scalar arguments and sizes of tiles, by its name in Python.
// A value is an int or a float64.
type Constants map[string]any

// A Launch is one run of a kernel.
type Launch struct {
	Kernel    string // its name in triton/kernels.py
	Grid      [3]int
	Warps     int
	Stages    int // how many loads of a loop are in flight at once
	Constants Constants
	Inputs    []*g.Node
	Outputs   []g.Shape // a kernel's outputs are the arguments that follow its inputs
	InPlace   []int     // the inputs that share their memory with the last outputs, in order
	Ranges    *g.Node   // the input that says which keys a kernel of attention reads, or nil
}

// A Launcher adds launches to a graph. Tests have one that runs them in Triton's interpreter.
type Launcher interface {
	Launch(l Launch) (outputs []*g.Node)
}

// XLA is the [Launcher] that has XLA compile each kernel for the GPU.
type XLA struct{}

// Launch implements [Launcher].
func (XLA) Launch(l Launch) []*g.Node {
	config := fmt.Sprintf("name = %q, ir = %q, grid_x = %d : i32, grid_y = %d : i32, grid_z = %d : i32, "+
		"num_warps = %d : i32, num_stages = %d : i32, debug = false",
		l.Symbol(), l.ir(), l.Grid[0], l.Grid[1], l.Grid[2], l.Warps, l.Stages)
	const target = "__gpu$xla.gpu.triton"
	return g.Call{Target: target, Config: config, Inputs: l.Inputs, Outputs: l.Outputs, InPlace: l.InPlace}.Results()
}

// Symbol names the compiled kernel, in XLA's programs and in profiles. It differs for different constants.
func (l Launch) Symbol() string {
	hash := fnv.New32a()
	fmt.Fprint(hash, l.Constants, l.Grid, l.Warps, l.Stages)
	return fmt.Sprintf("%s_%08x", l.Kernel, hash.Sum32())
}

// ir returns the kernel's template with its holes filled.
func (l Launch) ir() string {
	template, err := templates.ReadFile("ir/" + l.Kernel + ".ttir")
	if err != nil {
		panic(err)
	}
	return strings.Replace(os.Expand(string(template), l.fill), "@"+l.Kernel+"(", "@"+l.Symbol()+"(", 1)
}

// fill returns the literal for a hole, which is the name of a constant, or that name followed by "-1".
func (l Launch) fill(hole string) string {
	name, lessOne := strings.CutSuffix(hole, "-1")
	switch value := l.Constants[name].(type) {
	case int:
		if lessOne {
			value--
		}
		return strconv.Itoa(value)
	case float64:
		return fmt.Sprintf("0x%08X", math.Float32bits(float32(value)))
	default:
		panic(fmt.Sprintf("the kernel %s has no constant %s", l.Kernel, name))
	}
}
