package rounds

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

const reviewTemplate = "{question}\n\nHere is an attempt, which may or may not be right:\n{completion}\n\nReview it, and give your own final answer."

// An attempt is a rollout that could be shown. Turn counts those of its group and verdict.
type attempt struct {
	*group
	at, turn int
}

// attempts lists the rollouts with one verdict: first those of middling prompts, and each prompt's in turn.
func attempts(groups []*group, of func(*group) []int, stream *random.Stream) (all []attempt) {
	for _, g := range groups {
		for turn, at := range of(g) {
			all = append(all, attempt{g, at, turn})
		}
	}
	rank := func(a attempt) int {
		if rate := a.passRate(); rate >= 3.0/8 && rate <= 6.0/8 {
			return 0
		}
		return 1
	}
	random.Shuffle(stream, all)
	slices.SortStableFunc(all, func(a, b attempt) int { return cmp.Or(rank(a)-rank(b), a.turn-b.turn) })
	return all
}

// nextShare shows more correct attempts when the policy often spoils them.
func nextShare(share, keptRight float64) float64 { return clamp(share*(1.8-keptRight), 0.2, 0.8) }

func cipo(samples int, firstShare float64, review *template.Context) Rule {
	return remembering(func(s *Step, state *struct{ Share *float64 }) (*format.Batch, error) {
		groups, err := s.draw(samples, s.Prompts)
		if err != nil {
			return nil, err
		}
		share, stream := *cmp.Or(state.Share, &firstShare), s.stream("attempts")
		right, wrong := attempts(groups, func(g *group) []int { return g.right }, stream), attempts(groups, func(g *group) []int { return g.wrong }, stream)
		shownRight := min(len(right), max(int(math.Round(share*float64(len(groups)))), len(groups)-len(wrong)))
		var requests []*format.Batch
		for _, a := range slices.Concat(right[:shownRight], wrong[:min(len(wrong), len(groups)-shownRight)]) {
			text, none, err := review.Fill(a.rows, nil)
			if err != nil {
				return nil, err
			}
			request, err := template.WithQuestions(a.offshoot("review", a.at), text[a.at:a.at+1], none[a.at:a.at+1])
			if err != nil {
				return nil, err
			}
			requests = append(requests, format.LossPart.Fill(request, "review"))
		}
		reviews, err := s.draw(samples, requests...)
		if err != nil {
			return nil, err
		}
		rates := map[any][]float64{} // by whether the attempt was correct
		for _, g := range reviews {
			if shown := g.request.Value(format.ParentCorrect.Name(), 0); !math.IsNaN(g.passRate()) {
				rates[shown] = append(rates[shown], g.passRate())
			}
		}
		if rates[true] != nil {
			state.Share = new(nextShare(share, stat.Mean(rates[true], nil)))
		}
		rows := format.SetMetric(rowsOf(groups, reviews), "share_shown_correct", share)
		return format.SetMetric(format.SetMetric(rows, "wrong_to_right", stat.Mean(rates[false], nil)), "right_to_wrong", 1-stat.Mean(rates[true], nil)), nil
	})
}
