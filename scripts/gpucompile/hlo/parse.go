// Package hlo reads XLA's text of an optimised program, and lists the kernels that one run of it launches.
package hlo

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Module is a program.
type Module struct {
	entry        *computation
	computations map[string]*computation
}

type computation struct {
	instructions []*instruction // in the order of running
	byName       map[string]*instruction
	root         *instruction
}

type instruction struct {
	name, opcode string
	parts        []int    // the bytes of the result, or of each element if it is a tuple
	operands     []string // a name, or for an element of a tuple a name, "#" and an index
	attributes   string
}

var (
	computationLine = regexp.MustCompile(`^(ENTRY )?%(\S+) \(.*\{$`)
	instructionLine = regexp.MustCompile(`^\s+(ROOT )?%(\S+) = (.*?) ([a-z][a-z-]*)\(([^)]*)\)(.*)$`)
	arrayType       = regexp.MustCompile(`([a-z]+)(\d*)\w*\[([\d,]*)\]`)
	operandName     = regexp.MustCompile(`%([^\s,]+)`)
)

// Parse reads a module.
func Parse(text string) (*Module, error) {
	m := &Module{computations: map[string]*computation{}}
	var current *computation
	for line := range strings.SplitSeq(text, "\n") {
		header := computationLine.FindStringSubmatch(line)
		switch {
		case header != nil:
			current = &computation{byName: map[string]*instruction{}}
			m.computations[header[2]] = current
			if header[1] != "" {
				m.entry = current
			}
		case line == "}":
			current = nil
		case current != nil:
			if err := current.add(line); err != nil {
				return nil, err
			}
		}
	}
	if m.entry == nil {
		return nil, fmt.Errorf("the program has no entry: %.100s", text)
	}
	return m, nil
}

func (c *computation) add(line string) error {
	match := instructionLine.FindStringSubmatch(line)
	if match == nil {
		return fmt.Errorf("this is not an instruction: %.200s", line)
	}
	in := &instruction{name: match[2], opcode: match[4], parts: sizesIn(match[3]), attributes: match[6]}
	for _, operand := range operandName.FindAllStringSubmatch(match[5], -1) {
		in.operands = append(in.operands, operand[1])
	}
	c.instructions = append(c.instructions, in)
	c.byName[in.name] = in
	if match[1] != "" {
		c.root = in
	}
	return nil
}

// sizesIn returns the bytes of each array in a type such as "(f32[8,2]{1,0}, pred[])".
func sizesIn(text string) []int {
	var sizes []int
	for _, array := range arrayType.FindAllStringSubmatch(text, -1) {
		bits, _ := strconv.Atoi(array[2])
		size := max(1, bits/8)
		for _, dim := range strings.FieldsFunc(array[3], func(r rune) bool { return r == ',' }) {
			n, _ := strconv.Atoi(dim) // the pattern allows only digits
			size *= n
		}
		sizes = append(sizes, size)
	}
	return sizes
}

func (in *instruction) bytes() int {
	total := 0
	for _, part := range in.parts {
		total += part
	}
	return total
}

// attribute returns the first submatch of a pattern in the instruction's attributes, or "".
func (in *instruction) attribute(pattern *regexp.Regexp) string {
	if match := pattern.FindStringSubmatch(in.attributes); match != nil {
		return match[1]
	}
	return ""
}

// bytesOf returns the size of an operand.
func (c *computation) bytesOf(operand string) int {
	name, element, isElement := strings.Cut(operand, "#")
	if !isElement {
		return c.byName[name].bytes()
	}
	index, _ := strconv.Atoi(element)
	return c.byName[name].parts[index]
}
