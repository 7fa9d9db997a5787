package xla

import (
	"fmt"
	"slices"

	"github.com/gomlx/gopjrt/pjrt"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A Program is a compiled [graph.Program].
type Program struct {
	arguments []graph.Port
	results   []graph.Port
	donated   []bool // for each argument, whether a result takes over its memory
	replaces  []int  // for each result, the index of the argument whose memory it takes over, or noArgument

	device         *Device                // the device that compiled the program
	executable     *pjrt.LoadedExecutable // nil on an offline device
	temporaryBytes int                    // known only on an offline device
}

const noArgument = -1

// Compile compiles a program for the device.
func (d *Device) Compile(source graph.Program) (*Program, error) { return d.compile(source, 1) }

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

	var err error
	switch {
	case d.offline != nil:
		p.temporaryBytes, err = d.offline.compile(source.Text, replicas)
	case replicas > 1:
		p.executable, err = d.client.Compile().WithStableHLO([]byte(source.Text)).WithSPMD(replicas).Done()
	default:
		p.executable, err = d.client.Compile().WithStableHLO([]byte(source.Text)).Done()
	}
	if err != nil {
		return nil, fmt.Errorf("XLA: %w", firstLine(err))
	}
	return p, nil
}

// Run runs the program that key stands for, as [Program.Run] does. Only the first call with a key, on this device
// or a peer, calls build and compiles the result. So the key must hold everything that the program depends on.
func (d *Device) Run(key any, build func() graph.Program, scopes ...Scope) (Values, error) {
	p, err := d.cachedProgram(key, 1, build)
	if err != nil {
		return nil, err
	}
	return p.runOn(d, scopes)
}

func (d *Device) cachedProgram(key any, replicas int, build func() graph.Program) (*Program, error) {
	d.programsMu.Lock()
	defer d.programsMu.Unlock()
	if p, found := d.programs[key]; found {
		return p, nil
	}
	p, err := d.compile(build(), replicas)
	if err != nil {
		return nil, err
	}
	d.programs[key] = p
	return p, nil
}

// Run runs the program. It takes each argument from the first scope that has it, and copies arguments that are on
// another device. A result with the name of an argument replaces that argument in its scope.
// Run returns the remaining results.
func (p *Program) Run(scopes ...Scope) (Values, error) { return p.runOn(p.device, scopes) }

func (p *Program) runOn(d *Device, scopes []Scope) (Values, error) {
	slots := make([]slot, len(p.arguments))
	inputs := make([]*Buffer, len(p.arguments))
	for i, argument := range p.arguments {
		source, found := findSlot(scopes, argument.Name)
		if !found {
			return nil, fmt.Errorf("a program lacks its argument %s", argument.Name)
		}
		input := source.get()
		if !p.donated[i] {
			var isTemporary bool
			input, isTemporary = input.readableOn(d)
			if isTemporary {
				defer input.Free()
			}
		}
		if err := checkInput(input, source.name, d, argument.Shape); err != nil {
			return nil, err
		}
		slots[i] = source
		inputs[i] = input
	}

	outputs, err := p.execute([]*Device{d}, inputs)
	if err != nil {
		return nil, err
	}
	results := Values{}
	for i, result := range p.results {
		if p.replaces[i] == noArgument {
			results[result.Name] = outputs[i]
		} else {
			slots[p.replaces[i]].set(outputs[i])
		}
	}
	return results, nil
}

func checkInput(input *Buffer, name string, d *Device, want graph.Shape) error {
	switch {
	case input.err != nil:
		return input.err
	case input.device != d:
		return fmt.Errorf("%s is updated away from its own device", name)
	case !input.Equal(want):
		return fmt.Errorf("%s is a %s, and the program takes a %s", name, input.Shape, want)
	}
	return nil
}

// execute runs the program on devices together. Inputs holds all the arguments of the first device,
// then all those of the second, and so on. The outputs are in the same order.
func (p *Program) execute(devices []*Device, inputs []*Buffer) ([]*Buffer, error) {
	if p.executable == nil {
		var outputs []*Buffer
		for _, d := range devices {
			outputs = append(outputs, d.executeOffline(p, inputs)...)
		}
		return outputs, nil
	}

	inputHandles := make([]*pjrt.Buffer, len(inputs))
	for i, input := range inputs {
		inputHandles[i] = input.handle
	}
	call := p.executable.Execute(inputHandles...)
	if len(devices) == 1 && devices[0].number > 0 {
		call.OnDeviceByNum(devices[0].number)
	}
	if slices.Contains(p.donated, true) {
		call.SetDonate(p.donated)
	}
	outputHandles, err := call.Done()
	if err != nil {
		return nil, fmt.Errorf("XLA: %w", firstLine(err))
	}

	perDevice := len(p.results)
	outputs := make([]*Buffer, len(outputHandles))
	for i, handle := range outputHandles {
		outputs[i] = &Buffer{Shape: p.results[i%perDevice].Shape, device: devices[i/perDevice], handle: handle}
	}
	return outputs, nil
}
