//go:build families

package model_test

import (
	"bytes"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/modeldir"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

func TestFamiliesMatchTransformersWithoutKernels(t *testing.T) {
	runtime := mt.Must(model.NewRuntime(mt.Device(t), "f32", model.NoKernels))(t)
	eachFamily(t, func(t *testing.T, s subject) { s.compare(t, runtime) })
}

// A mismatch of types shows only in bfloat16. That keeps 8 bits of each operand, which may even change a token's
// experts, so this compares all values together. A wrong formula moves them by far more.
func TestFamiliesStayNearTransformersInBF16(t *testing.T) {
	runtime := mt.Runtime(t, "bf16")
	eachFamily(t, func(t *testing.T, s subject) {
		got := s.backward(t, s.trainable(t, runtime), s.Full.EntropyBonus)
		var gotGrads, wantGrads []float64
		for name, want := range s.Full.Grads {
			gotGrads = append(gotGrads, got.Grads[name]...)
			wantGrads = append(wantGrads, want...)
		}
		logProbs := mt.Distance(got.LogProbs, s.Full.LogProbs)
		gradients := mt.Distance(gotGrads, wantGrads)

		var firstSampled, firstWanted []float32 // later tokens may follow another draw
		offset := 0
		for i, rollout := range s.sample(t, s.adapted(t, runtime, false)) {
			for j := 0; j < len(rollout.Tokens) && rollout.Tokens[j] == s.Examples[i].Completion[j]; j++ {
				firstSampled = append(firstSampled, rollout.LogProbs[j])
				firstWanted = append(firstWanted, float32(s.LoRA.LogProbs[offset+j]))
			}
			offset += len(rollout.Tokens)
		}
		sampled := mt.Distance(firstSampled, firstWanted)
		t.Logf("off by %.1e in %d sampled tokens, %.1e in scoring and %.1e in the gradients",
			sampled, len(firstSampled), logProbs, gradients)
		if len(firstSampled) == 0 || max(sampled, logProbs) > 0.03 || gradients > 0.25 {
			t.Fail()
		}
	})
}

func TestFamiliesAreExportedWhole(t *testing.T) {
	eachFamily(t, func(t *testing.T, s subject) {
		dir := t.TempDir()
		mt.Check(t, modeldir.Export(folder.At(dir), "F32", s.Stored))
		written := readTensors(t, filepath.Join(dir, model.WeightsFile))
		for name, want := range s.carried(t) {
			got := written[name]
			if got.DType != want.DType || !slices.Equal(got.Dims, want.Dims) || !bytes.Equal(got.Data, want.Data) {
				t.Errorf("%s has changed", name)
			}
		}

		m := mt.Must(mt.Runtime(t, "f32").Load(dir))(t)
		defer m.Free()
		examples := s.Objective().Examples
		scores := map[*train.Example][]float64{}
		keep := func(e *train.Example, found train.Scores) { scores[e] = found.LogProbs }
		mt.Check(t, train.Score(t.Context(), m, examples, train.Scoring{BatchTokens: 256}, keep))
		var got []float64
		for _, e := range examples {
			got = append(got, scores[e]...)
		}
		if gap := mt.MaxGap(got, s.LoRA.LogProbs); gap > float32Tolerance {
			t.Errorf("the merged model's log-probabilities are off by %g", gap)
		}
	})
}

func TestFamiliesSampleAlikeOnTwoDevicesOrRefuse(t *testing.T) {
	mt.Device(t) // it chooses XLA's flags
	runtime := mt.Must(model.NewRuntime(mt.Must(xla.Open("cpu", 2))(t).Joined(), "f32", "auto"))(t)
	eachFamily(t, func(t *testing.T, s subject) {
		_, err := mt.Must(model.ReadConfig(s.Dir))(t).Split(2)
		if err != nil && strings.Contains(err.Error(), "cannot be spread") {
			t.Skip(err)
		}
		s.compareSampling(t, s.adapted(t, runtime, false))
	})
}

// Gemma 4 and GPT-2 have further weights outside their layers, and Gemma 4 has a wider stream between layers.
// Qwen3.5 has weights of three dimensions, and rows that go on from the state of their prompt.
func TestFamiliesTrainShardedAndWithRecomputation(t *testing.T) {
	mt.Device(t) // it chooses XLA's flags
	runtime := mt.Must(model.OpenRuntime("cpu", "f32", 2))(t)
	for _, name := range []string{"gemma4", "gpt2", "qwen3_5"} {
		t.Run(name, func(t *testing.T) {
			s := newSubject(t, name)
			s.batchTokens = 100 // less than the longest row
			s.compareTraining(t, s.trainable(t, runtime), s.Full)
		})
	}
}

func TestFamiliesWithAnEmbeddingForEachLayerRefuseSoftPrefixes(t *testing.T) {
	config := mt.Must(model.ParseConfig(mt.ReadFamily(t, "gemma4").Config))(t)
	_, err := adapter.Read(mt.Dir(t, "llama-soft"), config)
	mt.WantError(t, err, "soft prefixes are not supported")
}

func score(t *testing.T, m *model.Model, e *train.Example, scoring train.Scoring) (scores train.Scores) {
	scoring.BatchTokens = 256
	keep := func(_ *train.Example, found train.Scores) { scores = found }
	mt.Check(t, train.Score(t.Context(), m, []*train.Example{e}, scoring, keep))
	return scores
}

// The logits of a teacher's top tokens are computed apart from the target's. Gemma 2 caps them.
// Granite scales them.
func TestFamiliesGiveTopTokensTheirCappedAndScaledLogits(t *testing.T) {
	for _, name := range []string{"gemma2", "granite"} {
		s := newSubject(t, name)
		m := mt.Must(mt.Runtime(t, "f32").Load(s.Dir))(t)
		t.Cleanup(m.Free)
		example := s.Objective().Examples[0]
		scores := score(t, m, example, train.Scoring{Likeliest: m.VocabSize})
		var totals []float64
		for logProbs := range slices.Chunk(scores.TopLogProbs, m.VocabSize) {
			total := 0.0
			for _, logProb := range logProbs {
				total += math.Exp(logProb)
			}
			totals = append(totals, total)
		}
		if gap := mt.MaxGap(totals, slices.Repeat([]float64{1}, len(example.Scored))); gap > float32Tolerance {
			t.Errorf("%s: the probabilities of all tokens add up to %g more or less than 1", name, gap)
		}
	}
}

// Gemma scales its table, Granite scales whatever it is given, and GPT-2 adds positions to it.
func TestFamiliesReadANewSoftPrefixAsTheTokensThatItCopies(t *testing.T) {
	const seed = 1
	pool := adapter.SoftPrefixes{Count: 1, Length: 3}
	for _, name := range []string{"gemma2", "granite", "gpt2"} {
		s := newSubject(t, name)
		files := mt.Must(model.OpenFiles(s.Dir))(t)
		t.Cleanup(files.Close)
		m := mt.Must(mt.Runtime(t, "f32").Load(s.Dir))(t)
		t.Cleanup(m.Free)
		example := s.Objective().Examples[0]
		prompt := example.Prompt

		stream := random.New("soft prefixes", seed)
		var copied []int32
		for range pool.Length {
			copied = append(copied, int32(stream.Below(int64(m.VocabSize))))
		}
		example.Prompt = slices.Concat(copied, prompt)
		want := score(t, m, example, train.Scoring{}).LogProbs

		mt.Check(t, adapter.NewSoftPrefixes(pool, files, seed).AttachTo(m, graph.F32))
		example.Prompt = pool.Before(m.Config, 0, prompt)
		if gap := mt.MaxGap(score(t, m, example, train.Scoring{}).LogProbs, want); gap > float32Tolerance {
			t.Errorf("%s: the log-probabilities are off by %g", name, gap)
		}
	}
}
