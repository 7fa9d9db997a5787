package advantage

import (
	"cmp"
	"math"
	"path"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
)

// vpr centres each state's candidates, leaves out the states where they all score alike, and whitens the rest together.
func vpr(s *Step) error {
	for _, g := range s.Groups {
		flat := allEqual(g.values(reward))
		g.drGRPO()
		for _, r := range g {
			r.LeftOut = flat
		}
	}
	kept := s.All().where(func(r *Rollout) bool { return !r.LeftOut })
	kept.set(standardise(kept.values(func(r *Rollout) float64 { return r.Advantage }), stat.PopStdDev, 0))
	return nil
}

// paired gives a group of two 1 and -1, or 0 on a tie.
func paired(g Group) { g.set(standardise(g.values(reward), stat.PopStdDev, 0)) }

// cuSearch keeps a share of the step's rows by their depth of search, after GRPO on whole groups.
func cuSearch(s *Step, share float64, phased bool) error {
	depths, _, err := format.SearchDepth.Nullable(s.Rows)
	if err != nil {
		return err
	}
	for _, g := range s.Groups {
		g.grpo(grpoEps)
	}
	all, keep := s.All(), max(1, int(share*float64(s.Rows.Len())+1e-9))
	depth := func(r *Rollout) float64 { return float64(depths[r.Row]) }
	rank := func(r *Rollout) float64 { return -depth(r) }
	if phased {
		threshold := float64(append(s.State["threshold"], 0)[0])
		if len(all.where(func(r *Rollout) bool { return depth(r) > threshold })) >= keep {
			threshold++
		}
		s.State["threshold"] = []float32{float32(threshold)}
		s.Report("depth_threshold", threshold)
		rank = func(r *Rollout) float64 {
			if depth(r) < threshold {
				return math.MaxInt32 - depth(r)
			}
			return depth(r)
		}
	}
	slices.SortFunc(all, func(a, b *Rollout) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Row-b.Row) })
	for i, r := range all {
		r.LeftOut = i >= keep
	}
	s.Report("search_depth", stat.Mean(all.values(depth), nil))
	return nil
}

// impasse is what DEPT carries for one role.
type impasse struct{ fast, slow, highest, lowest float64 }

func (b *impasse) observe(mean, fast, slow float64) {
	b.fast, b.slow = fast*b.fast+(1-fast)*mean, slow*b.slow+(1-slow)*mean
	b.highest, b.lowest = max(b.highest, b.fast), min(b.lowest, b.fast)
}

// apply moves the baseline towards an extreme, the more so the less the outcomes vary and the baselines move.
func (b *impasse) apply(games Group) (entropy, intervention float64) {
	outcome := func(r *Rollout) int { return 1 - cmp.Compare(r.Reward, 0) } // win, draw, loss
	shares := make([]float64, 3)
	for _, r := range games {
		shares[outcome(r)]++
	}
	floats.Scale(1/float64(len(games)), shares)
	entropy = min(1, stat.Entropy(shares)/math.Log(3))
	intervention = (1 - math.Tanh(math.Abs(b.fast-b.slow))) * math.Sqrt(1-entropy)
	for _, r := range games {
		extreme := b.lowest
		if outcome(r) == floats.MaxIdx(shares) {
			extreme = b.highest
		}
		r.Advantage = r.Reward - ((1-intervention)*b.slow + intervention*extreme)
	}
	return entropy, intervention
}

func dept(s *Step, fast, slow float64) error {
	roles, _, err := format.Role.Optional(s.Rows)
	for _, role := range slices.Compact(slices.Sorted(slices.Values(roles))) {
		games := s.All().where(func(r *Rollout) bool { return roles[r.Row] == role })
		if len(games) == 0 {
			continue
		}
		kept := slices.Concat(s.State["role "+role], make([]float32, 4))
		b := impasse{float64(kept[0]), float64(kept[1]), float64(kept[2]), float64(kept[3])}
		b.observe(stat.Mean(games.values(reward), nil), fast, slow)
		s.State["role "+role] = []float32{float32(b.fast), float32(b.slow), float32(b.highest), float32(b.lowest)}
		entropy, intervention := b.apply(games)
		s.Report(path.Join("outcome_entropy", role), entropy)
		s.Report(path.Join("intervention", role), intervention)
	}
	return err
}
