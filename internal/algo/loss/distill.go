package loss

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var distillMethod = method.Entry[Loss]{
	Name:    "distill",
	Summary: "a divergence from the teacher's distribution, over the top tokens and one bucket for the rest",
	New:     func() Loss { return &distill{} },
}

// distill is the generalised Jensen-Shannon divergence between the policy and the teacher at each position, times
// min(r, cap), where r is the token's ratio. Both distributions are cut down to the top tokens, and one bucket for all
// the others.
//
// Source: the authors' code of MOPD.
type distill struct {
	everyRow
	alpha, cap float64
}

func (d *distill) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&d.alpha, "alpha", 0.5,
			"0 is KL(teacher, policy), 1 is KL(policy, teacher), and 0.5 is Jensen-Shannon").Min(0).Max(1),
		method.Float(&d.cap, "cap", 2, "the cap on the ratio by which a token's loss is multiplied").Min(1),
	}
}

func (*distill) Traits() Traits {
	return Traits{Aggregation: TokenMean, Needs: TeacherTop | OldLogProbs}
}

func (d *distill) Compute(rows []*Row) error {
	for token := range tokensOf(rows...) {
		student, studentRest := buckets(token.Top.LogProbs)
		teacher, teacherRest := buckets(token.Top.Teacher)
		weight := min(token.Ratio(), d.cap)
		total, restDerivative := d.divergence(studentRest, teacherRest)
		token.TopGrad = make([]float64, len(student))
		for i := range student {
			value, derivative := d.divergence(student[i], teacher[i])
			total += value
			// What a top token gains in probability, the rest loses.
			token.TopGrad[i] = weight * student[i] * (derivative - restDerivative)
		}
		token.Loss = weight * total
	}
	return nil
}

// buckets returns the top tokens' probabilities, and what is left for the others.
func buckets(logProbs []float64) (probabilities []float64, rest float64) {
	const (
		minLogProb = -80
		minRest    = 1e-5 // A smaller remainder would be lost in the rounding of float32.
	)
	rest = 1
	for _, logProb := range logProbs {
		p := math.Exp(max(logProb, minLogProb))
		probabilities = append(probabilities, p)
		rest -= p
	}
	return probabilities, max(rest, minRest)
}

// divergence returns one bucket's term, and its derivative with respect to the student's probability.
func (d *distill) divergence(student, teacher float64) (value, derivative float64) {
	switch d.alpha {
	case 0:
		return teacher * math.Log(teacher/student), -teacher / student
	case 1:
		return student * math.Log(student/teacher), math.Log(student/teacher) + 1
	}
	mixture := (1-d.alpha)*student + d.alpha*teacher
	value = (1-d.alpha)*student*math.Log(student/mixture) + d.alpha*teacher*math.Log(teacher/mixture)
	return value, (1 - d.alpha) * math.Log(student/mixture)
}
