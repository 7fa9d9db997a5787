package rounds

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
)

// A controller steers the replays of the groups with some number of correct rollouts towards a pass rate of a half.
type controller struct {
	Rate  float64 // their running pass rate
	Share float64 // of a rollout that is replayed
	Wait  int     // updates before Share may move again
}

// observe takes a replay's pass rate. More of a correct rollout helps, and more of a wrong one hinders.
func (c *controller) observe(rate float64, fromCorrect bool) {
	if c.Rate = 0.95*c.Rate + 0.05*rate; c.Wait > 0 {
		c.Wait--
	} else if math.Abs(c.Rate-0.5) > 0.03 {
		move := 0.05
		if c.Rate > 0.5 == fromCorrect {
			move = -move
		}
		c.Share, c.Wait = clamp(c.Share+move, 0.05, 0.95), 5
	}
}

var signalNames = [...]string{"reward_entropy", "group_survival", "mean_squared_advantage", "contrast_pairs"}

// signal measures in four ways how much a group of these verdicts can teach.
func signal(right, wrong float64) [len(signalNames)]float64 {
	size := right + wrong
	p := right / size
	return [...]float64{stat.Entropy([]float64{p, 1 - p}) / math.Ln2, 1 - math.Pow(p, size) - math.Pow(1-p, size), right * wrong / math.Pow(max(1, size-1), 2), right * wrong}
}

// replay is a request to go on from a share of a rollout's tokens, or of its turns if it is an episode. It is nil if there is only one.
func (g *group) replay(at int, share float64) (_ *format.Batch, err error) {
	row := g.rows.Slice(at, at+1)
	tokens, tokensErr := format.Tokens.Get(row)
	spans, single, spansErr := format.TurnSpans.Optional(row)
	if err := cmp.Or(tokensErr, spansErr); err != nil {
		return nil, err
	}
	units := len(tokens[0])
	if !single[0] {
		units = len(spans[0]) / 2
	}
	if units < 2 {
		return nil, nil
	}
	request, replayed := g.offshoot("replay", at), int(clamp(share*float64(units)+1e-9, 1, float64(units-1)))
	if !single[0] {
		request = inherit(format.EnvSeed, row, format.PrefixSpans.Fill(request, spans[0][:2*replayed]), &err)
		replayed = min(len(tokens[0]), max(0, int(spans[0][2*replayed-1])))
	}
	return format.PrefixTokens.Fill(request, tokens[0][:replayed]), err
}

func prefixSampling(samples int) Rule {
	return remembering(func(s *Step, state *map[int]*controller) (*format.Batch, error) {
		groups, err := s.draw(samples, s.Prompts)
		if err != nil {
			return nil, err
		} else if *state == nil {
			*state = map[int]*controller{}
		}
		var requests []*format.Batch
		parents, stream := map[any]*group{}, s.stream("replay")
		for _, g := range groups {
			rare := g.right
			if g.passRate() >= 0.75 {
				rare = g.wrong
			} else if !(g.passRate() <= 0.25) {
				continue
			}
			if len(rare) == 0 {
				continue
			}
			at := rare[stream.Below(int64(len(rare)))]
			if (*state)[len(g.right)] == nil {
				(*state)[len(g.right)] = &controller{Rate: 0.5, Share: 0.5}
			}
			if request, err := g.replay(at, (*state)[len(g.right)].Share); err != nil {
				return nil, err
			} else if request != nil {
				parents[g.name], requests = g, append(requests, request)
			}
		}
		replays, err := s.draw(samples, requests...)
		if err != nil {
			return nil, err
		}
		var rates []float64
		for _, g := range replays {
			if parent := parents[g.request.Value(format.ParentGroup.Name(), 0)]; !math.IsNaN(g.passRate()) {
				(*state)[len(parent.right)].observe(g.passRate(), parent.passRate() < 0.5)
				rates = append(rates, g.passRate())
			}
		}
		for _, g := range append(groups, replays...) {
			if err := g.leaveOutIf(!g.mixed()); err != nil {
				return nil, err
			}
			for i, value := range signal(float64(len(g.right)), float64(len(g.wrong))) {
				g.rows = format.SetMetric(g.rows, signalNames[i], value)
			}
		}
		return format.SetMetric(rowsOf(groups, replays), "replay_pass_rate", stat.Mean(rates, nil)), nil
	})
}
