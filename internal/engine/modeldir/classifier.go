package modeldir

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// open maps the model's files. If the adapter has a classifier, that takes the place of the model's head.
func (s Stored) open() (*model.Files, error) {
	files, err := model.OpenFiles(s.Dir)
	if err != nil {
		return nil, err
	}
	if err := adapter.MergeClassifier(s.Adapter, files); err != nil {
		files.Close()
		return nil, err
	}
	return files, nil
}

// A Head is a classifier with its weights in host memory.
type Head struct {
	model.Classifier
	Tensors map[string]safetensors.Tensor
}

// ScalarHead returns the classifier with one output that training starts from: the model's own if it has one.
// A critic may start from a reward model's matrix, and the other way round. Any other head starts with outputs of 0.
func (s Stored) ScalarHead(perToken bool) (Head, error) {
	files, err := s.open()
	if err != nil {
		return Head{}, err
	}
	defer files.Close()
	own := files.Config.Classifier
	isScalar := own != nil && len(own.Labels) == 1
	head := Head{Classifier: files.Config.NewClassifier(1, perToken)}
	if isScalar && own.PerToken == perToken {
		head.Classifier = *own
	}
	head.Tensors = head.Zeros(files.Config.HiddenSize)
	if !isScalar {
		return head, nil
	}
	for _, weight := range own.Weights(files.Config.HiddenSize) {
		name := head.Module + strings.TrimPrefix(weight.Name, own.Module)
		if _, isWanted := head.Tensors[name]; isWanted {
			head.Tensors[name] = safetensors.FromFloats(files.Tensors[weight.Name].Floats(), weight.Dims...)
		}
	}
	return head, nil
}

// LoadMergedWith is [Stored.LoadMerged] with another head.
func (s Stored) LoadMergedWith(runtime model.Runtime, head Head) (*model.Model, error) {
	files, err := s.open()
	if err != nil {
		return nil, err
	}
	defer files.Close()
	files.SetClassifier(head.Classifier, head.Tensors)
	return s.uploadMerged(runtime, files)
}

func (s Stored) uploadMerged(runtime model.Runtime, files *model.Files) (*model.Model, error) {
	merge, err := adapter.ReadMerge(s.Adapter, files.Config)
	if err != nil {
		return nil, err
	}
	return runtime.UploadTrainable(s.Dir, files, merge)
}

// refuseClassifiers keeps adapters from being averaged without their heads.
func refuseClassifiers(dirs []string, config *model.Config) error {
	for _, dir := range dirs {
		described, err := adapter.Describe(dir, config)
		if err != nil {
			return err
		}
		if _, hasHead := described.(model.ClassifierAdapter); hasHead {
			return fmt.Errorf("%s has a head of its own, so it is averaged only as a whole model; leave out --adapter", dir)
		}
	}
	return nil
}
