package generate

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A simulation runs a scheduler on a pretend device, whose KV cache records whose token each slot holds.
type simulation struct {
	*scheduler
	t       rapid.TB
	overlap bool
	rows    []*row
	stopsAt map[*row]int // the length at which each row's turn stops
	slots   map[int32]cachedToken
	unread  []share
	// stored records, for each slot of recurrent states, the last token that its state has read.
	stored map[int32]cachedToken

	calls, decoded, prefilled int
}

type cachedToken struct {
	sequence *nn.Sequence
	index    int
	inVain   bool // it was sampled after its row had stopped
}

func (s *simulation) busy() bool { return s.unfinished() > 0 || len(s.unread) > 0 }

// step does what a batcher's does, and returns the batch.
func (s *simulation) step() []*row {
	batch := s.nextBatch()
	if len(batch) > s.maxRows || len(batch) == 0 && len(s.unread) == 0 {
		s.t.Fatalf("the batch has %d rows, and %d are unfinished", len(batch), s.unfinished())
	}
	for _, token := range takeUncached(batch) {
		s.slots[token.slot] = cachedToken{sequence: token.context.Own.Sequence, index: token.context.Own.To - 1}
		s.advanceState(token.context, token.states, false)
		s.prefilled++
	}
	var launched []share
	for place, r := range batch {
		if r.pending > 0 && s.unread[r.place].row != r {
			s.t.Fatalf("row %d would go on from another row's token", r.arrival)
		}
		first := r.planned()
		launched = append(launched, r.launch(place, s.tokensPerCall))
		for i := first; i < r.planned(); i++ {
			s.slots[r.own.Slot(i)] = cachedToken{sequence: &r.own, index: i, inVain: i >= s.stopsAt[r]}
			s.advanceState(r.contextAt(i), r.decodingSlots(i), i >= s.stopsAt[r])
		}
	}
	s.calls++
	if s.overlap {
		launched, s.unread = s.unread, launched
	}
	s.collect(launched)
	return batch
}

// advanceState fails unless a token that counts goes on from the state after the token before it.
func (s *simulation) advanceState(context nn.Context, slots model.StateSlots, inVain bool) {
	if !s.needs.recurrent {
		return
	}
	var want cachedToken // nothing precedes the first token of a text
	switch {
	case context.Own.To > 1:
		want = cachedToken{sequence: context.Own.Sequence, index: context.Own.To - 2}
	case context.Shared.To > 0:
		want = cachedToken{sequence: context.Shared.Sequence, index: context.Shared.To - 1}
	}
	if got := s.stored[slots.Load]; got != want && !inVain {
		s.t.Fatalf("token %d loads the state %+v, and not %+v", context.Own.To-1, got, want)
	}
	if slots.Store < 0 || int(slots.Store) >= s.states.size {
		s.t.Fatalf("there is no slot %d", slots.Store)
	}
	s.stored[slots.Store] = cachedToken{sequence: context.Own.Sequence, index: context.Own.To - 1, inVain: inVain}
}

// checkAllFree fails unless every page and every slot is free.
func (s *simulation) checkAllFree() {
	if s.pool.free() != s.pool.size || s.states.free() != s.states.size {
		s.t.Fatalf("%d of %d pages and %d of %d slots are free", s.pool.free(), s.pool.size, s.states.free(), s.states.size)
	}
}

func (s *simulation) collect(shares []share) {
	for _, share := range shares {
		if !share.arrive() {
			continue
		}
		r := share.row
		tokens := min(share.tokens, s.stopsAt[r]-len(r.Tokens))
		r.Give(make([]int32, tokens))
		s.decoded += tokens
		if len(r.Tokens) == s.stopsAt[r] {
			s.endTurn(r)
		}
	}
}

