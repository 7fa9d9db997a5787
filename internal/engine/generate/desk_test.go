package generate

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// talk has each request take three turns, and calls between after each.
func talk(t *testing.T, s *Sampler, requests []Request, between func(thread, turn int)) []Rollout {
	t.Helper()
	defer s.Free()
	desk, rollouts, done := NewDesk(2), make([]Rollout, len(requests)), make(chan struct{})
	var threads sync.WaitGroup
	for i, r := range requests {
		threads.Go(func() {
			thread := desk.Open(t.Context(), s, r.Prompt, r.Seed, 50)
			defer thread.Close(t.Context())
			for turn := range 3 {
				thread.Give(slices.Repeat([]int32{int32(20 + i)}, (i+turn)%3*5))
				if thread.Continue(t.Context(), 6, nil) != nil {
					return
				}
				between(i, turn)
			}
			rollouts[i] = thread.Rollout
		})
	}
	go func() { threads.Wait(); close(done) }()
	if err := desk.Serve(t.Context(), done); err != nil {
		t.Fatal(err)
	}
	return rollouts
}

func TestTurnsAgreeWithTheTrainerAndNotWithTheirTiming(t *testing.T) {
	requests, stops := crowd(12)
	for _, engine := range mt.Engines(t, "f32") {
		for _, name := range []string{"llama", "mistral"} {
			m, settings := mt.Load(t, engine, name), Settings{Sampling: warm, StopIDs: stops}
			if engine.Kernels == model.NoKernels {
				if name == "llama" {
					continue
				}
				settings.Stride, requests = 4, requests[:4] // as on a GPU
			}
			want := talk(t, &Sampler{Settings: settings, Model: m}, requests, func(int, int) {})
			for i, r := range want {
				for at, token := range scored(t, m, 1, [][]int32{requests[i].Prompt}, [][]int32{r.Tokens})[0].Tokens {
					if gap := mt.MaxGap([]float64{token.LogProb}, []float64{float64(r.LogProbs[at])}); r.LogProbs[at] != 0 && gap > 1e-3 {
						t.Fatalf("%s, %s, thread %d, token %d: they differ by %g", engine, name, i, at, gap)
					}
				}
			}
			if engine.Kernels == model.NoKernels {
				continue
			}
			// Thread 0 pauses with its pages until thread 2 is done, and there are too few for both.
			settings.MaxRows, settings.CacheTokens = 3, 1
			passed := make(chan struct{})
			got := talk(t, &Sampler{Settings: settings, Model: m}, requests[:3], func(thread, turn int) {
				if thread == 0 {
					<-passed
				} else if time.Sleep(time.Millisecond); thread == 2 && turn == 2 {
					close(passed)
				}
			})
			if !reflect.DeepEqual(got, want[:3]) {
				t.Errorf("%s, %s: the rollouts differ in a small cache", engine, name)
			}
		}
	}
}

func TestACancelledThreadOrdersNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	desk := NewDesk(64)
	for range 64 {
		thread := desk.Open(ctx, nil, []int32{1}, 0, 9)
		if thread.Continue(ctx, 1, nil) == nil {
			t.Fatal("a turn was taken")
		}
		thread.Close(ctx)
	}
	if n := len(desk.orders); n > 0 {
		t.Errorf("%d orders would run, some of them for threads that were never opened", n)
	}
}
