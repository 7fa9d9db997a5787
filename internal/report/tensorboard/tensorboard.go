// Package tensorboard writes a run's metrics as TensorBoard's event files.
package tensorboard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	wire "google.golang.org/protobuf/encoding/protowire"

	"github.com/rlpipe/rlpipe/internal/run"
)

// Write brings the event files in folder up to date. A step has the number of the policy that it made.
func Write(dir run.Dir, folder string) error {
	steps, err := dir.Metrics()
	if err != nil {
		return err
	}
	benchmarks, err := dir.Series()
	if err != nil {
		return err
	}
	// A step ended when its rollouts were written.
	timeOf := func(version int64) float64 {
		if info, err := os.Stat(dir.Rollouts(max(0, version-1))); err == nil {
			return float64(info.ModTime().UnixMilli()) / 1000
		}
		return 0
	}
	header := record(nil, field(event(timeOf(0), 0), 3, []byte("brain.Event:2")))
	training := slices.Clone(header)
	for _, values := range steps {
		version := int64(values["step"]) + 1
		delete(values, "step")
		training = record(training, field(event(timeOf(version), version), 5, summary("train/", values)))
	}
	if err := extend(folder, training); err != nil {
		return err
	}
	// TensorBoard follows only the last file of a folder, so each one that grows has its own.
	for _, series := range benchmarks {
		name := "eval"
		if series.Number > 1 {
			name = fmt.Sprint("eval-", series.Number)
		}
		events := slices.Clone(header)
		for _, results := range series.Results {
			values := map[string]float64{}
			for _, r := range results {
				values[r.Metric] = *r.Value
			}
			version := results[0].Policy
			events = record(events, field(event(timeOf(version), version), 5, summary(name+"/", values)))
		}
		if err := extend(filepath.Join(folder, name), events); err != nil {
			return err
		}
	}
	return nil
}

// extend appends if it can, as TensorBoard goes on reading from where it was.
func extend(folder string, events []byte) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	path := filepath.Join(folder, "events.out.tfevents.0.rlpipe")
	old, _ := os.ReadFile(path)
	added, isLonger := bytes.CutPrefix(events, old)
	if !isLonger || old == nil {
		return os.WriteFile(path, events, 0o666)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(added)
	return errors.Join(err, f.Close())
}

// event starts an Event message with its wall_time and step.
func event(seconds float64, step int64) []byte {
	message := wire.AppendFixed64(wire.AppendTag(nil, 1, wire.Fixed64Type), math.Float64bits(seconds))
	return wire.AppendVarint(wire.AppendTag(message, 2, wire.VarintType), uint64(step))
}

func field(message []byte, number wire.Number, content []byte) []byte {
	return wire.AppendBytes(wire.AppendTag(message, number, wire.BytesType), content)
}

// summary is a Summary message, whose values each have a tag and a simple_value.
func summary(prefix string, values map[string]float64) (message []byte) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := wire.AppendTag(field(nil, 1, []byte(prefix+name)), 2, wire.Fixed32Type)
		message = field(message, 1, wire.AppendFixed32(value, math.Float32bits(float32(values[name]))))
	}
	return message
}

// record appends a message in TFRecord's frame: its length, then itself, each with a masked CRC-32C.
func record(file, message []byte) []byte {
	for _, part := range [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(message))), message} {
		sum := crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli))
		file = binary.LittleEndian.AppendUint32(append(file, part...), (sum>>15|sum<<17)+0xa282ead8)
	}
	return file
}
