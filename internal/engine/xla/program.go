package xla

import (
	"cmp"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A Program is a compiled [graph.Program].
type Program struct {
	arguments []graph.Port
	results   []graph.Port
	donated   []bool // for each argument, whether a result takes over its memory
	replaces  []int  // for each result, the index of the argument whose memory it takes over, or noArgument

	key            any         // what Device.Run was given, or nil
	device         *Device     // the device that compiled the program
	executable     *executable // nil on an offline device
	temporaryBytes int         // known only on an offline device
}

const noArgument = -1

// Run runs the program that key stands for, as [Program.Run] does. Only the first call with a key, on this device
// or a peer, calls build and compiles the result. So the key must hold everything that the program depends on.
func (d *Device) Run(key any, build func() graph.Program, scopes ...Scope) (Values, error) {
	p, err := d.cachedProgram(key, d.Parts(), func() graph.Program { return d.forEachPart(build()) })
	if err != nil {
		return nil, err
	}
	return p.runOn(d, scopes)
}

// RunTogether runs one program on all the replicas of [Device.Replicas], so every rank must make the same call.
// Scopes[i] and result i belong to peer i. It applies [graph.Program.Replicated] itself, and is otherwise like Run.
func (d *Device) RunTogether(key any, build func() graph.Program, scopes [][]Scope) ([]Values, error) {
	if len(scopes) != len(d.peers) {
		return nil, fmt.Errorf("%d devices were given the arguments of %d", len(d.peers), len(scopes))
	}
	p, err := d.cachedProgram(key, d.replicas, func() graph.Program { return build().Replicated(d.replicas) })
	if err != nil {
		return nil, err
	}
	return p.runOnEach(d.peers, scopes)
}

// Run runs the program. It takes each argument from the first scope that has it, and copies arguments that are on
// another device. A result with the name of an argument replaces that argument in its scope.
// Run returns the remaining results.
//
// On a GPU, Run only starts the program, and reading a result waits for it. If the program fails, so does reading
// any buffer that depends on it. Its arguments may be freed at once: XLA keeps their memory while it needs it.
func (p *Program) Run(scopes ...Scope) (Values, error) { return p.runOn(p.device, scopes) }

func (p *Program) runOn(d *Device, scopes []Scope) (Values, error) {
	results, err := p.runOnEach([]*Device{d}, [][]Scope{scopes})
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func (p *Program) runOnEach(devices []*Device, scopes [][]Scope) ([]Values, error) {
	slots := make([]slot, 0, len(devices)*len(p.arguments))
	inputs := make([]*Buffer, 0, cap(slots))
	for number, d := range devices {
		for i, argument := range p.arguments {
			source, found := findSlot(scopes[number], argument.Name)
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
			slots = append(slots, source)
			inputs = append(inputs, input)
		}
	}

	outputs, err := p.executeTimed(devices, inputs)
	if err != nil {
		return nil, err
	}
	results := make([]Values, len(devices))
	for number := range devices {
		results[number] = p.distribute(outputs[number*len(p.results):], slots[number*len(p.arguments):])
	}
	return results, nil
}

// distribute puts one device's outputs in the slots of the arguments that they replace, and returns the rest.
func (p *Program) distribute(outputs []*Buffer, slots []slot) Values {
	results := Values{}
	for i, result := range p.results {
		if p.replaces[i] == noArgument {
			results[result.Name] = outputs[i]
		} else {
			slots[p.replaces[i]].set(outputs[i])
		}
	}
	return results
}

func checkInput(input *Buffer, name string, d *Device, want graph.Shape) error {
	switch {
	case input.err != nil:
		return input.err
	case input.freed:
		return fmt.Errorf("%s is used after it was freed", name)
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
	if devices[0].isJoined {
		return p.executeJoined(devices[0], inputs)
	}
	if p.executable == nil {
		return p.executeOffline(devices, inputs), nil
	}
	outputs, events, err := p.executable.launch(devices, inputs, p.results)
	if err != nil {
		return nil, p.device.failure(err)
	}
	for i, d := range devices {
		err = cmp.Or(err, d.enqueue(events[i]))
	}
	p.releaseDonated(inputs)
	if err != nil {
		for _, output := range outputs {
			output.Free()
		}
		return nil, p.device.failure(err)
	}
	return outputs, nil
}

// releaseDonated frees the handles of the inputs whose memory the results have taken over.
func (p *Program) releaseDonated(inputs []*Buffer) {
	for i, input := range inputs {
		if p.donated[i%len(p.arguments)] {
			input.release()
		}
	}
}
