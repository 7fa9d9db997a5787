package stats

import (
	"encoding/binary"
	"math"
)

// A record is what an evaluation stores of one row. Its encoding never leaves the process, so it can change freely.
type record struct {
	sample
	key       promptKey
	rowNumber int // the row's number in the input, from 1
	// origin is left empty if the previous row has the same key, because only a prompt's first origin is used.
	origin origin
}

// appendTo encodes the record. [decoder.readRecord] must read the fields in the same order.
func (r *record) appendTo(data []byte) []byte {
	e := encoder{data: data}
	e.writeFloat(r.reward)
	e.writeFloat(r.correct)
	e.writeFloat(r.length)
	e.writeFloat(r.truncated)
	e.writeInt(int(indicator(r.checkFailed)))
	e.writeString(r.group)
	e.writeString(r.extracted)
	e.writeString(r.completionHash)
	e.writeNumbers(r.means)
	e.writeNumbers(r.values)
	e.writeInt(r.key.subset)
	e.writeString(r.key.id)
	e.writeInt(r.rowNumber)
	e.writeString(r.origin.where)
	e.writeString(r.origin.verifier)
	e.writeInt(len(r.origin.labels))
	for _, label := range r.origin.labels {
		e.writeString(label.name)
		e.writeString(label.text)
	}
	return e.data
}

// readRecord overwrites r. It reuses the memory of r.means and r.values, but not that of r.origin, which prompts keep.
func (d *decoder) readRecord(r *record) {
	r.reward = d.readFloat()
	r.correct = d.readFloat()
	r.length = d.readFloat()
	r.truncated = d.readFloat()
	r.checkFailed = d.readInt() == 1
	r.group = d.readString()
	r.extracted = d.readString()
	r.completionHash = d.readString()
	r.means = d.readNumbers(r.means[:0])
	r.values = d.readNumbers(r.values[:0])
	r.key.subset = d.readInt()
	r.key.id = d.readString()
	r.rowNumber = d.readInt()
	r.origin.where = d.readString()
	r.origin.verifier = d.readString()
	r.origin.labels = nil
	for range d.readInt() {
		name := d.readString()
		r.origin.labels = append(r.origin.labels, namedText{name: name, text: d.readString()})
	}
}

func decodeRecords(data []byte, visit func(*record)) {
	d := decoder{rest: data}
	var r record
	for len(d.rest) > 0 {
		d.readRecord(&r)
		visit(&r)
	}
}

type encoder struct{ data []byte }

func (e *encoder) writeInt(n int) { e.data = binary.AppendUvarint(e.data, uint64(n)) }

func (e *encoder) writeFloat(x float64) {
	e.data = binary.LittleEndian.AppendUint64(e.data, math.Float64bits(x))
}

func (e *encoder) writeString(text string) {
	e.writeInt(len(text))
	e.data = append(e.data, text...)
}

func (e *encoder) writeNumbers(numbers []namedNumber) {
	e.writeInt(len(numbers))
	for _, number := range numbers {
		e.writeString(number.name)
		e.writeFloat(number.value)
	}
}

type decoder struct{ rest []byte }

func (d *decoder) take(size int) []byte {
	taken := d.rest[:size]
	d.rest = d.rest[size:]
	return taken
}

func (d *decoder) readInt() int {
	n, size := binary.Uvarint(d.rest)
	d.take(size)
	return int(n)
}

func (d *decoder) readFloat() float64 {
	const size = 8
	return math.Float64frombits(binary.LittleEndian.Uint64(d.take(size)))
}

func (d *decoder) readString() string { return string(d.take(d.readInt())) }

func (d *decoder) readNumbers(into []namedNumber) []namedNumber {
	for range d.readInt() {
		name := d.readString()
		into = append(into, namedNumber{name: name, value: d.readFloat()})
	}
	return into
}
