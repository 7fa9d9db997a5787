package xla

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gomlx/gopjrt/pjrt"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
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

	home      *Device
	temporary int // bytes, if it is offline and has no executable
}

// Compile compiles a program for the device.
func (d *Device) Compile(source graph.Program) (*Program, error) { return d.compile(source, 1) }

func (d *Device) compile(source graph.Program, replicas int) (*Program, error) {
	p := &Program{arguments: source.Arguments, results: source.Results, donated: make([]bool, len(source.Arguments)), home: d}
	var err error
	switch {
	case d.offline != nil:
		p.temporary, err = d.offline.compile(source.Text, replicas)
	case replicas > 1:
		p.executable, err = d.client.Compile().WithStableHLO([]byte(source.Text)).WithSPMD(replicas).Done()
	default:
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
	p, err := d.program(key, 1, build)
	if err != nil {
		return nil, err
	}
	return p.runOn(d, scopes)
}

func (d *Device) program(key any, replicas int, build func() graph.Program) (p *Program, err error) {
	d.compiling.Lock()
	defer d.compiling.Unlock()
	if p = d.programs[key]; p == nil {
		p, err = d.compile(build(), replicas)
		d.programs[key] = p
	}
	return p, err
}

// Run takes each argument from the first scope that has it, and fetches those that lie on another device.
// A result with an argument's name is updated in place, and stays in that argument's scope. The other results are returned.
func (p *Program) Run(scopes ...Scope) (Values, error) { return p.runOn(p.home, scopes) }

func (p *Program) runOn(d *Device, scopes []Scope) (Values, error) {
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
		if found != nil && found.on != d && !p.donated[i] {
			if copied := found.copyOn(d); copied != nil {
				found = copied
			} else {
				found = found.copyTo(d)
				defer found.Free()
			}
		}
		switch {
		case found == nil:
			return nil, fmt.Errorf("a program lacks its argument %s", argument.Name)
		case found.err != nil:
			return nil, found.err
		case found.on != d:
			return nil, fmt.Errorf("%s is updated away from its own device", places[i].name)
		case !found.Equal(argument.Shape):
			return nil, fmt.Errorf("%s is a %s, and the program takes a %s", places[i].name, found.Shape, argument.Shape)
		}
		inputs[i] = found
	}
	outputs, err := p.execute([]*Device{d}, inputs)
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

// execute takes the inputs of one device after another, and gives the outputs so.
func (p *Program) execute(devices []*Device, inputs []*Buffer) ([]*Buffer, error) {
	if p.executable == nil {
		var outputs []*Buffer
		for _, d := range devices {
			outputs = append(outputs, d.executeOffline(p, inputs)...)
		}
		return outputs, nil
	}
	handles := make([]*pjrt.Buffer, len(inputs))
	for i, in := range inputs {
		handles[i] = in.device
	}
	call := p.executable.Execute(handles...)
	if len(devices) == 1 && devices[0].number > 0 {
		call.OnDeviceByNum(devices[0].number)
	}
	if slices.Contains(p.donated, true) {
		call.SetDonate(p.donated)
	}
	handles, err := call.Done()
	outputs := make([]*Buffer, len(handles))
	for i, handle := range handles {
		outputs[i] = &Buffer{Shape: p.results[i%len(p.results)].Shape, device: handle, on: devices[i/len(p.results)]}
	}
	return outputs, err
}
