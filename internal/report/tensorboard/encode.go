package tensorboard

// An event file is a sequence of TFRecords, each of which holds one Event message in Protocol Buffers' wire format.

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math"
	"math/bits"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// These are the numbers of the fields of TensorFlow's messages Event, Summary and Summary.Value.
const (
	eventWallTime    = 1
	eventStep        = 2
	eventFileVersion = 3
	eventSummary     = 5

	summaryValue = 1

	valueTag         = 1
	valueSimpleValue = 2
)

// newEventFile returns a file that holds only the event which names its format.
func newEventFile(wallTime float64) []byte {
	event := appendBytesField(newEvent(wallTime, 0), eventFileVersion, []byte("brain.Event:2"))
	return appendRecord(nil, event)
}

// appendScalars appends an event with one step's metrics to file. Their tags are their names after tagPrefix.
func appendScalars(file []byte, wallTime float64, step int64, tagPrefix string, metrics map[string]float64) []byte {
	var summary []byte
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		value := appendBytesField(nil, valueTag, []byte(tagPrefix+name))
		value = protowire.AppendTag(value, valueSimpleValue, protowire.Fixed32Type)
		value = protowire.AppendFixed32(value, math.Float32bits(float32(metrics[name])))
		summary = appendBytesField(summary, summaryValue, value)
	}
	event := appendBytesField(newEvent(wallTime, step), eventSummary, summary)
	return appendRecord(file, event)
}

func newEvent(wallTime float64, step int64) []byte {
	event := protowire.AppendTag(nil, eventWallTime, protowire.Fixed64Type)
	event = protowire.AppendFixed64(event, math.Float64bits(wallTime))
	event = protowire.AppendTag(event, eventStep, protowire.VarintType)
	return protowire.AppendVarint(event, uint64(step))
}

func appendBytesField(message []byte, field protowire.Number, content []byte) []byte {
	message = protowire.AppendTag(message, field, protowire.BytesType)
	return protowire.AppendBytes(message, content)
}

// appendRecord appends a TFRecord: the message's length and then the message, each followed by its checksum.
func appendRecord(file, message []byte) []byte {
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(message)))
	for _, part := range [][]byte{length, message} {
		file = append(file, part...)
		file = binary.LittleEndian.AppendUint32(file, maskedCRC(part))
	}
	return file
}

// maskedCRC is TFRecord's checksum, which is a CRC-32C that is rotated and offset.
func maskedCRC(data []byte) uint32 {
	const (
		rotateRight = 15
		offset      = 0xa282ead8
	)
	sum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return bits.RotateLeft32(sum, -rotateRight) + offset
}
