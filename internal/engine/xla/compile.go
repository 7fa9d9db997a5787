package xla

// This file turns the text of a program into a [Program].

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Compile compiles a program for the device.
func (d *Device) Compile(source graph.Program) (*Program, error) {
	d.programsMu.Lock()
	defer d.programsMu.Unlock()
	return d.compile(d.forEachPart(source), d.Parts())
}

// A programKey tells a program that runs on one device from one with the same key that runs on all together.
type programKey struct {
	key      any
	replicas int
}

// cachedProgram calls build and compiles the result, unless it has done so for key on this device or a peer.
func (d *Device) cachedProgram(key any, replicas int, build func() graph.Program) (*Program, error) {
	d.programsMu.Lock()
	defer d.programsMu.Unlock()
	if p, found := d.programs[programKey{key, replicas}]; found {
		return p, nil
	}
	p, err := d.compile(build(), replicas)
	if err != nil {
		return nil, err
	}
	p.key = key
	d.programs[programKey{key, replicas}] = p
	return p, nil
}

func (d *Device) compile(source graph.Program, replicas int) (*Program, error) {
	p := &Program{
		arguments: source.Arguments,
		results:   source.Results,
		donated:   make([]bool, len(source.Arguments)),
		device:    d,
	}
	for _, result := range p.results {
		argument := slices.IndexFunc(p.arguments, func(port graph.Port) bool { return port.Name == result.Name })
		p.replaces = append(p.replaces, argument)
		if argument != noArgument {
			p.donated[argument] = true
		}
	}

	options := d.optionsFor(source.Options, replicas)
	var err error
	if d.topology != nil {
		err = d.compileOffline(p, source.Text, options)
	} else {
		p.executable, err = d.executableFor(source.Text, options)
	}
	if err != nil {
		return nil, d.failure(err)
	}
	return p, nil
}
