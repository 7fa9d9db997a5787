package policy

// This file finds the critic that update --critic trains beside a run's policy.

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// CriticFolder is the subfolder of a policy or a checkpoint that holds the critic's.
const CriticFolder = "critic"

// CriticBaseKey is the fixed setting with the fingerprint of --critic-model.
const CriticBaseKey = "the critic's base model"

// CriticBase returns the weights that the critic of a run starts from: the named model, or else the run's own base.
func (f Finder) CriticBase(s Source, name string) (Weights, error) {
	if name == "" {
		return s.Base, nil
	}
	base, err := f.findByName(name, "")
	if err != nil {
		return Weights{}, err
	}
	return base, checkSameTokens(s.Base, base)
}

// checkSameTokens refuses a critic to which the policy's token ids mean something else.
func checkSameTokens(policy, critic Weights) error {
	config, err := model.ReadConfig(policy.Model.Dir)
	if err != nil {
		return err
	}
	ofPolicy, err := tokenizer.Load(policy.Model.Dir)
	if err != nil {
		return err
	}
	ofCritic, err := tokenizer.Load(critic.Model.Dir)
	if err != nil {
		return err
	}
	const skipSpecial = false
	for id := range int32(config.VocabSize) {
		want := ofPolicy.Decode([]int32{id}, skipSpecial)
		got := ofCritic.Decode([]int32{id}, skipSpecial)
		if want != "" && got != want { // a reward model often has one more token, for padding
			return fmt.Errorf("a critic reads the policy's token ids, and %s has another tokenizer: token %d is %q, not %q",
				critic, id, got, want)
		}
	}
	return nil
}

// FixCriticBase has a resume refuse another --critic-model, and protects it from pruning by its own run.
func FixCriticBase(s *cli.Stage, name string, base Weights) error {
	if name == "" {
		s.Fix(CriticBaseKey, "the policy's")
		return nil
	}
	if err := base.Keep(s.Warnf); err != nil {
		return err
	}
	fingerprint, err := base.Stored().Fingerprint()
	s.Fix(CriticBaseKey, "of fingerprint "+fingerprint)
	return err
}

// CriticOf returns the critic in a policy's folder, given what it started from. The folder of version 0 is "".
func CriticOf(base Weights, policyFolder string) (Weights, error) {
	if policyFolder == "" {
		return base, nil
	}
	folder := filepath.Join(policyFolder, CriticFolder)
	if _, err := os.Stat(folder); err != nil {
		return Weights{}, fmt.Errorf("%s has no critic; update --critic trains one, from the run's first step", policyFolder)
	}
	return Source{Base: base}.Version(run.Policy{Folder: folder})
}
