package rounds

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var cipoMethod = method.Entry[Rule]{
	Name:    "cipo",
	Summary: "also asks the policy to review some of its own attempts",
	New:     func() Rule { return &cipo{} },
}

// cipo is the rule of correction-oriented policy optimization. After an ordinary round, it picks as many rollouts as
// there are prompts, and samples a group of reviews of each. A review is a rollout whose prompt shows the picked
// rollout, which is called the attempt. The share of correct attempts among those picked rises when reviews of correct
// attempts are often wrong:
//
//	share = clamp(share · (1.8 − the pass rate of the reviews of correct attempts), 0.2, 0.8)
//
// Source: our reading of the abstract.
type cipo struct {
	groupSize    int
	initialShare float64
	templateText string

	review *template.Context
}

const defaultReviewTemplate = "{question}\n\nHere is an attempt, which may or may not be right:\n{completion}\n\n" +
	"Review it, and give your own final answer."

func (c *cipo) Settings() []method.Setting {
	return []method.Setting{
		groupSetting(&c.groupSize),
		shareSetting(&c.initialShare, "share", 0.3, "the initial share of correct attempts among those reviewed"),
		method.String(&c.templateText, "template", defaultReviewTemplate, "the question that asks for a review"),
	}
}

func (c *cipo) Init() (err error) {
	c.review, err = template.ParseContext(c.templateText)
	return err
}

type cipoState struct {
	Share *float64 // nil until a correct attempt has been reviewed
}

func (*cipo) KeepsState() {}

func (c *cipo) Rollouts(step *Step) (*format.Batch, error) {
	var state cipoState
	if err := step.loadState(&state); err != nil {
		return nil, err
	}
	share := c.initialShare
	if state.Share != nil {
		share = *state.Share
	}
	groups, err := step.sample(c.groupSize, step.Prompts)
	if err != nil {
		return nil, err
	}

	var requests []*format.Batch
	for _, a := range chooseAttempts(groups, share, step.randomStream("attempts")) {
		request, err := c.reviewRequest(a)
		if err != nil {
			return nil, err
		}
		requests = append(requests, request)
	}
	reviews, err := step.sample(c.groupSize, requests...)
	if err != nil {
		return nil, err
	}

	const ofCorrectAttempts, ofWrongAttempts = true, false
	keptCorrect := meanReviewPassRate(reviews, ofCorrectAttempts)
	corrected := meanReviewPassRate(reviews, ofWrongAttempts)
	if !math.IsNaN(keptCorrect) {
		state.Share = new(nextCorrectShare(share, keptCorrect))
	}
	rows := format.SetMetric(rowsOf(groups, reviews), "share_shown_correct", share)
	rows = format.SetMetric(rows, "wrong_to_right", corrected)
	rows = format.SetMetric(rows, "right_to_wrong", 1-keptCorrect)
	return rows, step.saveState(state)
}

// An attempt is a rollout that could be reviewed.
type attempt struct {
	group    *group
	position int // the rollout's index in group.rows
	ordinal  int // the rollout's index in group.correct or group.wrong
}

// chooseAttempts picks as many attempts as there are groups. If there are too few correct attempts it picks more wrong
// attempts, and vice versa.
func chooseAttempts(groups []*group, correctShare float64, stream *random.Stream) []attempt {
	var correct, wrong []attempt
	for _, g := range groups {
		for ordinal, position := range g.correct {
			correct = append(correct, attempt{group: g, position: position, ordinal: ordinal})
		}
		for ordinal, position := range g.wrong {
			wrong = append(wrong, attempt{group: g, position: position, ordinal: ordinal})
		}
	}
	sortByPreference(correct, stream)
	sortByPreference(wrong, stream)

	total := len(groups)
	wantedCorrect := int(math.Round(correctShare * float64(total)))
	correctCount := min(len(correct), max(wantedCorrect, total-len(wrong)))
	wrongCount := min(len(wrong), total-correctCount)
	return slices.Concat(correct[:correctCount], wrong[:wrongCount])
}

// sortByPreference puts the attempts at prompts of medium difficulty first. Within each of the two tiers, every
// prompt's first attempt comes before any prompt's second attempt. Ties are in random order.
func sortByPreference(attempts []attempt, stream *random.Stream) {
	const minPassRate, maxPassRate = 3.0 / 8, 6.0 / 8
	tier := func(a attempt) int {
		rate := a.group.passRate()
		if minPassRate <= rate && rate <= maxPassRate {
			return 0
		}
		return 1
	}
	random.Shuffle(stream, attempts)
	slices.SortStableFunc(attempts, func(a, b attempt) int {
		return cmp.Or(cmp.Compare(tier(a), tier(b)), cmp.Compare(a.ordinal, b.ordinal))
	})
}

func (c *cipo) reviewRequest(a attempt) (*format.Batch, error) {
	// The template is filled in for the whole group, because it may refer to other rollouts, as in {right.completion}.
	questions, missing, err := c.review.Fill(a.group.rows, nil)
	if err != nil {
		return nil, err
	}
	i := a.position
	request, err := template.WithQuestions(a.group.derivedRequest("review", i), questions[i:i+1], missing[i:i+1])
	if err != nil {
		return nil, err
	}
	return format.LossPart.Fill(request, "review"), nil
}

// meanReviewPassRate returns the mean pass rate of the groups that review an attempt whose verdict is attemptCorrect.
// It returns NaN if there is no such group.
func meanReviewPassRate(reviews []*group, attemptCorrect bool) float64 {
	var rates []float64
	for _, g := range reviews {
		if g.anyScored() && g.request.Value(format.ParentCorrect.Name(), 0) == attemptCorrect {
			rates = append(rates, g.passRate())
		}
	}
	return stat.Mean(rates, nil)
}

func nextCorrectShare(share, keptCorrect float64) float64 {
	const steadyRate = 0.8 // At this pass rate the share stays as it is.
	const minShare, maxShare = 0.2, 0.8
	return clamp(share*(1+steadyRate-keptCorrect), minShare, maxShare)
}
