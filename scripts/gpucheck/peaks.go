package main

// This file measures the two limits of the roofline, on the device itself.

import (
	"fmt"
	"math"
	"time"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// peaks are the most that a device does in a second.
type peaks struct {
	Bytes float64 `json:"bytes"` // read and written
	FLOPs float64 `json:"flops"`
}

func printPeaks(small bool) error {
	runtime, err := openRuntime("bf16")
	if err != nil {
		return err
	}
	_, err = measurePeaks(runtime, small)
	return err
}

// measurePeaks also prints them.
func measurePeaks(runtime model.Runtime, small bool) (peaks, error) {
	copied := g.F32.Of(1 << 28) // far more than a GPU's cache holds
	side := 8192
	if small {
		copied = g.F32.Of(1 << 24)
		side = 512
	}
	device := runtime.Device
	values, err := device.Zeros(map[string]g.Shape{"x": copied})
	if err != nil {
		return peaks{}, err
	}
	defer values.Free()
	// A GPU multiplies zeros faster than real numbers, as they take less power.
	matrix := safetensors.FromFloats(noise("matrix", side*side, 1)).AppendAs(nil, "BF16")
	values["a"] = device.Upload(g.BF16.Of(side, side), matrix)
	values["b"] = device.Upload(g.BF16.Of(side, side), matrix)

	copyTime, err := bestTime(device, g.Named{"x": g.Add(values.Param("x"), g.Float(1))}, values)
	if err != nil {
		return peaks{}, err
	}
	productTime, err := bestTime(device, g.Named{"y": g.Einsum("ti,oi->to", values.Param("a"), values.Param("b"))}, values)
	if err != nil {
		return peaks{}, err
	}
	found := peaks{Bytes: 2 * float64(copied.Bytes()) / copyTime, FLOPs: 2 * math.Pow(float64(side), 3) / productTime}
	fmt.Printf("     the device moves %.0f GB/s and multiplies at %.3g TFLOP/s in bf16\n",
		found.Bytes/1e9, found.FLOPs/1e12)
	return found, nil
}

// bestTime returns the seconds that a program takes, in the fastest of a few rounds.
func bestTime(device *xla.Device, outputs g.Named, values xla.Values) (float64, error) {
	const (
		rounds       = 4
		runsPerRound = 16
	)
	program, err := device.Compile(g.Build(outputs, nil))
	if err != nil {
		return 0, err
	}
	best := math.Inf(1)
	for range rounds {
		began := time.Now()
		for range runsPerRound {
			results, err := program.Run(values)
			if err != nil {
				return 0, err
			}
			results.Free()
		}
		if err := device.Wait(); err != nil {
			return 0, err
		}
		best = min(best, time.Since(began).Seconds()/runsPerRound)
	}
	return best, nil
}
