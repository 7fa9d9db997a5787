package xla

// This file lets a machine without a GPU check that programs compile for one, and count the memory that they need.

/*
#include <stdlib.h>
#include "pjrt.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// An offlineGPU simulates a GPU: it compiles programs and counts memory, but computes nothing.
type offlineGPU struct {
	compiler C.pjrt_compiler

	mu        sync.Mutex // guards the fields below
	liveBytes int
	peakBytes int
}

// OpenOffline returns the first of count simulated GPUs. They compile programs but do not run them,
// and every buffer reads as zeros. [Device.OfflineUse] reports the memory that real GPUs would need.
//
// TargetConfig describes the GPU, as the text of XLA's GpuTargetConfigProto. Memory is each GPU's size in bytes.
func OpenOffline(targetConfig string, memory, count int) (*Device, error) {
	found, err := plugin.Find("cuda")
	if err != nil {
		return nil, err
	}
	setEnvironment(found)

	cPlugin := C.CString(found.Path)
	defer C.free(unsafe.Pointer(cPlugin))
	cTargetConfig := C.CString(targetConfig)
	defer C.free(unsafe.Pointer(cTargetConfig))
	cTopology := C.CString(fmt.Sprintf("1x1x%d", count)) // one host with count GPUs
	defer C.free(unsafe.Pointer(cTopology))
	var compiler C.pjrt_compiler
	//nolint:gocritic // it reads the pointer check that cgo generates
	if err := takeError(C.pjrt_open_compiler(cPlugin, cTargetConfig, cTopology, &compiler)); err != nil {
		return nil, fmt.Errorf("%s: %w", found.Path, err)
	}

	p := &platform{plugin: found, memory: memory}
	first := p.addDevices(count)
	for _, d := range p.peers {
		d.offline = &offlineGPU{compiler: compiler}
	}
	return first, nil
}

// takeError turns a message from C into an error, and frees it. A null message is no error.
func takeError(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(message))
	return firstLine(errors.New(C.GoString(message)))
}

// compile returns the bytes that a program needs besides its arguments and results.
func (o *offlineGPU) compile(stablehlo string, replicas int) (temporaryBytes int, err error) {
	cText := C.CString(stablehlo)
	defer C.free(unsafe.Pointer(cText))
	var bytes C.int64_t
	err = takeError(C.pjrt_compile(o.compiler, cText, C.char(replicas), &bytes))
	return int(bytes), err
}

// allocate counts bytes as being in use, or as freed if they are negative.
func (o *offlineGPU) allocate(bytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.liveBytes += bytes
	o.peakBytes = max(o.peakBytes, o.liveBytes)
}

func (d *Device) newOfflineBuffer(shape graph.Shape) *Buffer {
	d.offline.allocate(shape.Bytes())
	return &Buffer{Shape: shape, device: d, counted: true}
}

// executeOffline counts the memory of one run of p, and returns buffers for its results.
func (d *Device) executeOffline(p *Program, inputs []*Buffer) []*Buffer {
	d.offline.allocate(p.temporaryBytes)
	defer d.offline.allocate(-p.temporaryBytes)
	outputs := make([]*Buffer, len(p.results))
	for i, result := range p.results {
		if p.replaces[i] == noArgument {
			outputs[i] = d.newOfflineBuffer(result.Shape)
		} else {
			outputs[i] = inputs[p.replaces[i]]
		}
	}
	return outputs
}

// OfflineUse reports on the devices from [OpenOffline]. Peak is the most bytes that any one of them has had in use
// since the last call. Live is what all of them have in use now. Programs is how many have been compiled.
func (d *Device) OfflineUse() (peak, live, programs int) {
	for _, peer := range d.peers {
		gpu := peer.offline
		peak = max(peak, gpu.peakBytes)
		live += gpu.liveBytes
		gpu.peakBytes = gpu.liveBytes
	}
	return peak, live, len(d.programs)
}
