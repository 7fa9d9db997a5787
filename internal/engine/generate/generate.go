// Package generate samples completions in batches, refilling the batch as rows finish.
package generate

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// Request asks for one completion.
type Request struct {
	Prompt []int32 // not empty, and shorter than the model's context
	Seed   uint64  // fixes its random numbers
	// Spent is how many of MaxTokens are used up already. One is always left.
	Spent int
	// Watch, if there is one, sees each token but the last. It ends the completion by returning why.
	// The margin is 0 unless the settings ask for margins.
	Watch func(token int32, margin float32) string
}

// Rollout is what was sampled for a Request.
type Rollout struct {
	Tokens            []int32 // with the stop token
	LogProbs, Entropy []float32
	Finish            string // Stop, Length, or what Watch said
	EndsInStopID      bool
}

// Why a completion ended.
const (
	Stop   = "stop"
	Length = "length"
)

// Settings hold for all requests.
type Settings struct {
	nn.Sampling
	MaxTokens   int
	StopIDs     []int32
	StopStrings []string
	TokenBytes  func(id int32) []byte // needed with StopStrings

	MaxRows     int // sampled side by side; 0 suits the device
	Stride      int // tokens of each row in one call of the device; 0 suits the device
	CacheTokens int // the most keys to hold, unless a single row needs more; 0 suits the memory
}

// Sampler holds the cache between calls. The model's weights may change between them.
type Sampler struct {
	Settings
	Model *model.Model

	cache xla.Values
	pages int
}

// Sample completes every request. After each token of the batch it tells progress, which may be nil,
// how many rows are done.
func (s *Sampler) Sample(ctx context.Context, requests []Request, progress func(rows int)) ([]Rollout, error) {
	s.fitDevice()
	rollouts := make([]Rollout, len(requests))
	rows := newRows(requests, rollouts, func(r Request) int { return min(max(1, s.MaxTokens-r.Spent), s.Model.Context-len(r.Prompt)) })
	wanted, needed := pagesFor(rows, s.MaxRows)
	plan := &scheduler{waiting: rows, maxRows: s.MaxRows, stride: s.Stride, pages: max(needed, min(wanted, nn.Pages(s.CacheTokens)))}
	if err := s.reserve(plan.pages); err != nil {
		return nil, err
	}
	for len(plan.waiting)+len(plan.active) > 0 {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if err := s.advance(ctx, plan, plan.admit()); err != nil {
			return nil, err
		}
		if progress != nil {
			progress(len(rows) - len(plan.waiting) - len(plan.active))
		}
	}
	return rollouts, nil
}

// advance gives each row of the batch its next tokens.
func (s *Sampler) advance(ctx context.Context, plan *scheduler, started []*prefix) error {
	if err := s.prefill(ctx, started, plan.active); err != nil {
		return err
	}
	if err := s.decode(plan.active); err != nil {
		s.Free() // it may hold NaN, which a weight of 0 would not cancel later
		return err
	}
	plan.retire()
	return nil
}

func (s *Sampler) record(r *row, token int32, logProb, entropy, margin float32) error {
	if sum := float64(logProb + entropy); math.IsNaN(sum) || math.IsInf(sum, 0) {
		return errors.New("the model's output is not finite: its weights are damaged or have diverged, or --temperature is too near 0")
	}
	r.Tokens, r.LogProbs, r.Entropy = append(r.Tokens, token), append(r.LogProbs, logProb), append(r.Entropy, entropy)
	r.known = len(r.Tokens)
	switch r.EndsInStopID = slices.Contains(s.StopIDs, token); {
	case r.EndsInStopID || s.completesStopString(r, token):
		r.Finish = Stop
	case len(r.Tokens) == r.end:
		r.Finish = Length
	case r.Watch != nil:
		r.Finish = r.Watch(token, margin)
	}
	return nil
}

// completesStopString adds token to the row's text, of which it keeps what a later match could start in.
func (s *Sampler) completesStopString(r *row, token int32) bool {
	if len(s.StopStrings)+len(r.stops) == 0 {
		return false
	}
	r.tail = append(r.tail, s.TokenBytes(token)...)
	longest := 0
	for _, stop := range slices.Concat(s.StopStrings, r.stops) {
		if bytes.Contains(r.tail, []byte(stop)) {
			return true
		}
		longest = max(longest, len(stop))
	}
	r.tail = r.tail[max(0, len(r.tail)-longest):]
	return false
}

// Mix makes one seed of two. It is SplitMix64's output function on the n-th state after seed, and
// must never change: stored rollouts are reproduced through it.
func Mix(seed, n uint64) uint64 {
	x := seed + (n+1)*0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// uniform is the random number in [0, 1) for the i-th token of the row's completion.
func (r *row) uniform(i int) float32 { return float32(Mix(r.Seed, uint64(i))>>40) / (1 << 24) }