// check fails unless each page has one owner or is free, and each row finds its own tokens in its pages.
func (s *simulation) check(batch []*row) {
	groups := gather.By(batch, func(r *row) *sharedPrompt { return r.shared })
	if !slices.Equal(slices.Concat(groups...), batch) {
		s.t.Fatalf("the rows of a prompt are not side by side")
	}
	cached := map[*nn.Sequence]int{}
	for _, r := range s.rows {
		cached[&r.own] = min(r.cached, len(r.Tokens))
		cached[&r.shared.Sequence] = 0
		if r.shared.cached {
			cached[&r.shared.Sequence] = len(r.shared.tokens)
		} else if r.holdsPages() {
			s.t.Fatalf("row %d has lost its prompt", r.arrival)
		}
	}
	pages := slices.Clone(s.pool.returned)
	for sequence, tokens := range cached {
		pages = append(pages, sequence.Pages...)
		for i := range tokens {
			if got := s.slots[sequence.Slot(i)]; got != (cachedToken{sequence: sequence, index: i}) {
				s.t.Fatalf("the slot of token %d holds %+v", i, got)
			}
		}
	}
	slices.Sort(pages)
	for i, page := range pages {
		if int(page) != i {
			s.t.Fatalf("page %d is lost or has two owners", i)
		}
	}
	if len(pages) != int(s.pool.nextFresh) || len(pages) > s.pool.size {
		s.t.Fatalf("%d pages are known, %d were handed out, and there are %d", len(pages), s.pool.nextFresh, s.pool.size)
	}
}

func newSimulation(t rapid.TB, promptLengths []int, limit int) *simulation {
	requests := make([]Request, len(promptLengths))
	for i, length := range promptLengths {
		requests[i].Prompt = make([]int32, length)
	}
	return &simulation{
		scheduler: &scheduler{},
		t:         t,
		rows:      newRows(requests, make([]Rollout, len(requests)), func(Request) int { return limit }),
		stopsAt:   map[*row]int{},
		slots:     map[int32]cachedToken{},
		stored:    map[int32]cachedToken{},
	}
}

func randomSimulation(t *rapid.T) (s *simulation, number func(name string, from, to int) int) {
	number = func(name string, from, to int) int { return rapid.IntRange(from, to).Draw(t, name) }
	prompts := make([]int, number("rows", 1, 20))
	for i := range prompts {
		prompts[i] = 1 + 13*number("prompt", 0, 5)
	}
	s = newSimulation(t, prompts, 30*number("limit", 1, 10))
	s.maxRows = number("batch", 1, 12)
	s.tokensPerCall = 1
	runsAhead := number("device", 0, 3) > 0 // otherwise it is a CPU, where a session has no checkpoint
	if runsAhead {
		s.tokensPerCall = number("tokens per call", 3, 20)
		s.overlap = rapid.Bool().Draw(t, "overlap")
	}
	wanted, needed := pagesFor(s.rows, s.maxRows)
	s.pool.size = number("pages", needed, wanted)
	if rapid.Bool().Draw(t, "recurrent") {
		s.needs = stateNeeds{recurrent: true, runsAhead: runsAhead}
		s.states.size = number("states", statesForOneRow, statesForOneRow*s.maxRows)
	}
	return s, number
}

func TestTheSchedulerFinishesEveryRowAndNeverSharesAPage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, number := randomSimulation(t)
		total := 0
		for _, r := range s.rows {
			s.stopsAt[r] = r.limit - number("unused tokens", 0, r.limit-1)
			total += s.stopsAt[r]
			s.enqueue(r)
		}
		for s.busy() {
			s.check(s.step())
			if s.calls > 3*total {
				t.Fatalf("%d tokens are not done after %d calls", total, s.calls)
			}
		}
		if s.decoded != total {
			t.Fatalf("%d of %d tokens were decoded", s.decoded, total)
		}
		s.checkAllFree()
	})
}

