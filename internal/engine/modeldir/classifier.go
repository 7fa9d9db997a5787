package modeldir

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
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

// LoadMergedWith is [Stored.LoadMerged] for a model that gets a new classifier, all of whose outputs start at 0.
func (s Stored) LoadMergedWith(runtime model.Runtime, classifier model.Classifier) (*model.Model, error) {
	files, err := s.open()
	if err != nil {
		return nil, err
	}
	defer files.Close()
	files.SetClassifier(classifier, classifier.Zeros(files.Config.HiddenSize))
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
