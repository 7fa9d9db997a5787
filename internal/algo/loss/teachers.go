package loss

import "math"

func neverIdle(rows []*Row, _ bool) {
	for _, row := range rows {
		row.Idle = false
	}
}

// planWeighted is SORT's loss. Its teacher is the policy itself, shown a plan.
func planWeighted() Loss {
	return Loss{Aggregate: "seq-mean", Needs: Teacher, AnyPolicy: true, Prepare: neverIdle, Apply: eachToken(func(t *Token) {
		t.G = math.Exp((t.LogProb + t.Teacher) / 2)
		t.Loss = -t.G * t.LogProb
	})}
}

// buckets are the probabilities, and then what is left. Float32 cannot tell a smaller rest from none.
func buckets(logProbs []float64) []float64 {
	const leastRest, leastLog = 1e-5, -80
	all, rest := make([]float64, len(logProbs), len(logProbs)+1), 1.0
	for i, logProb := range logProbs {
		all[i] = math.Exp(max(logProb, leastLog))
		rest -= all[i]
	}
	return append(all, max(rest, leastRest))
}

// divergence is one bucket's term, and its slope in the student's probability s.
func divergence(alpha, s, t float64) (value, slope float64) {
	switch mixed := (1-alpha)*s + alpha*t; alpha {
	case 0:
		return t * math.Log(t/s), -t / s
	case 1:
		return s * math.Log(s/t), math.Log(s/t) + 1
	default:
		return (1-alpha)*s*math.Log(s/mixed) + alpha*t*math.Log(t/mixed), (1 - alpha) * math.Log(s/mixed)
	}
}

func distill(alpha, limit float64) Loss {
	return Loss{Aggregate: "token-mean", Needs: TeacherTop | Old, Prepare: neverIdle, Apply: eachToken(func(t *Token) {
		student, teacher, k := buckets(t.Top.LogProbs), buckets(t.Top.Teacher), len(t.Top.LogProbs)
		weight := min(t.Ratio(), limit)
		total, restSlope := divergence(alpha, student[k], teacher[k])
		t.Top.G = make([]float64, k)
		for i := range k {
			value, slope := divergence(alpha, student[i], teacher[i])
			total, t.Top.G[i] = total+value, -weight*student[i]*(slope-restSlope)
		}
		t.Loss, t.G = weight*total, 0
	})}
}
