package model

// This file has the head of reward models and critics, which any family's body can have in place of its language head.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// The endings of the names of transformers' classes.
const (
	sequenceClassifierClass = "ForSequenceClassification"
	tokenClassifierClass    = "ForTokenClassification"
)

// A Classifier is a linear layer on the last hidden state, with one output for each label.
type Classifier struct {
	Module string   // the prefix of its weights' names
	Labels []string // the names of its outputs
	Bias   bool
	// PerToken says that every token's outputs count, as in a critic. A reward model is read at one token of a text.
	PerToken bool
	// ProblemType is transformers' word for how the outputs were trained, such as "regression". It may be empty.
	ProblemType string
}

// Weights declares the matrix and the bias. LoRA does not adapt them, since they are small enough to train whole.
func (c Classifier) Weights(hiddenSize int) []Weight {
	weights := []Weight{{Name: c.Module + WeightSuffix, Dims: []int{len(c.Labels), hiddenSize}}}
	if c.Bias {
		weights = append(weights, Weight{Name: c.Module + biasSuffix, Dims: []int{len(c.Labels)}})
	}
	return weights
}

// Zeros returns weights with which every output is 0.
func (c Classifier) Zeros(hiddenSize int) map[string]safetensors.Tensor {
	tensors := map[string]safetensors.Tensor{}
	for _, weight := range c.Weights(hiddenSize) {
		values := make([]float32, g.F32.Of(weight.Dims...).Len())
		tensors[weight.Name] = safetensors.FromFloats(values, weight.Dims...)
	}
	return tensors
}

// classification is the part of a [Config] that concerns classifiers.
type classification struct {
	// Classifier is nil in a language model. A model with a classifier has no Heads.
	Classifier *Classifier

	classStem string // the start of the names of the family's classes in transformers, such as Llama
	textOnly  bool   // the model_type is the text part of a family that also reads pictures
	padID     int    // the token that transformers skips at the end of a text
}

// classifierConfig holds the keys of config.json that say whether the model is a classifier, and of what kind.
type classifierConfig struct {
	ModelType     string            `json:"model_type"`
	Architectures []string          `json:"architectures"`
	Labels        map[string]string `json:"id2label"`
	LabelCount    *int              `json:"num_labels"`
	ProblemType   string            `json:"problem_type"`
	TokenBias     *bool             `json:"token_classification_bias"`
	PadID         json.RawMessage   `json:"pad_token_id"`
	Text          *struct {
		PadID json.RawMessage `json:"pad_token_id"`
	} `json:"text_config"`
}

// classStem returns the family's part of the name of one of its classes.
func classStem(class string) string {
	stem, _, _ := strings.Cut(strings.TrimSuffix(class, "LMHeadModel"), "For")
	return strings.TrimSuffix(stem, "Text")
}

// namesClassifier reports whether architectures has a classifier of the family whose language model is causalClass.
func namesClassifier(architectures []string, causalClass string) bool {
	return slices.ContainsFunc(architectures, func(class string) bool {
		isClassifier := strings.HasSuffix(class, sequenceClassifierClass) || strings.HasSuffix(class, tokenClassifierClass)
		return isClassifier && classStem(class) == classStem(causalClass)
	})
}

// readClassifier gives a language model's architecture the classifier that config.json describes, if there is one.
func (c *Config) readClassifier(data []byte, causalClass string) error {
	var settings classifierConfig
	if err := jsonfile.Unmarshal(data, &settings); err != nil {
		return err
	}
	c.classStem = classStem(causalClass)
	c.textOnly = strings.HasSuffix(settings.ModelType, "_text")
	c.padID = settings.padID(c.Embedding.PadID)
	if !namesClassifier(settings.Architectures, causalClass) {
		return nil
	}
	labels, err := settings.labels()
	if err != nil {
		return err
	}
	perToken := slices.ContainsFunc(settings.Architectures, func(class string) bool {
		return strings.HasSuffix(class, tokenClassifierClass)
	})
	classifier := c.NewClassifier(len(labels), perToken)
	classifier.Labels = labels
	classifier.ProblemType = settings.ProblemType
	classifier.Bias = perToken && *cmp.Or(settings.TokenBias, new(true))
	c.setClassifier(classifier)
	return nil
}

// padID returns pad_token_id. A null means that there is none, while a missing key means the family's default.
func (s classifierConfig) padID(byDefault int) int {
	value := s.PadID
	if s.Text != nil {
		value = s.Text.PadID
	}
	if value == nil {
		return byDefault
	}
	id := noPadding
	_ = json.Unmarshal(value, &id) // a null leaves id as it is, and the family has refused other kinds of value
	return id
}

