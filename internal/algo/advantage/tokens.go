package advantage

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// byPolarity starts from GRPO. It multiplies the advantage by 1 + tilt for tokens whose push
// raises the entropy, and by 1 - tilt for those whose push lowers it.
func byPolarity(exact bool, needs Need, tiltOf func(s *Step, flows []float64) float64) Estimator {
	if needs |= Rewards | Peers | Polarities; !exact {
		needs = needs&^Polarities | LogProbs | Entropies
	}
	flow := func(r *Rollout, t int) float64 {
		if exact {
			return r.Advantage * r.Polarity[t]
		}
		p := math.Exp(r.LogProbs[t])
		return r.Advantage * -p * (1 - p) * (r.LogProbs[t] + r.Entropy[t])
	}
	return Estimator{needs, func(s *Step) error {
		var flows []float64
		for _, g := range s.Groups {
			g.grpo(grpoEps)
			for _, r := range g {
				for t := range r.Length {
					flows = append(flows, flow(r, t))
				}
			}
		}
		tilt := tiltOf(s, flows)
		s.Report("polarity_tilt", tilt)
		for _, r := range s.All() {
			r.byToken(func(t int) float64 { return r.Advantage * (1 + tilt*float64(cmp.Compare(flow(r, t), 0))) })
		}
		return nil
	}}
}

// papo leans against the trend of the entropy.
func papo(s *Step, strength, fullAt float64) float64 {
	now, trend := stat.Mean(s.All().tokens(entropy), nil), 0.0
	if math.IsNaN(now) {
		return 0
	}
	if before := s.State["entropy and trend"]; len(before) == 2 {
		trend = 0.9*float64(before[1]) + 0.1*float64(float32(now)-before[0])/max(float64(before[0]), 1e-8)
	}
	s.State["entropy and trend"] = []float32{float32(now), float32(trend)}
	s.Report("entropy_trend", trend)
	return strength * clamp(-trend/fullAt, -1, 1)
}

// opefo makes the flows that raise and lower the entropy cancel.
func opefo(_ *Step, flows []float64) float64 {
	var up, down float64
	for _, flow := range flows {
		up, down = up+max(flow, 0), down-min(flow, 0)
	}
	if up == 0 || down == 0 {
		return 0
	}
	return (down - up) / (down + up)
}

// epGRPO gates GRPO's advantage by entropy, and adds how far each token has moved from the
// reference, compared with the group's tokens that have made as much progress.
func (g Group) epGRPO(buckets int, gamma, eta float64) {
	g.grpo(grpoEps)
	flat, gates := allEqual(g.values(reward)), standardise(g.tokens(entropy), stat.PopStdDev, 1e-6)
	signals, places := make([][]float64, buckets), make([][]*float64, buckets)
	for _, r := range g {
		r.byToken(func(t int) float64 { return r.Advantage / (1 + math.Exp(-gamma*gates[t])) })
		direction := cmp.Compare(r.Advantage, 0)
		if gates = gates[r.Length:]; flat {
			direction = cmp.Compare(r.Reward, 0.5)
		}
		spent := floats.CumSum(make([]float64, r.Length), r.Entropy)
		for t := range r.Length {
			progress := float64(t+1) / float64(r.Length)
			if total := spent[r.Length-1]; total > 0 {
				progress = spent[t] / total
			}
			b := int(clamp(float64(buckets)*progress, 0, float64(buckets-1)))
			signals[b], places[b] = append(signals[b], float64(direction)*(r.LogProbs[t]-r.Ref[t])), append(places[b], &r.TokenAdvantages[t])
		}
	}
	for b := range buckets {
		for i, z := range standardise(signals[b], stat.PopStdDev, 1e-6) {
			*places[b][i] += eta * z
		}
	}
}

// resRL spares the tokens of a negative rollout that lie in the span of the positive ones' hidden states.
func (g Group) resRL(rank int, positiveWeight, leastWeight float64) {
	const mostStates, fewestStates = 4096, 4
	g.grpo(grpoEps)
	var positive, negative [][]float64
	for _, r := range g {
		for _, state := range r.States {
			standardise(state, func(x, _ []float64) float64 { return math.Sqrt(stat.PopVariance(x, nil) + 1e-5) }, 0)
		}
		if isPositive(r) {
			positive, r.Advantage = append(positive, r.States...), positiveWeight*r.Advantage
		} else {
			negative = append(negative, r.States...)
		}
	}
	if len(positive) < fewestStates || len(negative) == 0 {
		return
	}
	random.Shuffle(random.New("resrl"), positive)
	width := len(positive[0])
	span := fitPCA(positive[:min(len(positive), mostStates)], cmp.Or(rank, min(64, max(1, width/4))))
	residuals, inside := make([]float64, len(negative)), span.project(negative)
	for i, state := range negative {
		whole, kept := floats.Distance(state, span.mean, 2), mat.Norm(inside.RowView(i), 2)
		residuals[i] = max(0, whole*whole-kept*kept) / float64(width)
	}
	low, high := quantile(residuals, 0.2), quantile(residuals, 0.8)
	for _, r := range g.where(func(r *Rollout) bool { return !isPositive(r) }) {
		r.byToken(func(t int) float64 {
			share := 0.5
			if high-low >= 1e-5 {
				share = clamp((residuals[t]-low)/(high-low), 0, 1)
			}
			return r.Advantage * (leastWeight + (1-leastWeight)*share)
		})
		residuals = residuals[r.Length:]
	}
}

// quantile interpolates as NumPy and PyTorch do, which gonum does not offer.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at, fraction := math.Modf(q * float64(len(sorted)-1))
	return sorted[int(at)] + fraction*(sorted[min(int(at)+1, len(sorted)-1)]-sorted[int(at)])
}
