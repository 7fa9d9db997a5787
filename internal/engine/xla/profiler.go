package xla

// This file finds out where a device's time goes: by program on any device, and by kernel on a GPU.

/*
#include <stdlib.h>
#include "profiler.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A ProgramTimer is told when each program started and ended.
type ProgramTimer func(program *Program, start, end time.Time)

// TimePrograms makes the device and its peers wait for each program, and report it to timer. Nil ends that.
// The host is then never ahead of the device, so the work as a whole is slower than usual.
func (d *Device) TimePrograms(timer ProgramTimer) error {
	d.timer = timer
	return d.Wait()
}

// executeTimed is execute, with the report to the timer if there is one.
func (p *Program) executeTimed(devices []*Device, inputs []*Buffer) ([]*Buffer, error) {
	d := devices[0]
	if d.timer == nil {
		return p.execute(devices, inputs)
	}
	start := time.Now()
	outputs, err := p.execute(devices, inputs)
	if err != nil {
		return nil, err
	}
	if err := d.Wait(); err != nil {
		return nil, err
	}
	d.timer(p, start, time.Now())
	return outputs, nil
}

// String describes a program by its first arguments and results.
func (p *Program) String() string { return firstNames(p.arguments) + " -> " + firstNames(p.results) }

func firstNames(ports []graph.Port) string {
	const shown = 2
	var names []string
	for _, port := range ports[:min(shown, len(ports))] {
		names = append(names, port.Name)
	}
	if len(ports) > shown {
		names = append(names, fmt.Sprintf("%d more", len(ports)-shown))
	}
	return strings.Join(names, ", ")
}

// ErrNoProfiler says that the plugin cannot trace kernels, as the CPU's cannot.
var ErrNoProfiler = errors.New("the plugin has no profiler")

// traceOptions is the encoded ProfileOptions {host_tracer_level: 2, device_tracer_level: 1, version: 1}.
var traceOptions = []byte{2 << 3, 2, 3 << 3, 1, 5 << 3, 1}

// StartTrace starts the plugin's profiler, which on a GPU records each kernel and copy through NVIDIA's CUPTI.
// Stop must be called once. It returns an XSpace, which is the protocol buffer that XProf and TensorBoard read.
func (d *Device) StartTrace() (stop func() ([]byte, error), err error) {
	profiler := C.pjrt_profiler(d.api)
	if profiler == nil {
		return nil, ErrNoProfiler
	}
	if err := d.Wait(); err != nil {
		return nil, err
	}
	var session unsafe.Pointer
	//nolint:gocritic // it reads cgo's pointer check
	if err := takeError(C.pjrt_start_trace(profiler, cBytes(traceOptions), &session)); err != nil {
		return nil, fmt.Errorf("starting the profiler: %w", err)
	}
	return func() ([]byte, error) {
		failed := d.Wait()
		var trace C.pjrt_bytes
		//nolint:gocritic // it reads cgo's pointer check
		if err := takeError(C.pjrt_stop_trace(profiler, session, &trace)); err != nil {
			return nil, fmt.Errorf("stopping the profiler: %w", err)
		}
		defer C.free(unsafe.Pointer(trace.data))
		return withoutPadding(goBytes(trace)), failed
	}, nil
}

// withoutPadding removes the byte of zero that XLA adds to a trace, and that no parser accepts.
// A trace may end in a zero of its own, so only its fields can tell where it ends.
func withoutPadding(trace []byte) []byte {
	end := 0
	for {
		_, _, size := protowire.ConsumeField(trace[end:])
		if size < 0 {
			return trace[:end]
		}
		end += size
	}
}
