package rounds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var lopeMethod = method.Entry[Rule]{
	Name:    "lope",
	Summary: "samples a prompt again, with Lorem Ipsum in front of it, if all its rollouts were wrong",
	New:     func() Rule { return &lope{} },
}

// lope is Lorem perturbation. Nonsense in front of a question can lead the model to a solution that it otherwise never
// finds. So a prompt whose rollouts were all wrong is sampled a second time, with Lorem Ipsum in front. Each success of
// the second round replaces a failure of the first in the loss, but one failure always stays. The successes are trained
// under the original prompt, with the loss "shaped".
// Every rollout of both rounds counts in its group's mean and standard deviation.
//
// Source: the authors' code.
type lope struct {
	groupSize int
	retrySize int
	minWords  int
	gamma     float64
}

func (l *lope) Settings() []method.Setting {
	return []method.Setting{
		groupSetting(&l.groupSize),
		countSetting(&l.retrySize, "more", 24, "how many further rollouts a failed prompt gets"),
		countSetting(&l.minWords, "words", 100, "the fewest words of Lorem Ipsum; the most is three times as many"),
		method.Float(&l.gamma, "gamma", 0.1, "the gamma of the loss 'shaped', which trains the successes").Above(0),
	}
}

func (l *lope) Rollouts(step *Step) (*format.Batch, error) {
	groups, err := step.sample(l.groupSize, step.Prompts)
	if err != nil {
		return nil, err
	}
	stream := step.randomStream("lorem")
	failed := map[string]*group{}
	var requests []*format.Batch
	for _, g := range groups {
		if !g.allWrong() {
			continue
		}
		questions, err := template.Questions(g.request)
		if err != nil {
			return nil, err
		}
		request := format.SampleContext.Fill(g.followUp(), loremIpsum(stream, l.minWords)+"\n\n"+questions[0])
		request = format.LossKind.Fill(request, fmt.Sprint("shaped:gamma=", l.gamma))
		requests = append(requests, request)
		failed[g.name] = g
	}
	retries, err := step.sample(l.retrySize, requests...)
	if err != nil {
		return nil, err
	}

	swapped := 0
	for _, retry := range retries {
		first := failed[retry.name]
		n := min(len(retry.correct), len(first.wrong)-1)
		if err := first.keepOnly(func(i int) bool { return !slices.Contains(first.wrong[:n], i) }); err != nil {
			return nil, err
		}
		if err := retry.keepOnly(func(i int) bool { return slices.Contains(retry.correct[:n], i) }); err != nil {
			return nil, err
		}
		swapped += n
	}
	return format.SetMetric(rowsOf(groups, retries), "swapped_rows", float64(swapped)), nil
}

var loremWords = strings.Fields(`ad adipiscing aliqua aliquip amet anim aute cillum commodo consectetur consequat culpa
cupidatat deserunt do dolor dolore duis ea eiusmod elit enim esse est et eu ex excepteur exercitation fugiat id in
incididunt ipsum irure labore laboris laborum lorem magna minim mollit nisi non nostrud nulla occaecat officia pariatur
proident qui quis reprehenderit sed sint sit sunt tempor ullamco ut velit veniam voluptate`)

// loremIpsum returns between minWords and 3 · minWords random words.
func loremIpsum(stream *random.Stream, minWords int) string {
	words := make([]string, stream.IntBetween(minWords, 3*minWords))
	for i := range words {
		words[i] = loremWords[stream.Below(int64(len(loremWords)))]
	}
	return strings.Join(words, " ")
}
