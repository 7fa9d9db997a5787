// Package kernel computes a model's operations on x86-64 processors with C functions, which XLA
// calls from inside its programs. [nn.Plain] is their reference.
//
// The C is written once, and compiled for AVX2 and AVX-512 in both float32 and bfloat16: table.h
// is the place to start. No result depends on the other tokens in a batch, or on the number of threads.
package kernel

/*
#cgo CFLAGS: -O3 -g0 -Wall
#cgo LDFLAGS: -lm
#include <stdlib.h>
#include "kernel.h"
*/
import "C"

import (
	"cmp"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/cpu"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

const target = "rlpipe_kernel"

// Ops implements [nn.Ops] with one instruction set.
type Ops struct {
	Set      string // one of Sets
	Products g.DType
}

var _ nn.Ops = Ops{}

// Sets lists the instruction sets that can compute in this type here, the fastest first.
func Sets(products g.DType) []string {
	var sets []string
	if x := cpu.X86; C.HAS_KERNELS != 0 && x.HasAVX2 && x.HasFMA {
		if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL && x.HasBMI2 && (products == g.F32 || x.HasAVX512BF16) {
			sets = append(sets, "avx512")
		}
		sets = append(sets, "avx2")
	}
	return sets
}

// GOMAXPROCS follows the job's CPU set and its quota.
var startThreads = sync.OnceFunc(func() { C.start_threads(C.int(runtime.GOMAXPROCS(0))) })

// New makes the kernels available to programs on a CPU.
func New(device *xla.Device, set string, products g.DType) (Ops, error) {
	if !slices.Contains(Sets(products), set) {
		return Ops{}, fmt.Errorf("the %s kernels cannot compute in %s on this processor", set, products)
	}
	startThreads()
	return Ops{set, products}, device.Register(target, C.handle_call)
}

// absent stands for a matrix that a kernel is to do without.
var absent = g.F32.Of()

// prepare describes a call of the named kernel. An input may be nil, for one that is absent.
func (o Ops) prepare(name string, outputs []g.Shape, inputs []*g.Node, numbers ...float64) g.Call {
	table, kernel := C.CString(o.Set+" "+string(o.Products)), C.CString(name)
	defer C.free(unsafe.Pointer(table))
	defer C.free(unsafe.Pointer(kernel))
	number := C.find_kernel(table, kernel)
	if number < 0 {
		panic("no kernel " + name)
	}
	call := g.Call{Target: target, Numbers: []float64{float64(number)}, Outputs: outputs}
	for _, in := range inputs {
		holder, skip := cmp.Or(in, nothing).Holder()
		call.Inputs, call.Numbers = append(call.Inputs, holder), append(call.Numbers, float64(skip))
	}
	call.Numbers = append(call.Numbers, numbers...)
	return call
}

var nothing = g.Float(0)

func (o Ops) call(name string, outputs []g.Shape, inputs []*g.Node, numbers ...float64) []*g.Node {
	return o.prepare(name, outputs, inputs, numbers...).Results()
}

func nodes(list ...*g.Node) []*g.Node  { return list }
func shapes(list ...g.Shape) []g.Shape { return list }

// accumulating is a call with one result, which it adds to a further input if that is present.
func (o Ops) accumulating(name string, output g.Shape, inputs []*g.Node, numbers ...float64) *g.Node {
	return g.Absorbing(func(onto *g.Node) *g.Node {
		call := o.prepare(name, shapes(output), append(slices.Clone(inputs), onto), numbers...)
		if onto != nil && onto.IsUpdated() {
			call.InPlace = []int{len(inputs)}
		}
		return call.Results()[0]
	})
}

// withRule gives one value its gradient.
func withRule(value *g.Node, inputs []*g.Node, rule func(grad *g.Node) []*g.Node) *g.Node {
	return g.WithRule(nodes(value), inputs, func(grads []*g.Node, _ []bool) []*g.Node { return rule(grads[0]) })[0]
}

// Storage implements [nn.Ops]. Widening bfloat16 as it is read loses nothing, and halves the traffic.
func (o Ops) Storage(file g.DType) g.DType {
	if file == g.BF16 {
		return g.BF16
	}
	return o.Products
}

// Pad implements [nn.Ops]. Programs of kernels compile quickly, so sizes lie close together.
func (o Ops) Pad(n int) int {
	if n <= 8 && o.Set == "avx2" {
		return 8
	}
	step := max(nn.PageSize, 1<<bits.Len(uint(n-1))/32)
	return (n + step - 1) / step * step
}

// Peak does as much arithmetic as the processor can, for so many steps on each thread.
// The second column of its result counts each thread's floating-point operations.
func (o Ops) Peak(steps int) *g.Node {
	return o.call("peak", shapes(g.F32.Of(int(C.threads), 2)), nil, float64(steps))[0]
}
