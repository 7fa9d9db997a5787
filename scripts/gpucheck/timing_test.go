package main

import (
	"io"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func TestALapWithACompilationDoesNotCount(t *testing.T) {
	got := paceOf([]lap{
		{completed: 16, time: time.UnixMilli(0), programs: 3, bytes: 1},
		{completed: 32, time: time.UnixMilli(125), programs: 3, bytes: 10},
		{completed: 48, time: time.UnixMilli(9000), programs: 4, bytes: 100},
		{completed: 64, time: time.UnixMilli(9250), programs: 4, bytes: 1000},
	})
	want := pace{tokens: 32, seconds: 0.375, bytes: 16 * 1010}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheDeviceIsIdleOnlyWhenNoStreamIsBusy(t *testing.T) {
	got := newTimeline([]event{
		{name: "matmul", start: 50, end: 60},
		{name: "matmul", start: 10, end: 40},
		{name: "copy", start: 20, end: 25},
		{name: "norm", start: 30, end: 35},
	})
	wantGaps := map[string]tally{"after matmul | before matmul": {count: 1, total: 10}}
	if got.length != 50 || got.idle != 10 || got.events["matmul"] != (tally{count: 2, total: 40}) ||
		!maps.Equal(got.gaps, wantGaps) {
		t.Errorf("got %+v", got)
	}
	mt.WantError(t, printTimeline(io.Discard, nil), "nothing was recorded")
}

func number(field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
}

func nested(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

// The fields' numbers are written out here, as xplane.proto has them.
func TestOnlyTheStreamsOfAGPUAreReadFromATrace(t *testing.T) {
	run := nested(4, number(1, 7), number(2, 5000), number(3, 2000))
	line := func(name string) []byte { return nested(3, nested(2, []byte(name)), number(3, 100), run) }
	metadata := nested(4, number(1, 7), nested(2, number(1, 7), nested(2, []byte("loop_add_fusion_12"))))
	plane := func(name string) []byte {
		return nested(1, nested(2, []byte(name)), line("Stream #13(Compute)"), line("XLA Ops"), metadata)
	}
	trace := slices.Concat(plane("/host:CPU"), plane("/device:GPU:0"), nested(3, []byte("events were dropped")))

	events, remarks, err := readTrace(trace)
	mt.Check(t, err)
	if !slices.Equal(events, []event{{name: "loop_add_fusion", start: 105, end: 107}}) ||
		!slices.Equal(remarks, []string{"events were dropped"}) {
		t.Errorf("got %v and %q", events, remarks)
	}
	_, _, err = readTrace(trace[:len(trace)/3])
	mt.WantError(t, err, "the trace is damaged")
}