// Paused sessions come back at random, and need not come back at all until every other session has had its turn.
func TestTheSchedulerFinishesEverySession(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, number := randomSimulation(t)
		random := rand.New(rand.NewPCG(uint64(number("seed", 0, 1<<30)), 0))
		for _, r := range s.rows {
			r.arrival = random.IntN(1000)*len(s.rows) + r.arrival // sessions of one prompt need not open together
			r.turnEnded = make(chan struct{}, 1)
			r.turnEnded <- struct{}{}
		}
		comeBack := func(r *row) {
			<-r.turnEnded
			r.Give(make([]int32, random.IntN(40)))
			room := r.limit - len(r.Tokens)
			if room <= 0 {
				s.release(r)
				return
			}
			r.startTurn(1+random.IntN(room), nil)
			s.stopsAt[r] = len(r.Tokens) + 1 + random.IntN(r.turnEnd-len(r.Tokens))
			s.enqueue(r)
		}
		slowness := number("slowness", 1, 30)
		for slices.ContainsFunc(s.rows, func(r *row) bool { return r.shared.users > 0 }) {
			for _, r := range s.rows {
				if len(r.turnEnded) > 0 && random.IntN(slowness) == 0 {
					comeBack(r)
				}
			}
			if random.IntN(100) == 0 { // the cache grows
				s.collect(s.unread)
				s.unread = nil
				s.resize(cacheSize{pages: s.pool.size + 1, states: s.states.size})
				clear(s.stored)
				clear(s.slots)
			}
			if s.busy() {
				s.check(s.step())
			}
			if s.calls > 3*len(s.rows)*s.rows[0].limit {
				t.Fatalf("the sessions are not done after %d calls", s.calls)
			}
		}
		s.checkAllFree()
	})
}

// The cache holds 16 rows at their limit, so a scheduler that reserved the limit would decode at most 16 at once.
func TestAFullCacheRunsMoreRowsThanFitAtTheirLimitAndPrefillsLittleAgain(t *testing.T) {
	const rows, limit, fitting = 256, 2048, 16
	for name, c := range map[string]struct {
		shortest, longest   int
		leastRows, mostRedo float64 // for each call, and for each decoded token
	}{
		"short rows":   {50, 400, 2.5 * fitting, 0},
		"mixed rows":   {50, limit, 2 * fitting, 0.2},
		"longest rows": {limit, limit, 1.5 * fitting, 0.5},
	} {
		s := newSimulation(t, slices.Repeat([]int{1}, rows), limit)
		s.scheduler = &scheduler{maxRows: 64, tokensPerCall: 8, pool: pagePool{size: fitting * nn.Pages(limit)}}
		s.overlap = true
		random := rand.New(rand.NewPCG(1, 2))
		for _, r := range s.rows {
			s.stopsAt[r] = c.shortest + random.IntN(c.longest-c.shortest+1)
			s.enqueue(r)
		}
		for s.busy() {
			s.step()
		}
		atOnce := float64(s.decoded) / float64(s.calls*s.tokensPerCall)
		redone := float64(s.prefilled) / float64(s.decoded)
		t.Logf("%s: %.1f rows at once, and %.2f tokens prefilled again for each decoded one", name, atOnce, redone)
		if atOnce < c.leastRows || redone > c.mostRedo {
			t.Errorf("%s: want at least %g rows, and at most %g tokens", name, c.leastRows, c.mostRedo)
		}
	}
}

func TestAPausedSessionKeepsItsPagesForAWhile(t *testing.T) {
	const limit = 400
	s := newSimulation(t, []int{1, 1, 1}, limit)
	s.scheduler = &scheduler{maxRows: 3, tokensPerCall: 1, pool: pagePool{size: nn.Pages(limit + 100)}}
	paused, running, late := s.rows[0], s.rows[1], s.rows[2]
	paused.turnEnded = make(chan struct{}, 1)
	paused.Give(make([]int32, 290))
	s.stopsAt = map[*row]int{paused: 300, running: limit, late: limit}
	s.enqueue(paused)
	s.enqueue(running)
	for len(paused.turnEnded) == 0 {
		s.step()
	}
	s.enqueue(late)
	waited := 0
	for ; !slices.Contains(s.step(), late); waited++ {
		if !paused.holdsPages() {
			t.Fatal("the session lost its pages to no one")
		}
	}
	if waited != patience || paused.holdsPages() || !running.holdsPages() {
		t.Errorf("the late row waited %d steps; the paused session has %d pages", waited, len(paused.own.Pages))
	}
}
