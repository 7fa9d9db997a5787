package main

// This file reads the events of a GPU's streams from a trace, which is an XSpace of XLA's xplane.proto.

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of the fields, with each message's name first.
const (
	spacePlanes   = 1
	spaceErrors   = 2
	spaceWarnings = 3

	planeLines         = 3
	planeEventMetadata = 4 // a map

	mapKey   = 1
	mapValue = 2

	lineNanoseconds = 3
	lineEvents      = 4

	eventMetadataID          = 1
	eventOffsetPicoseconds   = 2
	eventDurationPicoseconds = 3
)

// serialNumber ends the name of a kernel that XLA made. Without it, the same kernels of all layers add up.
var serialNumber = regexp.MustCompile(`([_.]+\d+)+$`)

// readTrace returns the kernels and copies of all streams, and the profiler's own errors and warnings.
func readTrace(trace []byte) (events []event, remarks []string, err error) {
	var d decoder
	space := d.decode(trace)
	for _, remark := range append(space.texts[spaceErrors], space.texts[spaceWarnings]...) {
		remarks = append(remarks, string(remark))
	}
	for _, plane := range d.children(space, spacePlanes) {
		if !strings.HasPrefix(plane.name(), "/device:GPU:") {
			continue
		}
		names := map[uint64]string{}
		for _, entry := range d.children(plane, planeEventMetadata) {
			for _, metadata := range d.children(entry, mapValue) {
				names[entry.numbers[mapKey]] = serialNumber.ReplaceAllString(metadata.name(), "")
			}
		}
		for _, line := range d.children(plane, planeLines) {
			if !strings.HasPrefix(line.name(), "Stream #") { // other lines repeat the streams' events
				continue
			}
			for _, e := range d.children(line, lineEvents) {
				start := time.Duration(line.numbers[lineNanoseconds] + e.numbers[eventOffsetPicoseconds]/1000)
				length := time.Duration(e.numbers[eventDurationPicoseconds] / 1000)
				events = append(events, event{name: names[e.numbers[eventMetadataID]], start: start, end: start + length})
			}
		}
	}
	return events, remarks, d.err
}

// A message has the fields of a protocol buffer, by number.
type message struct {
	numbers map[protowire.Number]uint64
	texts   map[protowire.Number][][]byte // strings and messages
}

// name returns the name of a plane, a line or an event's metadata, which all have it in the same field.
func (m message) name() string {
	const nameField = 2
	return string(bytes.Join(m.texts[nameField], nil))
}

// A decoder keeps its first error.
type decoder struct{ err error }

func (d *decoder) children(parent message, field protowire.Number) []message {
	var children []message
	for _, data := range parent.texts[field] {
		children = append(children, d.decode(data))
	}
	return children
}

func (d *decoder) decode(data []byte) message {
	m := message{numbers: map[protowire.Number]uint64{}, texts: map[protowire.Number][][]byte{}}
	for len(data) > 0 && d.err == nil {
		field, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			d.err = fmt.Errorf("the trace is damaged: %w", protowire.ParseError(size))
			break
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		switch kind {
		case protowire.VarintType:
			m.numbers[field], _ = protowire.ConsumeVarint(data[tagSize:])
		case protowire.BytesType:
			text, _ := protowire.ConsumeBytes(data[tagSize:])
			m.texts[field] = append(m.texts[field], text)
		}
		data = data[size:]
	}
	return m
}
