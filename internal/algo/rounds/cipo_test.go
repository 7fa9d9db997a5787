package rounds

import (
	"strings"
	"testing"
)

func TestCIPOReviewsAttemptsAtPromptsOfMediumDifficulty(t *testing.T) {
	reviews := newFakeRun(0, 4, 8).next(t, "cipo").Slice(24, 48)
	wantCounts(t, reviews, "successes parent_correct parent_index loss_part", map[string]int{
		"4 true 0 review":  8,
		"4 false 4 review": 8,
		"4 false 5 review": 8,
	})
	prompt := reviews.Value("prompt", 0).(string)
	if !strings.HasPrefix(prompt, "Q1\n") || !strings.Contains(prompt, "\nattempt 0\n") {
		t.Errorf("the review's prompt lacks the question or the attempt: %q", prompt)
	}
}

func TestCIPOShowsMoreCorrectAttemptsAfterSpoilingSome(t *testing.T) {
	wantClose(t, "the next share", []float64{nextCorrectShare(0.3, 0.6)}, 0.36)

	fake := newFakeRun(0, 4, 8)
	fake.next(t, "cipo")
	fake.successes = []int{8, 8} // There are no wrong attempts to review.
	rows := fake.next(t, "cipo")
	wantCounts(t, rows, "parent_correct", map[string]int{"-": 16, "true": 16})
	wantClose(t, "share_shown_correct", []float64{rows.Value("metric_share_shown_correct", 0).(float64)}, 0.39)
}
