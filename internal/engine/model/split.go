package model

// This file has tensor parallelism, which spreads a model over the peers of a joined device. It is for sampling only.
//
// Each device has some of every layer's attention heads, with their KV cache, and a slice of the MLP's width. So the
// last linear layer of each of the two gives a partial sum, which the devices add up. Every device has all the rest,
// including the embedding and the output layer.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// Split returns the part of the architecture that each of a number of devices has.
func (c *Config) Split(devices int) (*Config, error) {
	if devices == 1 {
		return c, nil
	}
	part := *c
	part.whole = c
	part.Layers = make([]Layer, len(c.Layers))
	for i, layer := range c.Layers {
		var err error
		if part.Layers[i], err = splitLayer(layer, devices); err != nil {
			return nil, fmt.Errorf("the model cannot be spread over %d devices: %w", devices, err)
		}
	}
	return &part, nil
}

// A splitter is a sublayer that can be spread over devices. Its part has the same type as itself.
type splitter interface {
	split(devices int) (Sublayer, error)
}

// A layerSplitter is a family's own type of layer that can be spread over devices.
// Block is not one, because a layer that embeds a Block would inherit the method, and lose its own Forward.
type layerSplitter interface {
	splitLayer(devices int) (Layer, error)
}

func splitLayer(layer Layer, devices int) (Layer, error) {
	switch layer := layer.(type) {
	case DecoderLayer:
		return splitBlock(layer.Block(), devices)
	case Block:
		return splitBlock(layer, devices)
	case layerSplitter:
		return layer.splitLayer(devices)
	}
	return nil, errors.New("tensor parallelism is not supported for its layers")
}

func splitBlock(block Block, devices int) (Block, error) {
	mixer, mixerErr := splitSublayer(block.Mixer, devices)
	mlp, mlpErr := splitSublayer(block.MLP, devices)
	block.Mixer, _ = mixer.(TokenMixer)
	block.MLP = mlp
	return block, cmp.Or(mixerErr, mlpErr)
}

func splitSublayer(sublayer Sublayer, devices int) (Sublayer, error) {
	whole, canSplit := sublayer.(splitter)
	if !canSplit {
		return nil, fmt.Errorf("tensor parallelism is not supported for its %s modules", reflect.TypeOf(sublayer).Name())
	}
	return whole.split(devices)
}

// Whole returns the architecture that [Config.Split] was called on, which is the one that files describe.
func (c *Config) Whole() *Config {
	if c.whole != nil {
		return c.whole
	}
	return c
}

// split keeps one device's heads. If there are more devices than key heads, neighbours have copies of the same one.
func (a Attention) split(devices int) (Sublayer, error) {
	heads := a.Heads().Queries
	keyHeads := a.K.Out / a.HeadDim
	if heads%devices != 0 || keyHeads%devices != 0 && devices%keyHeads != 0 {
		return nil, fmt.Errorf("it has %d attention heads over %d key heads", heads, keyHeads)
	}
	if a.QNorm != nil && a.QNorm.Size != a.HeadDim {
		return nil, errors.New("it normalises all attention heads together")
	}
	a.Q.Out /= devices
	a.K.Out = max(1, keyHeads/devices) * a.HeadDim
	a.V.Out = a.K.Out
	a.O.splitInputs(devices)
	return a, nil
}

func (m GatedMLP) split(devices int) (Sublayer, error) {
	if m.Down.In%devices != 0 {
		return nil, fmt.Errorf("its MLP has a width of %d", m.Down.In)
	}
	m.Gate.Out /= devices
	m.Up.Out /= devices
	m.Down.splitInputs(devices)
	return m, nil
}

func (m UngatedMLP) split(devices int) (Sublayer, error) {
	if m.Down.In%devices != 0 {
		return nil, fmt.Errorf("its MLP has a width of %d", m.Down.In)
	}
	m.Up.Out /= devices
	m.Down.splitInputs(devices)
	return m, nil
}

func (l *Linear) splitInputs(devices int) {
	l.In /= devices
	l.summedOver = devices
}

// forwardSummed is ForwardOnto for a layer whose inputs are split. The bias and the residual must count only once.
func (l Linear) forwardSummed(s Scope, x, residual *g.Node) *g.Node {
	bound := l.bind(s)
	bias := bound.Bias
	bound.Bias = nil
	y := g.SumOverDevices(s.Ops.Project(x, bound)[0], l.summedOver)
	for _, addend := range []*g.Node{bias, residual} {
		if addend != nil {
			y = g.Add(y, addend)
		}
	}
	return y
}

