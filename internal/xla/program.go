package xla

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gomlx/gopjrt/pjrt"

	"github.com/rlpipe/rlpipe/internal/graph"
)

// Values is a set of buffers by name.
type Values map[string]*Buffer

// Free frees and removes every buffer.
func (v Values) Free() {
	for _, buffer := range v {
		buffer.Free()
	}
	clear(v)
}

// Param is a parameter with the name and the shape of one of the values.
func (v Values) Param(name string) *graph.Node { return graph.Param(name, v[name].Shape) }

// Shapes names every value with its shape. It is a key for the programs that take them.
func (v Values) Shapes() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(v)) {
		text.WriteString(name + v[name].String())
	}
	return text.String()
}

// Scope is where a program looks for its arguments: Values, or a part of them.
type Scope interface {
	locate(name string) (Values, string)
}

func (v Values) locate(name string) (Values, string) { return v, name }

// Under offers the values whose names start with prefix, by the rest of their names.
// So one program serves every layer.
func (v Values) Under(prefix string) Scope { return prefixed{v, prefix} }

type prefixed struct {
	values Values
	prefix string
}

func (p prefixed) locate(name string) (Values, string) { return p.values, p.prefix + name }

// Program is a compiled graph.
type Program struct {
	arguments, results []graph.Port
	executable         *pjrt.LoadedExecutable
	donated            []bool // for each argument
	replaces           []int  // for each result, the argument whose place it takes, or -1

	offline   *Offline // in place of executable
	temporary int      // bytes
}

// Compile compiles a program for the device.
func (d *Device) Compile(source graph.Program) (*Program, error) {
	p := &Program{arguments: source.Arguments, results: source.Results, donated: make([]bool, len(source.Arguments)), offline: d.offline}
	var err error
	if d.offline != nil {
		p.temporary, err = d.offline.compile(source.Text)
	} else {
		p.executable, err = d.client.Compile().WithStableHLO([]byte(source.Text)).Done()
	}
	if err != nil {
		return nil, fmt.Errorf("XLA: %w", oneLine(err))
	}
	for _, result := range p.results {
		at := slices.IndexFunc(p.arguments, func(a graph.Port) bool { return a.Name == result.Name })
		if p.replaces = append(p.replaces, at); at >= 0 {
			p.donated[at] = true
		}
	}
	return p, nil
}

// Run runs the program that key stands for. The first call with a key builds and compiles it, so
// the key must hold everything that the program depends on.
func (d *Device) Run(key any, build func() graph.Program, scopes ...Scope) (Values, error) {
	p := d.programs[key]
	if p == nil {
		var err error
		if p, err = d.Compile(build()); err != nil {
			return nil, err
		}
		d.programs[key] = p
	}
	return p.Run(scopes...)
}

// Run takes each argument from the first scope that has it. A result with an argument's name is
// updated in place, and stays in that argument's scope. The other results are returned.
func (p *Program) Run(scopes ...Scope) (Values, error) {
	type place struct {
		values Values
		name   string
	}
	places := make([]place, len(p.arguments))
	inputs := make([]*Buffer, len(p.arguments))
	for i, argument := range p.arguments {
		var found *Buffer
		for _, scope := range scopes {
			values, name := scope.locate(argument.Name)
			if found = values[name]; found != nil {
				places[i] = place{values, name}
				break
			}
		}
		switch {
		case found == nil:
			return nil, fmt.Errorf("a program lacks its argument %s", argument.Name)
		case found.err != nil:
			return nil, found.err
		case !found.Equal(argument.Shape):
			return nil, fmt.Errorf("%s is a %s, and the program takes a %s", places[i].name, found.Shape, argument.Shape)
		}
		inputs[i] = found
	}
	outputs, err := p.execute(inputs)
	if err != nil {
		return nil, fmt.Errorf("XLA: %w", oneLine(err))
	}
	results := Values{}
	for i, result := range p.results {
		to := place{results, result.Name}
		if at := p.replaces[i]; at >= 0 {
			to = places[at]
		}
		to.values[to.name] = outputs[i]
	}
	return results, nil
}

func (p *Program) execute(inputs []*Buffer) ([]*Buffer, error) {
	if p.offline != nil {
		return p.offline.execute(p, inputs), nil
	}
	handles := make([]*pjrt.Buffer, len(inputs))
	for i, in := range inputs {
		handles[i] = in.device
	}
	call := p.executable.Execute(handles...)
	if slices.Contains(p.donated, true) {
		call.SetDonate(p.donated)
	}
	handles, err := call.Done()
	outputs := make([]*Buffer, len(handles))
	for i, handle := range handles {
		outputs[i] = &Buffer{Shape: p.results[i].Shape, device: handle}
	}
	return outputs, err
}
