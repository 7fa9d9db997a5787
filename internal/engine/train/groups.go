package train

// This file runs a WeightProgram on many weights, in few calls and wherever their shards lie.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// RunOnEach runs a program on each named weight, and returns the sum of the Reports.
// The host waits for the device only at the end, and only if there are Reports.
func (t *Trainer) RunOnEach(weights []string, program WeightProgram) (float64, error) {
	var reports []*xla.Buffer
	defer func() {
		for _, report := range reports {
			report.Free()
		}
	}()
	hasReports := false
	for _, group := range t.groups(weights, program) {
		ofDevices, err := t.runOnGroup(group, program)
		if err != nil {
			return 0, err
		}
		for device, report := range ofDevices {
			hasReports = true
			// Where every replica has worked on whole weights, they all report the same.
			if t.worksOnShards(group, program) || t.mesh.FirstLocal()+device == 0 {
				reports = append(reports, report)
			} else {
				report.Free()
			}
		}
	}
	if !hasReports {
		return 0, nil
	}
	return t.sumOverRanks(reports)
}

// sumOverRanks returns the same number on every rank, so that they all clip alike or all refuse a step.
func (t *Trainer) sumOverRanks(reports []*xla.Buffer) (float64, error) {
	sum := 0.0
	for _, report := range reports {
		terms, err := report.Floats()
		if err != nil {
			return 0, err
		}
		sum += floats.Sum(toFloat64(terms))
	}
	sums, err := xla.Collect(t.mesh, sum)
	return floats.Sum(sums), err
}

// groups returns the weights of each call. The weights of a group are all sharded, or all whole.
//
// A call costs a CPU next to nothing, so there each weight is alone, and a program serves all weights of its shape.
// Weights that must be gathered are also alone, to save memory.
func (t *Trainer) groups(weights []string, program WeightProgram) [][]string {
	if !t.groupsWeights || program.NeedsWhole && t.trainsShards() {
		return slices.Collect(slices.Chunk(weights, 1))
	}
	return t.byLayers(weights)
}

// mostLayersInGroup bounds the time to compile, which grows with a group's tensors. Equal groups share a program.
const mostLayersInGroup = 8

// byLayers groups the weights of some layers together. The model's other weights are a group, and the host's another.
func (t *Trainer) byLayers(weights []string) [][]string {
	const host, outside, firstOfLayers = 0, 1, 2
	layerGroups := (len(t.Model.Layers) + mostLayersInGroup - 1) / mostLayersInGroup
	groups := make([][]string, firstOfLayers+layerGroups)
	layersInGroup := (len(t.Model.Layers) + layerGroups - 1) / layerGroups
	for _, name := range weights {
		group := outside
		rest, inLayer := strings.CutPrefix(name, t.Model.LayerList+".")
		switch {
		case t.Model.Weights[name] == nil:
			group = host
		case inLayer:
			number, _, _ := strings.Cut(rest, ".")
			layer, _ := strconv.Atoi(number)
			group = firstOfLayers + layer/layersInGroup
		}
		groups[group] = append(groups[group], name)
	}
	return slices.DeleteFunc(groups, func(group []string) bool { return group == nil })
}

func (t *Trainer) worksOnShards(group []string, program WeightProgram) bool {
	return t.Weight(group[0]).IsSharded() && !program.NeedsWhole
}

// portName names a group's weight i, or its state, in a program. Part is NewWeight or a suffix.
func portName(i int, part string) string { return fmt.Sprintf("%d:%s", i, part) }

// slotOf returns where the trainer holds the tensor that has the given portName in a group's program.
func (t *Trainer) slotOf(group []string, port string) (holder xla.Values, key string) {
	number, part, _ := strings.Cut(port, ":")
	i, _ := strconv.Atoi(number)
	if part == NewWeight {
		return t.holderOf(group[i]), group[i]
	}
	if !slices.Contains(t.suffixes, part) {
		t.suffixes = append(t.suffixes, part)
	}
	return t.state, group[i] + part
}

// tensorsOf returns the group's weights and all their state, by their portNames.
func (t *Trainer) tensorsOf(group []string) xla.Values {
	tensors := xla.Values{}
	for i, name := range group {
		tensors[portName(i, NewWeight)] = t.Weight(name)
		for _, suffix := range t.suffixes {
			if t.state[name+suffix] != nil {
				tensors[portName(i, suffix)] = t.state[name+suffix]
			}
		}
	}
	return tensors
}

// runOnGroup returns the Report of each local device that ran the program, or nothing if it has no Report.
func (t *Trainer) runOnGroup(group []string, program WeightProgram) ([]*xla.Buffer, error) {
	switch {
	case t.worksOnShards(group, program):
		return t.runOnShards(group, program)
	case t.Weight(group[0]).IsSharded():
		return t.runOnGathered(group, program)
	}
	arguments := t.tensorsOf(group)
	results, err := t.call(t.Model.Device, len(group), program, arguments)
	if err != nil {
		return nil, err
	}
	reports := takeReport(nil, results)
	for port, tensor := range merged(arguments, results) {
		holder, key := t.slotOf(group, port)
		holder[key] = tensor
	}
	return reports, nil
}

