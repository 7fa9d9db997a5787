package xla

// This file has the collectives on tensors. Each comes in two forms: a program for XLA, and calls of a HostGroup.
// The forms for a HostGroup go through the names in sorted order, so that the ranks' calls match.

import (
	"maps"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// These tell the programs of the collectives apart. The text has the names and shapes of the tensors.
type (
	allGatherKey     string
	reduceScatterKey string
	allReduceKey     string
)

func sortedNames(v Values) []string { return slices.Sorted(maps.Keys(v)) }

// withPrefix returns the same buffers under longer names, to keep a program's arguments and results apart.
func (v Values) withPrefix(prefix string) Values {
	renamed := Values{}
	for name, b := range v {
		renamed[prefix+name] = b
	}
	return renamed
}

// Gather is the all-gather that gives each local device a whole copy of the sharded tensors.
// XLA rounds matrices to matrixType before it sends them. A HostGroup sends them as they are.
func (m Mesh) Gather(sharded Values, matrixType graph.DType) ([]Values, error) {
	if m.Err() != nil {
		return nil, m.Err()
	}
	if m.host() != nil {
		whole, err := m.gatherOnHosts(sharded)
		return []Values{whole}, err
	}

	const shardPrefix = "shard of "
	build := func() graph.Program {
		whole := graph.Named{}
		for _, name := range sortedNames(sharded) {
			b := sharded[name]
			shard := graph.Param(shardPrefix+name, b.Shard(m.Size()))
			if len(b.Dims) > 1 {
				shard = graph.Convert(shard, matrixType)
			}
			whole[name] = graph.GatherShards(shard, b.Dims[0], m.Size())
		}
		return graph.Build(whole, nil)
	}
	var scopes [][]Scope
	for i := range m.Local() {
		scopes = append(scopes, []Scope{sharded.shardsOn(i).withPrefix(shardPrefix)})
	}
	return m.device.RunTogether(allGatherKey(sharded.Shapes()+string(matrixType)), build, scopes)
}

func (m Mesh) gatherOnHosts(sharded Values) (Values, error) {
	whole := Values{}
	for _, name := range sortedNames(sharded) {
		b := sharded[name]
		shard, err := b.shards[0].Data()
		if err != nil {
			return whole, err
		}
		padded := make([]byte, m.Size()*len(shard))
		if err := m.host().AllGather(shard, padded); err != nil {
			return whole, err
		}
		whole[name] = m.device.Upload(b.Shape, padded[:b.Bytes()])
	}
	return whole, nil
}

// AddToShards is the reduce-scatter that adds whole float32 tensors from every replica to the sharded totals.
// Terms[i] holds those of local device i. A tensor that it lacks counts as zeros.
func (m Mesh) AddToShards(totals Values, terms []Values) error {
	if m.Err() != nil {
		return m.Err()
	}
	if m.host() != nil {
		return m.addToShardsOnHosts(totals, terms[0])
	}

	const termPrefix = "term of "
	build := func() graph.Program {
		sums := graph.Named{}
		for _, name := range sortedNames(totals) {
			sum := graph.SumIntoShards(graph.Param(termPrefix+name, totals[name].Shape), m.Size())
			sums[name] = graph.Add(graph.Param(name, sum.Shape), sum)
		}
		return graph.Build(sums, nil)
	}
	var shards []Values
	var scopes [][]Scope
	for i, d := range m.Local() {
		zeros, err := d.Zeros(shapesMissingFrom(terms[i], totals))
		defer zeros.Free()
		if err != nil {
			return err
		}
		shards = append(shards, totals.shardsOn(i))
		scopes = append(scopes, []Scope{shards[i], terms[i].withPrefix(termPrefix), zeros.withPrefix(termPrefix)})
	}
	_, err := m.device.RunTogether(reduceScatterKey(totals.Shapes()), build, scopes)
	for i := range shards {
		totals.setShards(i, shards[i])
	}
	return err
}

func shapesMissingFrom(some, all Values) map[string]graph.Shape {
	shapes := map[string]graph.Shape{}
	for name, b := range all {
		if some[name] == nil {
			shapes[name] = b.Shape
		}
	}
	return shapes
}

func (m Mesh) addToShardsOnHosts(totals, terms Values) error {
	for _, name := range sortedNames(totals) {
		shard := totals[name].shards[0]
		total, err := shard.Floats()
		if err != nil {
			return err
		}
		var term []float32
		if terms[name] != nil {
			if term, err = terms[name].Floats(); err != nil {
				return err
			}
		}
		sum := make([]float32, len(total))
		if err := m.host().ReduceScatter(withLength(term, m.Size()*len(sum)), sum); err != nil {
			return err
		}
		for i := range total {
			total[i] += sum[i]
		}
		totals[name].shards[0] = m.device.Floats(total, shard.Dims...)
		shard.Free()
	}
	return nil
}

// SumOntoFirst is the all-reduce of float32 tensors that every replica has. Terms[i] holds those of local device i.
// Afterwards the first device of each rank has the sums in their place, and the other devices have zeros.
func (m Mesh) SumOntoFirst(terms []Values) error {
	if m.Err() != nil {
		return m.Err()
	}
	if m.host() != nil {
		return m.sumOnHosts(terms[0])
	}

	const numberInput = "local device"
	build := func() graph.Program {
		isFirst := graph.Equal(graph.Reshape(graph.Param(numberInput, graph.I32.Of(1))), graph.Int(0))
		sums := graph.Named{}
		for _, name := range sortedNames(terms[0]) {
			sum := graph.SumOverDevices(terms[0].Param(name), m.Size())
			sums[name] = graph.Where(isFirst, sum, graph.Float(0))
		}
		return graph.Build(sums, nil)
	}
	var scopes [][]Scope
	for i, d := range m.Local() {
		number := Values{numberInput: d.Ints([]int32{int32(i)})}
		defer number.Free()
		scopes = append(scopes, []Scope{terms[i], number})
	}
	_, err := m.device.RunTogether(allReduceKey(terms[0].Shapes()), build, scopes)
	return err
}

// sumOnHosts sends all the tensors as one, since an adapter has hundreds of small ones.
func (m Mesh) sumOnHosts(terms Values) error {
	var joined []float32
	for _, name := range sortedNames(terms) {
		values, err := terms[name].Floats()
		if err != nil {
			return err
		}
		joined = append(joined, values...)
	}
	if err := m.host().AllReduce(joined); err != nil {
		return err
	}
	for _, name := range sortedNames(terms) {
		term := terms[name]
		terms[name] = m.device.Floats(joined[:term.Len()], term.Dims...)
		joined = joined[term.Len():]
		term.Free()
	}
	return nil
}
