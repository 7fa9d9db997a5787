// Package kernel implements [nn.Ops] for x86-64 processors with C functions, which XLA calls from inside its programs.
// [nn.Plain] is the reference against which they are tested.
//
// The C is written once, and compiled for AVX2 and AVX-512, each in float32 and bfloat16. Start reading it at table.h.
// No result depends on the other tokens in a batch, or on the number of threads.
package kernel

/*
#cgo CFLAGS: -O3 -g0 -Wall
#cgo LDFLAGS: -lm
#include <stdlib.h>
#include "kernel.h"
*/
import "C"

import (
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

// callTarget is the name under which XLA knows the one handler of all kernels.
const callTarget = "rlpipe_kernel"

// The names of the instruction sets.
const (
	avx2   = "avx2"
	avx512 = "avx512"
)

// Ops implements [nn.Ops] with the kernels for one instruction set.
type Ops struct {
	Set        string  // one of the results of InstructionSets
	MatmulType g.DType // the type to which matrix products round their operands
}

var _ nn.Ops = Ops{}

// InstructionSets returns the instruction sets with which this processor can compute products of a type,
// the fastest first.
func InstructionSets(matmulType g.DType) []string {
	x86 := cpu.X86
	if C.HAS_KERNELS == 0 || !x86.HasAVX2 || !x86.HasFMA {
		return nil
	}
	hasAVX512 := x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL && x86.HasBMI2
	if hasAVX512 && (matmulType == g.F32 || x86.HasAVX512BF16) {
		return []string{avx512, avx2}
	}
	return []string{avx2}
}

// startThreads uses GOMAXPROCS, because that follows the job's CPU set and its quota.
var startThreads = sync.OnceFunc(func() { C.start_threads(C.int(runtime.GOMAXPROCS(0))) })

// New registers the kernels with a CPU device, and returns those for one instruction set.
func New(device *xla.Device, set string, matmulType g.DType) (Ops, error) {
	if !slices.Contains(InstructionSets(matmulType), set) {
		return Ops{}, fmt.Errorf("the %s kernels cannot compute in %s on this processor", set, matmulType)
	}
	startThreads()
	return Ops{Set: set, MatmulType: matmulType}, device.Register(callTarget, C.handle_call)
}

// kernelID returns the number by which the handler knows a kernel.
func (o Ops) kernelID(name string) int {
	cTable := C.CString(o.Set + " " + string(o.MatmulType))
	defer C.free(unsafe.Pointer(cTable))
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))

	id := C.find_kernel(cTable, cName)
	if id < 0 {
		panic("no kernel " + name)
	}
	return int(id)
}

// Storage implements [nn.Ops]. Weights stay in bfloat16 even for float32 products,
// because that halves the memory traffic, and converting them to float32 as they are read loses nothing.
func (o Ops) Storage(file g.DType) g.DType {
	if file == g.BF16 {
		return g.BF16
	}
	return o.MatmulType
}

// Decoding implements [nn.Ops].
func (o Ops) Decoding() nn.Ops { return o }

// Pad implements [nn.Ops]. A program made of kernels compiles quickly, so the padded sizes can be close together.
// They are multiples of the page size, with at most 16 sizes between one power of two and the next.
func (o Ops) Pad(n int) int {
	const avx2Lanes = 8
	if o.Set == avx2 && n <= avx2Lanes {
		return avx2Lanes
	}
	nextPowerOfTwo := 1 << bits.Len(uint(n-1))
	return roundUp(n, max(nn.PageSize, nextPowerOfTwo/32))
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// Peak measures the processor's peak speed. Each thread runs a number of steps of multiplications in registers.
// The result is [threads, 2], and its second column counts each thread's floating-point operations.
func (o Ops) Peak(steps int) *g.Node {
	return o.call("peak", shapes(g.F32.Of(int(C.thread_count), 2)), nil, float64(steps))[0]
}
