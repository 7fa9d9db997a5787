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
	"maps"
	"os"
	"path/filepath"
	"sync"
	"unsafe"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// An offlineGPU simulates a GPU: it counts memory, but computes nothing.
type offlineGPU struct {
	mu        sync.Mutex // guards the fields below
	liveBytes int
	peakBytes int
}

// An Observer is told what offline devices do. Peers that are used concurrently call it concurrently.
type Observer interface {
	// Compiled gives XLA's text of a program after all optimisations, with its instructions in the order of running.
	// TemporaryBytes is what the program needs besides its arguments and results.
	Compiled(program *Program, optimizedHLO string, temporaryBytes int)
	// Ran reports a run, under the key that [Device.Run] was given. A run on several devices together is reported
	// once, with the arguments of the first.
	Ran(program *Program, key any, arguments map[string]*Buffer)
}

// Observe makes an offline device and its peers report to o from now on.
func (d *Device) Observe(o Observer) { d.observer = o }

// OpenOffline returns the first card of the first of some simulated hosts. Its peers are that host's cards.
// They compile programs but do not run them. An int32 buffer from the host keeps its contents, and every other buffer
// reads as zeros. [Device.OfflineUse] reports the memory that real GPUs would need.
//
// TargetConfig describes the GPU, as the text of XLA's GpuTargetConfigProto. Memory is each GPU's size in bytes.
func OpenOffline(targetConfig string, memory, hosts, cardsPerHost int) (*Device, error) {
	found, err := plugin.Find("cuda")
	if err != nil {
		return nil, err
	}
	setEnvironment(found)
	api, err := loadAPI(found.Path)
	if err != nil {
		return nil, err
	}

	// XLA counts partitions, hosts in a partition, and cards in a host. NVLink joins the cards of a partition.
	layout := fmt.Sprintf("%dx1x%d", hosts, cardsPerHost)
	topology, err := openTopology(api, targetConfig, layout)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", found.Path, err)
	}

	p := &platform{api: api, plugin: found, topology: topology, memory: memory, replicas: hosts * cardsPerHost}
	first := p.addDevices(cardsPerHost)
	for _, d := range p.peers {
		d.offline = &offlineGPU{}
	}
	return first, nil
}

func openTopology(api pluginAPI, targetConfig, layout string) (topology unsafe.Pointer, err error) {
	cTargetConfig := C.CString(targetConfig)
	defer C.free(unsafe.Pointer(cTargetConfig))
	cLayout := C.CString(layout)
	defer C.free(unsafe.Pointer(cLayout))
	//nolint:gocritic // it reads cgo's pointer check
	err = takeError(C.pjrt_open_topology(api, cTargetConfig, cLayout, &topology))
	return topology, err
}

// A compilerReport is all that is kept of a program that was compiled offline.
type compilerReport struct {
	OptimizedHLO   string
	TemporaryBytes int
}

func (p *platform) compileOffline(program *Program, stablehlo string, options compileOptions) error {
	report, err := p.runOfflineCompiler(stablehlo, options)
	if err != nil {
		return err
	}
	program.temporaryBytes = report.TemporaryBytes
	if p.observer != nil {
		p.observer.Compiled(program, report.OptimizedHLO, report.TemporaryBytes)
	}
	return nil
}

// runOfflineCompiler has XLA write its work to a folder, since PJRT gives the optimised program only as a proto.
func (p *platform) runOfflineCompiler(stablehlo string, options compileOptions) (compilerReport, error) {
	dump, err := os.MkdirTemp("", "rlpipe-hlo-")
	if err != nil {
		return compilerReport{}, err
	}
	defer os.RemoveAll(dump)
	options.flags = maps.Clone(options.flags)
	options.flags["xla_dump_to"] = dump
	options.flags["xla_dump_hlo_as_text"] = true
	encoded, err := options.encode()
	if err != nil {
		return compilerReport{}, err
	}

	var temporaryBytes C.int64_t
	err = takeError(C.pjrt_compile_offline(p.api, p.topology, cBytes([]byte(stablehlo)), cBytes(encoded), &temporaryBytes))
	if err != nil {
		return compilerReport{}, err
	}
	files, _ := filepath.Glob(filepath.Join(dump, "*after_optimizations.txt"))
	if len(files) == 0 {
		return compilerReport{}, errors.New("the compiler did not write the optimised program")
	}
	text, err := os.ReadFile(files[0]) // modules are numbered, and any later one is a helper of the compiler's
	return compilerReport{OptimizedHLO: string(text), TemporaryBytes: int(temporaryBytes)}, err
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
	return &Buffer{Shape: shape, device: d}
}

// executeOffline counts the memory of one run of p, and returns buffers for its results.
func (p *Program) executeOffline(devices []*Device, inputs []*Buffer) []*Buffer {
	if observer := p.device.observer; observer != nil {
		arguments := map[string]*Buffer{}
		for i, argument := range p.arguments {
			arguments[argument.Name] = inputs[i]
		}
		observer.Ran(p, p.key, arguments)
	}

	var outputs []*Buffer
	for number, d := range devices {
		d.offline.allocate(p.temporaryBytes)
		for i, result := range p.results {
			if p.replaces[i] != noArgument {
				inputs[number*len(p.arguments)+p.replaces[i]].release()
			}
			outputs = append(outputs, d.newOfflineBuffer(result.Shape))
		}
		d.offline.allocate(-p.temporaryBytes)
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
