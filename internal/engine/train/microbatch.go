package train

import (
	"context"
	"errors"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// A microBatch holds the state of some examples' forward pass on one device, and of their backward pass in training.
type microBatch struct {
	model      *model.Model
	examples   []*Example
	placements map[*Example]placement
	input      model.Input
	shapes     string // the input's shapes, which are part of the cache keys of the layers' programs
	options    programOptions
	routes     batchRoutes

	// held has an entry for each segment that has run: its input, and its saved activations or the head's scores.
	held []xla.Values
	// next holds, in the forward pass, the input of the next segment to be run.
	next xla.Values
	// states has the hidden states that were asked for, by layer.
	states map[int][][]float32
	// gathered has whole copies of the sharded weights of the segment that is running, by their names in its programs.
	gathered xla.Values
	// outputGrads holds, in the backward pass, the gradients of the outputs of the next segment to be run.
	outputGrads xla.Values
}

func newMicroBatch(m *model.Model, examples []*Example, size int, options programOptions) *microBatch {
	b := &microBatch{model: m, examples: examples, options: options, next: xla.Values{}, states: map[int][][]float32{}}
	b.input, b.placements = layOut(m, examples, size)
	b.shapes = b.input.Shapes()
	if options.topK > 0 && !options.findTop {
		ids := topIDRows(b.placements, b.input.Size, options.topK)
		b.input.Values[topIDsInput] = m.Device.Ints(ids, b.input.Size, options.topK)
	}
	return b
}

func (b *microBatch) free() {
	b.input.Free()
	b.next.Free()
	b.outputGrads.Free()
	for _, values := range b.held {
		values.Free()
	}
}

type direction bool

const (
	forward  direction = false
	backward direction = true
)

// run runs a segment's forward or backward program. It looks for arguments in scopes, the input, and then the weights.
func (b *microBatch) run(ctx context.Context, s segment, pass direction, scopes ...xla.Scope) (xla.Values, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	type segmentKey struct {
		typ       segmentType
		kind      int
		shapes    string
		gathered  string
		options   programOptions
		direction direction
	}
	key := segmentKey{s.typ, s.kind, b.shapes, b.gathered.Shapes(), b.options, pass}
	if s.typ != layerSegment {
		key.shapes = b.input.ShapesOutsideLayers()
	}
	if s.typ != headSegment {
		key.options.topK = 0
		key.options.findTop = false
	}
	build := func() g.Program {
		graph := s.graph(b.modelAsGathered(s), b.input, b.options)
		if pass == backward {
			return graph.backwardProgram(b.options)
		}
		return graph.forwardProgram(b.options)
	}
	scopes = append(scopes, b.input.Values, b.gathered, b.model.Weights.Under(s.prefix))
	return b.model.Run(key, build, scopes...)
}

// modelAsGathered returns the model as a segment's programs see it. Gathering may have rounded its matrices.
func (b *microBatch) modelAsGathered(s segment) *model.Model {
	m := *b.model
	m.Weights = maps.Clone(m.Weights)
	for name, whole := range b.gathered {
		m.Weights[s.prefix+name] = whole
	}
	return &m
}

// forward runs the forward pass of a segment.
// Unless keepInput is set for a backward pass, it frees the input of a layer at once.
func (b *microBatch) forward(ctx context.Context, s segment, keepInput bool) error {
	held := b.next
	b.held = append(b.held, held)
	b.next = xla.Values{}
	if s.typ == embeddingSegment {
		if err := b.decodeRoutes(); err != nil {
			return err
		}
	}
	b.addForcedExperts(s, held)
	out, err := b.run(ctx, s, forward, held)
	if err != nil {
		return err
	}
	if s.typ != headSegment && !keepInput {
		held.Free()
	}
	for name, buffer := range out {
		if name == segmentOutput {
			b.next[segmentInput] = buffer
		} else {
			held[name] = buffer
		}
	}
	return nil
}

// keepStates reads the output of the segment that has just run, as the hidden states with the given number.
func (b *microBatch) keepStates(layer int) (err error) {
	b.states[layer], err = b.readStates(b.next[segmentInput])
	return err
}

// scores returns the examples' scores, with the hidden states of the given layers. It waits for the head's results.
func (b *microBatch) scores(layers []int) ([]Scores, error) {
	if b.model.ActiveClassifier() != nil {
		return b.readValues()
	}
	if b.options.lastHidden { // the last layer's states are those after the final norm, which the head returns
		var err error
		if b.states[len(b.model.Layers)], err = b.readStates(b.headValues()[hiddenOutput]); err != nil {
			return nil, err
		}
	}
	scores, err := b.readScores(b.headValues())
	if err != nil {
		return nil, err
	}
	for i, e := range b.examples {
		for _, layer := range layers {
			scores[i].Hidden = append(scores[i].Hidden, b.placements[e].statesOf(e, b.states[layer]))
		}
	}
	if err := b.compareRoutes(scores); err != nil {
		return nil, err
	}
	if b.options.topK > 0 {
		err = b.readTop(scores)
	}
	return scores, err
}

// headValues is the head's input and results, after forward.
func (b *microBatch) headValues() xla.Values { return b.held[len(b.held)-1] }

func (b *microBatch) readStates(buffer *xla.Buffer) ([][]float32, error) {
	values, err := buffer.Floats()
	if err != nil {
		return nil, err
	}
	var states [][]float32
	for row := range slices.Chunk(values, len(values)/b.input.Size) {
		states = append(states, row[:b.model.HiddenSize]) // a layer's output may be wider; see StreamSize
	}
	return states, nil
}

// readScores gives each example its log-probabilities and entropies out of the head's results.
func (b *microBatch) readScores(head xla.Values) ([]Scores, error) {
	logProbs, logProbsErr := head[logProbsOutput].Floats()
	entropy, entropyErr := head[entropyOutput].Floats()
	if err := errors.Join(logProbsErr, entropyErr); err != nil {
		return nil, err
	}
	scores := make([]Scores, len(b.examples))
	for i, e := range b.examples {
		first := b.placements[e].firstScored
		scores[i].LogProbs = toFloat64(logProbs[first:][:len(e.Scored)])
		scores[i].Entropy = toFloat64(entropy[first:][:len(e.Scored)])
	}
	return scores, nil
}

// readTop adds the top tokens to scores.
func (b *microBatch) readTop(scores []Scores) error {
	stride := b.options.topK
	gaps, err := b.headValues()[topGapsOutput].Floats()
	if err != nil {
		return err
	}
	var likeliest []int32
	if b.options.findTop {
		if likeliest, err = b.headValues()[topIDsOutput].Ints(); err != nil {
			return err
		}
	}
	for i, e := range b.examples {
		s := &scores[i]
		first := b.placements[e].firstScored
		s.TopIDs = e.TopIDs
		if b.options.findTop {
			s.TopIDs = likeliest[first*stride:][:len(e.Scored)*stride]
		}
		k := len(s.TopIDs) / len(e.Scored)
		for token, logProb := range s.LogProbs {
			for _, gap := range gaps[(first+token)*stride:][:k] {
				s.TopLogProbs = append(s.TopLogProbs, min(0, logProb+float64(gap)))
			}
		}
	}
	return nil
}

// setGradients starts the backward pass: it uploads the examples' gradients as the gradients of the head's results.
func (b *microBatch) setGradients(gradients []Gradient) {
	if b.model.ActiveClassifier() != nil {
		b.setValueGradients(gradients)
		return
	}
	size := b.input.Size
	device := b.model.Device
	logProbs := make([]float32, size)
	entropy := make([]float32, size)
	for i, e := range b.examples {
		first := b.placements[e].firstScored
		copy(logProbs[first:], ToFloat32(gradients[i].LogProbs))
		copy(entropy[first:], ToFloat32(gradients[i].Entropy))
	}
	b.outputGrads = xla.Values{}
	if b.options.topK > 0 {
		gaps := b.topGapGradients(gradients, logProbs)
		b.outputGrads[topGapsOutput+gradSuffix] = device.Floats(gaps, size, b.options.topK)
	}
	b.outputGrads[logProbsOutput+gradSuffix] = device.Floats(logProbs)
	b.outputGrads[entropyOutput+gradSuffix] = device.Floats(entropy)
	if b.options.lastHidden {
		b.outputGrads[hiddenOutput+gradSuffix] = device.Floats(b.hiddenGradients(gradients), size, b.model.HiddenSize)
	}
}

// topGapGradients returns the gradient with respect to topGapsOutput. A top token's log-probability is its gap plus the
// target's log-probability, so the same gradient is also added to targets.
func (b *microBatch) topGapGradients(gradients []Gradient, targets []float32) []float32 {
	stride := b.options.topK
	gaps := make([]float32, b.input.Size*stride)
	for i, e := range b.examples {
		if len(gradients[i].TopLogProbs) == 0 {
			continue
		}
		row := b.placements[e].firstScored
		for ofToken := range slices.Chunk(gradients[i].TopLogProbs, e.topK()) {
			copy(gaps[row*stride:], ToFloat32(ofToken))
			targets[row] += float32(floats.Sum(ofToken))
			row++
		}
	}
	return gaps
}

// hiddenGradients backpropagates each example's MeanHidden through the mean, to each scored token's hidden state.
func (b *microBatch) hiddenGradients(gradients []Gradient) []float32 {
	width := b.model.HiddenSize
	states := make([]float32, b.input.Size*width)
	for i, e := range b.examples {
		for _, token := range e.Scored {
			row := b.placements[e].ownStart + token
			for j, grad := range gradients[i].MeanHidden {
				states[row*width+j] = float32(grad / float64(len(e.Scored)))
			}
		}
	}
	return states
}

// backward runs the backward pass of segment i.
// It adds the weights' gradients to accumulated, or returns them if options.returnGrads is set.
func (b *microBatch) backward(ctx context.Context, i int, s segment, accumulated xla.Values) (xla.Values, error) {
	out, err := b.run(ctx, s, backward, b.outputGrads, b.held[i], accumulated.Under(s.prefix))
	if err != nil {
		return nil, err
	}
	b.outputGrads.Free()
	b.held[i].Free()
	b.outputGrads[segmentOutput+gradSuffix] = out[segmentInput+gradSuffix]
	delete(out, segmentInput+gradSuffix)
	return out, nil
}

func toFloat64(values []float32) []float64 {
	wide := make([]float64, len(values))
	for i, value := range values {
		wide[i] = float64(value)
	}
	return wide
}

// ToFloat32 rounds values to float32.
func ToFloat32(values []float64) []float32 {
	narrow := make([]float32, len(values))
	for i, value := range values {
		narrow[i] = float32(value)
	}
	return narrow
}