func (t *Trainer) runOnShards(group []string, program WeightProgram) (reports []*xla.Buffer, err error) {
	for i, device := range t.mesh.Local() {
		arguments := xla.Values{}
		for port, tensor := range t.tensorsOf(group) {
			if tensor.Shards()[i] != nil { // it is nil in state that this program is creating
				arguments[port] = tensor.Shards()[i]
			}
		}
		results, err := t.call(device, len(group), program, arguments)
		if err != nil {
			return nil, err
		}
		reports = takeReport(reports, results)
		for port, shard := range merged(arguments, results) {
			t.shardsOf(group, port)[i] = shard
		}
	}
	return reports, nil
}

// shardsOf returns the local shards of one of a group's tensors. They are nil if the tensor is new.
func (t *Trainer) shardsOf(group []string, port string) []*xla.Buffer {
	holder, key := t.slotOf(group, port)
	if holder[key] == nil {
		number, _, _ := strings.Cut(port, ":")
		weights, weight := t.slotOf(group, number+":"+NewWeight)
		holder[key] = t.mesh.Sharded(weights[weight].Shape, make([]*xla.Buffer, len(t.mesh.Local())))
	}
	return holder[key].Shards()
}

// takeReport moves the Report, if there is one, from results to reports.
func takeReport(reports []*xla.Buffer, results xla.Values) []*xla.Buffer {
	if results[Report] != nil {
		reports = append(reports, results[Report])
		delete(results, Report)
	}
	return reports
}

// merged returns the tensors as a call has left them. It frees each argument that a result has replaced.
func merged(arguments, results xla.Values) xla.Values {
	for port := range results {
		arguments[port].Free()
	}
	maps.Copy(arguments, results)
	return arguments
}

// call runs the program on a group of count weights. It updates arguments in place, and returns the other results.
func (t *Trainer) call(device *xla.Device, count int, program WeightProgram, arguments xla.Values) (xla.Values, error) {
	type groupKey struct{ program, shapes string }
	key := groupKey{program: program.Key}
	for i := range count {
		key.shapes += arguments[portName(i, NewWeight)].String()
	}
	build := func() g.Program {
		outputs := g.Named{}
		for i := range count {
			weight := arguments.Param(portName(i, NewWeight))
			state := func(suffix string) *g.Node { return g.Param(portName(i, suffix), weight.Shape) }
			for part, output := range program.Build(weight, state) {
				if part == Report {
					outputs[Report] = addReports(outputs[Report], output)
				} else {
					outputs[portName(i, part)] = output
				}
			}
		}
		return g.Build(outputs, nil)
	}
	return t.Model.On(device).Run(key, build, program.Inputs, arguments)
}

// addReports returns a tensor whose sum is that of two Reports. The first may be nil.
func addReports(earlier, report *g.Node) *g.Node {
	if earlier == nil {
		return report
	}
	return g.Add(g.Sum(g.Reshape(earlier, -1)), g.Sum(g.Reshape(report, -1)))
}

// runOnGathered gives every replica the whole of one sharded weight, and of the state that the program reads.
// Each runs the program, and keeps its own shard of the results.
func (t *Trainer) runOnGathered(group []string, program WeightProgram) (reports []*xla.Buffer, err error) {
	const replicaInput, wholePrefix = "replica", "whole "
	weight := t.Weight(group[0])
	sharded := xla.Values{wholePrefix + NewWeight: weight}
	state := func(suffix string) *g.Node {
		sharded[wholePrefix+suffix] = t.state[group[0]+suffix]
		return g.Param(wholePrefix+suffix, weight.Shape)
	}
	outputs := program.Build(sharded.Param(wholePrefix+NewWeight), state)
	build := func() g.Program {
		replica := g.Reshape(g.Param(replicaInput, g.I32.Of(1)))
		for part, output := range outputs {
			if part != Report {
				outputs[part] = g.ShardOf(output, replica, t.mesh.Size())
			}
		}
		return g.Build(outputs, nil)
	}
	type gatheredKey struct {
		program, shape string
		replicas       int
	}
	key := gatheredKey{program.Key, weight.String(), t.mesh.Size()}

	gathered, err := t.mesh.Gather(sharded, weight.DType)
	for _, whole := range gathered {
		defer whole.Free()
	}
	if err != nil {
		return nil, err
	}
	for i, device := range t.mesh.Local() {
		gathered[i][replicaInput] = device.Ints([]int32{int32(t.mesh.FirstLocal() + i)})
		results, err := t.Model.On(device).Run(key, build, program.Inputs, gathered[i])
		if err != nil {
			return nil, err
		}
		reports = takeReport(reports, results)
		for part, shard := range results {
			shards := t.shardsOf(group, portName(0, part))
			shards[i].Free()
			shards[i] = shard
		}
	}
	return reports, nil
}
