package adapter

// This file has the adapter of a reward model or a critic: a LoRA, and a classifier that is trained whole.
// PEFT calls that a module to save.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// PEFT's task types for classifiers.
const (
	sequenceTask = "SEQ_CLS"
	tokenTask    = "TOKEN_CLS"
)

// classifierModules are the names that PEFT gives as modules_to_save for those tasks, whichever the model has.
var classifierModules = []string{"classifier", "score"}

// savedSuffix keeps the names of the adapter's classifier apart from those of the model's own, which it replaces.
const savedSuffix = ".modules_to_save"

// withClassifier is an adapter of the model's body, together with a classifier.
type withClassifier struct {
	Adapter
	head model.Classifier // with the names that it has in a whole model
}

// Classifier implements [model.ClassifierAdapter].
func (w withClassifier) Classifier() model.Classifier {
	saved := w.head
	saved.Module += savedSuffix
	return saved
}

// Shapes implements [model.Adapter].
func (w withClassifier) Shapes(config *model.Config) map[string][]int {
	shapes := w.Adapter.Shapes(config)
	for _, weight := range w.Classifier().Weights(config.HiddenSize) {
		shapes[weight.Name] = weight.Dims
	}
	return shapes
}

func (w withClassifier) String() string { return w.Adapter.String() + " and its head" }

func (w withClassifier) peftConfig(config *model.Config) map[string]any {
	settings := w.Adapter.peftConfig(config)
	settings["modules_to_save"] = classifierModules
	settings["task_type"] = sequenceTask
	if w.head.PerToken {
		settings["task_type"] = tokenTask
	}
	return settings
}

func (w withClassifier) inFile(config *model.Config) map[string]fileTensor {
	tensors := w.Adapter.inFile(config)
	for _, weight := range w.Classifier().Weights(config.HiddenSize) {
		part := strings.TrimPrefix(weight.Name, w.Classifier().Module)
		tensors[weight.Name] = fileTensor{key: keyPrefix + w.head.Module + part, dims: weight.Dims}
	}
	return tensors
}

// BodyOf returns an adapter without its classifier.
func BodyOf(adapter Adapter) Adapter {
	if with, hasClassifier := adapter.(withClassifier); hasClassifier {
		return with.Adapter
	}
	return adapter
}

// WithClassifier returns the adapter with a classifier. Weights has its weights, by their names in a whole model.
func (s Stored) WithClassifier(head model.Classifier, weights map[string]safetensors.Tensor) Stored {
	tensors := maps.Clone(s.Tensors) // any weights of an earlier classifier stay, but are no longer declared
	for name, tensor := range weights {
		saved := head.Module + savedSuffix + strings.TrimPrefix(name, head.Module)
		tensors[saved] = safetensors.FromFloats(tensor.Floats(), tensor.Dims...)
	}
	return Stored{Adapter: withClassifier{Adapter: BodyOf(s.Adapter), head: head}, Tensors: tensors}
}

// MergeClassifier puts the classifier of the adapter in dir, if it has one, in the place of the model's head.
func MergeClassifier(dir string, files *model.Files) error {
	stored, err := Read(dir, files.Config)
	with, hasClassifier := stored.Adapter.(withClassifier)
	if err != nil || !hasClassifier {
		return err
	}
	weights := map[string]safetensors.Tensor{}
	for name, tensor := range stored.Tensors {
		if part, inHead := strings.CutPrefix(name, with.Classifier().Module); inHead {
			weights[with.head.Module+part] = tensor
		}
	}
	files.SetClassifier(with.head, weights)
	return nil
}

// A bodyReader is an entry of readers.
type bodyReader = func(configPath string, keys []string, config *model.Config) (Adapter, error)

// readWithClassifier reads an adapter that may have a classifier. It leaves the other weights to readBody.
func readWithClassifier(
	readBody bodyReader, configPath string, file *safetensors.File, config *model.Config,
) (Adapter, error) {
	keys := slices.Sorted(maps.Keys(file.Tensors))
	head, err := findClassifier(configPath, file, config)
	if err != nil {
		return nil, err
	}
	if head == nil {
		return readBody(configPath, keys, config)
	}
	inHead := func(key string) bool { return strings.HasPrefix(key, keyPrefix+head.Module+".") }
	var headKeys []string
	for _, weight := range head.Weights(config.HiddenSize) {
		headKeys = append(headKeys, keyPrefix+weight.Name)
	}
	for _, key := range keys {
		if inHead(key) && !slices.Contains(headKeys, key) {
			return nil, fmt.Errorf("%s: the key %q is not supported; the head can only be saved whole", configPath, key)
		}
	}
	body, err := readBody(configPath, slices.DeleteFunc(keys, inHead), config)
	if err != nil {
		return nil, err
	}
	if _, isLoRA := body.(LoRA); !isLoRA {
		return nil, fmt.Errorf("%s: a classifier with %s is not supported", configPath, body)
	}
	return withClassifier{Adapter: body, head: *head}, nil
}

// findClassifier returns the classifier whose weights are in an adapter's file, or nil.
func findClassifier(configPath string, file *safetensors.File, config *model.Config) (*model.Classifier, error) {
	var settings struct {
		Task  string   `json:"task_type"`
		Saved []string `json:"modules_to_save"`
	}
	if err := jsonfile.Read(configPath, &settings); err != nil {
		return nil, err
	}
	for _, module := range settings.Saved {
		// Newer versions of PEFT also name a layer that only encoders have.
		if !slices.Contains(classifierModules, module) && module != "pre_classifier" {
			return nil, fmt.Errorf("%s: modules_to_save is not supported for %s, but only for a classifier's head",
				configPath, module)
		}
	}
	own := config.Classifier
	namesTask := settings.Task == sequenceTask || settings.Task == tokenTask
	perToken := settings.Task == tokenTask || !namesTask && own != nil && own.PerToken
	module := config.NewClassifier(1, perToken).Module
	matrix, found := file.Tensors[keyPrefix+module+model.WeightSuffix]
	if !found && namesTask && own == nil {
		return nil, fmt.Errorf("%s: task_type is %s, but neither the adapter nor its model has the weight %s",
			configPath, settings.Task, module+model.WeightSuffix)
	}
	if !found {
		return nil, nil
	}
	if len(matrix.Dims) != 2 || matrix.Dims[0] < 1 {
		return nil, fmt.Errorf("%s: the adapter's head has shape %v", configPath, matrix.Dims)
	}
	head := config.NewClassifier(matrix.Dims[0], perToken)
	if perToken {
		_, head.Bias = file.Tensors[keyPrefix+module+".bias"]
	}
	if own != nil && len(own.Labels) == len(head.Labels) {
		head.Labels = own.Labels
		head.ProblemType = own.ProblemType
	}
	return &head, nil
}
