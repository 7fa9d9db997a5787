package hlo

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Kernel is one launch on the GPU.
type Kernel struct {
	Name string
	// Bytes counts each operand as read once and the result as written once. Of an operand that is only sliced,
	// gathered from or updated in place, it counts the part that is touched.
	Bytes int
	// Symbol is the name of a Triton kernel that the program has brought, for which Bytes means little. Else it is "".
	Symbol string
}

// noKernel has the instructions that only name memory, or wait.
var noKernel = []string{
	"parameter", "constant", "bitcast", "tuple", "get-tuple-element", "async-done", "copy-done", "after-all",
}

var (
	called       = regexp.MustCompile(`(?:calls|to_apply)=%([^\s,]+)`)
	loopBody     = regexp.MustCompile(`body=%([^\s,]+)`)
	tripCount    = regexp.MustCompile(`"known_trip_count":\{"n":"(\d+)"`)
	tritonSymbol = regexp.MustCompile(`__gpu\$xla\.gpu\.triton".* name = "(\w+)"`)
)

// Kernels lists the launches of one run, in order.
// VariableTrips is the length of every loop whose length is an argument. If it is 0, such a loop is an error.
func (m *Module) Kernels(variableTrips int) ([]Kernel, error) {
	return m.kernelsOf(m.entry, variableTrips)
}

func (m *Module) kernelsOf(c *computation, variableTrips int) ([]Kernel, error) {
	var kernels []Kernel
	for _, in := range c.instructions {
		switch {
		case slices.Contains(noKernel, in.opcode):
		case in.opcode == "while":
			trips, err := strconv.Atoi(in.attribute(tripCount))
			if err != nil {
				trips = variableTrips
			}
			if trips == 0 {
				return nil, fmt.Errorf("the loop %s has no fixed length", in.name)
			}
			body, err := m.kernelsOf(m.computations[in.attribute(loopBody)], variableTrips)
			if err != nil {
				return nil, err
			}
			kernels = append(kernels, slices.Repeat(body, trips)...)
		case in.opcode == "async-start" || in.opcode == "call":
			inner, err := m.kernelsOf(m.computations[in.attribute(called)], variableTrips)
			if err != nil {
				return nil, err
			}
			kernels = append(kernels, inner...)
		case in.opcode == "fusion":
			kernels = append(kernels, Kernel{Name: in.name, Bytes: m.computations[in.attribute(called)].fusedBytes()})
		default:
			bytes := c.written(in)
			for position := range in.operands {
				bytes += c.read(in, position)
			}
			kernels = append(kernels, Kernel{Name: in.name, Bytes: bytes, Symbol: in.attribute(tritonSymbol)})
		}
	}
	return kernels, nil
}

// fusedBytes is what a kernel moves that computes all of c, and keeps the values between in registers.
func (c *computation) fusedBytes() int {
	bytes := c.written(c.root)
	for _, in := range c.instructions {
		if in.opcode == "parameter" {
			bytes += c.readOf(in)
		}
	}
	return bytes
}

// readOf returns how much of a value its users read.
func (c *computation) readOf(value *instruction) int {
	bytes := 0
	for _, user := range c.instructions {
		for position, operand := range user.operands {
			name, _, _ := strings.Cut(operand, "#")
			switch {
			case name != value.name:
			case user.opcode == "bitcast" && user != c.root:
				bytes += c.readOf(user)
			default:
				bytes += c.read(user, position)
			}
		}
	}
	return min(bytes, value.bytes())
}

// read returns how much of one of its operands an instruction reads.
func (c *computation) read(in *instruction, position int) int {
	if position == 0 {
		switch in.opcode {
		case "slice", "dynamic-slice", "gather":
			return in.bytes()
		case "dynamic-update-slice":
			return 0
		case "scatter":
			return c.written(in)
		}
	}
	return c.bytesOf(in.operands[position])
}

// written returns how much of its result an instruction writes.
func (c *computation) written(in *instruction) int {
	switch in.opcode {
	case "dynamic-update-slice":
		return c.bytesOf(in.operands[1])
	case "scatter":
		return c.bytesOf(in.operands[2])
	case "tuple", "bitcast":
		bytes := 0
		for _, operand := range in.operands {
			if source := c.byName[operand]; source != nil {
				bytes += c.written(source)
			} else {
				bytes += c.bytesOf(operand)
			}
		}
		return bytes
	default:
		return in.bytes()
	}
}