// tokensOfFirstDevice makes all devices go on with the tokens that the host reads. Each device draws its own, and they
// would differ if the devices ever rounded differently.
func tokensOfFirstDevice(tokens *g.Node, devices int) *g.Node {
	if devices == 1 {
		return tokens
	}
	return g.GatherShards(tokens, tokens.Dims[0], devices)
}

// uploadSplit is [Model.upload] for a joined device. Dims has the dimensions of each device's part of a weight.
func (m *Model) uploadSplit(names []string, dims map[string][]int, get weightSource) error {
	peers := m.Device.Peers()
	blocksOf := m.blockCounter()
	wholeSections := m.Whole().sections()
	partSections := m.sections()
	var parts []xla.Values
	for number, peer := range peers {
		part, err := peer.UploadEach(names, func(name string, scratch *[]byte) (g.Shape, []byte) {
			whole, dtype := get(name)
			for module, sections := range wholeSections {
				if strings.HasPrefix(name, module) && dims[name][0] < whole.Dims[0] {
					return convertWeight(partOfFused(whole, sections, partSections[module], number, len(peers)), dtype, scratch)
				}
			}
			return convertWeight(partOf(whole, dims[name], blocksOf(name), number, len(peers)), dtype, scratch)
		})
		parts = append(parts, part)
		if err != nil {
			for _, part := range parts {
				part.Free()
			}
			return err
		}
	}
	maps.Copy(m.Weights, m.Device.Join(parts))
	return nil
}

// blockCounter returns the function that gives the number of [Weight.Blocks] of a weight, which is at least 1.
// An adapter's weight has those of the weight whose name it extends.
func (m *Model) blockCounter() func(name string) int {
	inBlocks := slices.DeleteFunc(m.Config.Weights(), func(w Weight) bool { return w.Blocks == 0 })
	return func(name string) int {
		for _, weight := range inBlocks {
			if strings.HasPrefix(name+".", weight.Name+".") {
				return weight.Blocks
			}
		}
		return 1
	}
}

// sections has, for the prefix of each module that fuses several linear layers, the number of rows of each.
func (c *Config) sections() map[string][]int {
	sections := map[string][]int{}
	for _, weight := range c.Weights() {
		if weight.sections != nil {
			sections[strings.TrimSuffix(weight.Name, WeightSuffix)+"."] = weight.sections
		}
	}
	return sections
}

// partOfFused returns a device's rows of each section of a fused module's matrix, its bias, or its LoRA's B.
func partOfFused(whole safetensors.Tensor, sections, partSections []int, device, devices int) safetensors.Tensor {
	rowBytes := len(whole.Data) / whole.Dims[0]
	part := safetensors.Tensor{DType: whole.DType, Dims: slices.Concat([]int{0}, whole.Dims[1:])}
	rest := whole.Data
	for i, rows := range sections {
		section := safetensors.Tensor{Dims: []int{rows}, Data: rest[:rows*rowBytes]}
		rest = rest[rows*rowBytes:]
		part.Data = append(part.Data, partOf(section, []int{partSections[i]}, 1, device, devices).Data...)
		part.Dims[0] += partSections[i]
	}
	return part
}

// partOf returns the part of a vector or a matrix that belongs to one of some devices.
// It cuts along the axis on which dims is smaller than the tensor. That serves an adapter's weights too.
func partOf(whole safetensors.Tensor, dims []int, blocks, device, devices int) safetensors.Tensor {
	if slices.Equal(dims, whole.Dims) {
		return whole
	}
	part := safetensors.Tensor{DType: whole.DType, Dims: dims}
	cut := func(data []byte, pieces int) []byte {
		size := len(data) / pieces
		return data[device*pieces/devices*size:][:size]
	}
	isCutByRows := dims[0] < whole.Dims[0]
	if isCutByRows && blocks == 1 {
		part.Data = cut(whole.Data, whole.Dims[0]/dims[0])
		return part
	}
	if !isCutByRows {
		blocks = dims[0] // to cut the columns is to cut each row
	}
	part.Data = make([]byte, 0, len(whole.Data)/devices)
	for block := range slices.Chunk(whole.Data, len(whole.Data)/blocks) {
		part.Data = append(part.Data, cut(block, devices)...)
	}
	return part
}
