package generate

import (
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func TestWithOverlapTheDeviceHasItsNextCallBeforeTheHostReads(t *testing.T) {
	const calls, tokensPerCall = 4, 3
	settings := Settings{Sampling: warm, MaxTokens: calls * tokensPerCall, TokensPerCall: tokensPerCall, Overlap: true}
	s := &Sampler{Settings: settings, Model: mt.Load(t, mt.Runtime(t, "f32"), "llama")}
	defer s.Free()
	s.fitDevice()
	mt.Check(t, s.reserve(cacheSize{pages: 1}))
	batch := s.newBatcher(cacheSize{pages: 1})
	defer batch.close()

	r := newRows([]Request{{Prompt: []int32{9}}}, make([]Rollout, 1), s.tokenLimit)[0]
	r.Watch = func(int32, float32) string {
		beingRead := (len(r.Tokens)-1)/tokensPerCall + 1
		launched := r.cached / tokensPerCall
		if launched != min(beingRead+1, calls) {
			t.Errorf("call %d is read when %d have been launched", beingRead, launched)
		}
		return ""
	}
	batch.enqueue(r)
	for batch.busy() {
		mt.Check(t, batch.step(t.Context()))
	}
	if len(r.Tokens) != settings.MaxTokens {
		t.Errorf("got %d tokens", len(r.Tokens))
	}
}