func (s classifierConfig) labels() ([]string, error) {
	const byDefault = 2 // transformers leaves id2label out of the file if it has these two
	if s.Labels == nil {
		count := *cmp.Or(s.LabelCount, new(byDefault))
		if count < 1 || count > maxSize {
			return nil, fmt.Errorf("num_labels is %d", count)
		}
		return numberedLabels(count), nil
	}
	labels := make([]string, max(1, len(s.Labels)))
	for i := range labels {
		var found bool
		if labels[i], found = s.Labels[strconv.Itoa(i)]; !found {
			return nil, fmt.Errorf("id2label has no label %d", i)
		}
	}
	return labels, nil
}

func numberedLabels(count int) []string {
	labels := make([]string, count)
	for i := range labels {
		labels[i] = fmt.Sprint("LABEL_", i)
	}
	return labels
}

// NewClassifier returns the head that transformers would give this family's body.
func (c *Config) NewClassifier(labels int, perToken bool) Classifier {
	classifier := Classifier{Module: "score", Labels: numberedLabels(labels), Bias: perToken, PerToken: perToken}
	if perToken && c.classStem == "GPT2" {
		classifier.Module = "classifier"
	}
	return classifier
}

func (c *Config) setClassifier(classifier Classifier) {
	c.Classifier = &classifier
	c.Heads = map[string]Head{}
}

// classifierWeights declares the weights of the model's own classifier, if it has one.
func (c *Config) classifierWeights() []Weight {
	if c.Classifier == nil {
		return nil
	}
	return c.Classifier.Weights(c.HiddenSize)
}

// PooledPosition returns the index of the token at which transformers reads a text's outputs. That is the last token
// that is not padding, even where the padding token is real text, such as the end of a turn.
func (c *Config) PooledPosition(ids []int32) int {
	for i, id := range slices.Backward(ids) {
		if int(id) != c.padID {
			return i
		}
	}
	return 0
}

// DescribeClassifier changes the keys of a config.json so that they describe the model's classifier, if it has one.
func (c *Config) DescribeClassifier(settings map[string]json.RawMessage) {
	if c.Classifier == nil {
		return
	}
	class := c.classStem + sequenceClassifierClass
	switch {
	case c.Classifier.PerToken:
		class = c.classStem + tokenClassifierClass
	case c.textOnly:
		class = c.classStem + "Text" + sequenceClassifierClass
	}
	labels := map[int]string{}
	ids := map[string]int{}
	for id, label := range c.Classifier.Labels {
		labels[id] = label
		ids[label] = id
	}
	changes := map[string]any{"architectures": []string{class}, "id2label": labels, "label2id": ids}
	if c.Classifier.PerToken {
		changes["token_classification_bias"] = c.Classifier.Bias
	}
	for key, value := range changes {
		settings[key], _ = json.Marshal(value) // strings, numbers and booleans always encode
	}
	delete(settings, "num_labels")
}

// dropUnusedLanguageHead forgets an output layer that a classifier's files still hold, as transformers does.
func (f *Files) dropUnusedLanguageHead() {
	if f.Config.Classifier != nil {
		delete(f.Tensors, LanguageHead+WeightSuffix)
	}
}

// SetClassifier replaces the model's language head, or its classifier, by one with the given weights.
func (f *Files) SetClassifier(classifier Classifier, weights map[string]safetensors.Tensor) {
	before := f.Config.Shapes()
	f.Config.setClassifier(classifier)
	after := f.Config.Shapes()
	for name := range before {
		if after[name] == nil {
			delete(f.Tensors, name)
		}
	}
	maps.Copy(f.Tensors, weights)
}

// A ClassifierAdapter is an adapter that brings a classifier, which takes the place of the model's own head.
type ClassifierAdapter interface {
	Adapter
	// Classifier describes the head. The adapter declares its weights.
	Classifier() Classifier
}

// ClassifierUnder returns the classifier that the model runs under an adapter, or nil if it is then a language model.
// The adapter may be nil.
func (c *Config) ClassifierUnder(adapter Adapter) *Classifier {
	if withHead, hasHead := adapter.(ClassifierAdapter); hasHead {
		return new(withHead.Classifier())
	}
	return c.Classifier
}

// ActiveClassifier returns the classifier that the model runs, or nil if it is a language model.
func (m *Model) ActiveClassifier() *Classifier { return m.ClassifierUnder(m.Adapter) }

// Classify takes the last layer's output x [T, Hidden] to the active classifier's outputs [T, labels].
func (gr *Graph) Classify(x *g.Node) *g.Node {
	s := gr.scope("", nil)
	classifier := gr.model.ActiveClassifier()
	head := nn.Linear{Weight: s.Weight(classifier.Module + WeightSuffix)}
	if classifier.Bias {
		// An adapter that only scores is stored in the type of the products. Rounding makes training agree with it.
		head.Bias = g.Convert(g.Convert(s.Weight(classifier.Module+biasSuffix), s.MatmulType), g.F32)
	}
	// The kernels are made for wide outputs, and this product is too small to need them.
	return nn.Plain{MatmulType: s.MatmulType}.Project(gr.LastHidden(x), head)[0]
}
