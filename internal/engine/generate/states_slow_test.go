//go:build families

package generate

import (
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func TestFamiliesWithStatesTakeTurnsAsOnAGPU(t *testing.T) {
	m := loadHybrid(t, mt.Must(model.NewRuntime(mt.Device(t), "f32", model.NoKernels))(t))
	requests, stops := crowd(3)
	settings := Settings{
		Sampling: warm, StopIDs: stops, MaxRows: 4, CacheTokens: 1024, TokensPerCall: 4, Overlap: true, FewShapes: true,
	}
	rollouts := takeTurns(t, &Sampler{Settings: settings, Model: m}, requests, goOn)
	checkAgainstTheTrainer(t, loadHybrid(t, mt.Runtime(t, "f32")), requests, rollouts)
}

func TestFamiliesWithStatesPrefillInPassesWithoutKernels(t *testing.T) {
	runtime := mt.Must(model.NewRuntime(mt.Device(t), "f32", model.NoKernels))(t)
	for _, family := range []string{"qwen3_5", "lfm2"} {
		t.Run(family, func(t *testing.T) { checkPromptsCutBetweenPasses(t, runtime, family) })
	}
}
