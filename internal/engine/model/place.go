package model

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// Tokens is the input of one pass through the model: tokens of many texts, side by side.
type Tokens struct {
	IDs      []int32
	Contexts []nn.Context
	position []int32
}

// Add appends a token that stands at this position of its text, and attends to context.
func (t *Tokens) Add(id int32, position int, context nn.Context) {
	t.IDs, t.position, t.Contexts = append(t.IDs, id), append(t.position, int32(position)), append(t.Contexts, context)
}

// Input is Tokens on the device.
type Input struct {
	xla.Values
	Size int // T, with padding
}

// Place pads tokens to size and copies them to the device. Pages and running are as in [nn.Ops.Locate].
func (m *Model) Place(t *Tokens, size, pages int, running bool) Input {
	in := Input{xla.Values{"tokens": m.Device.Ints(Padded(t.IDs, size, 0)), "angles": m.Device.Floats(m.anglesAt(t.position, size), size, m.HeadSize)}, size}
	contexts := make([]nn.Context, len(t.Contexts))
	for _, window := range m.Windows {
		pagesName, rangesName := viewNames(window)
		if in.Values[pagesName] != nil {
			continue
		}
		for i, context := range t.Contexts {
			contexts[i] = context.Last(window)
		}
		layout := m.Ops.Locate(contexts, size, pages, running)
		in.Values[pagesName] = m.Device.Ints(layout.Pages, layout.Blocks, len(layout.Pages)/layout.Blocks)
		in.Values[rangesName] = m.Device.Ints(layout.Ranges, size, 4)
	}
	return in
}

// anglesAt has a row for each position: the cosines of position times frequency, then the sines.
func (m *Model) anglesAt(positions []int32, size int) []float32 {
	n := m.HeadSize
	angles := make([]float32, size*n)
	for i, position := range positions {
		for at := len(m.angles) / n; at <= int(position); at++ {
			m.angles = append(m.angles, make([]float32, n)...)
			for j, frequency := range m.frequencies {
				sin, cos := math.Sincos(float64(float32(at) * frequency)) // the product is float32 in transformers too
				m.angles[at*n+j], m.angles[at*n+n/2+j] = float32(cos), float32(sin)
			}
		}
		copy(angles[i*n:(i+1)*n], m.angles[int(position)*n:])
	}
	return angles
}

// View is what the tokens attend to in layers with this window.
func (in Input) View(window int) nn.View {
	pages, ranges := viewNames(window)
	return nn.View{Pages: in.Param(pages), Ranges: in.Param(ranges)}
}

func viewNames(window int) (pages, ranges string) {
	return fmt.Sprint("pages ", window), fmt.Sprint("ranges ", window)
}

// Padded is a copy of values, filled up to size.
func Padded[T any](values []T, size int, fill T) []T {
	padded := make([]T, size)
	for i := copy(padded, values); i < size; i++ {
		padded[i] = fill
	}
	return padded
}

// Key is a map key that is equal for equal tokens.
func Key(tokens []int32) string {
	key, _ := binary.Append(nil, binary.LittleEndian, tokens) // cannot fail for integers
	return string(key)
}
