package rounds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var loremWords = strings.Fields(`ad adipiscing aliqua aliquip amet anim aute cillum commodo consectetur consequat culpa cupidatat deserunt do dolor
dolore duis ea eiusmod elit enim esse est et eu ex excepteur exercitation fugiat id in incididunt ipsum irure labore laboris laborum lorem magna
minim mollit nisi non nostrud nulla occaecat officia pariatur proident qui quis reprehenderit sed sint sit sunt tempor ullamco ut velit veniam voluptate`)

func lorem(stream *random.Stream, fewest int) string {
	words := make([]string, stream.IntBetween(fewest, 3*fewest))
	for i := range words {
		words[i] = loremWords[stream.Below(int64(len(loremWords)))]
	}
	return strings.Join(words, " ")
}

// lope keeps every rollout for its group's statistics, and leaves out of the loss all but as many as the first round had.
func lope(samples, more, words int, gamma float64) Rule {
	return Rule{Make: func(s *Step) (*format.Batch, error) {
		groups, err := s.draw(samples, s.Prompts)
		if err != nil {
			return nil, err
		}
		var requests []*format.Batch
		failed, stream := map[string]*group{}, s.stream("lorem")
		for _, g := range groups {
			if !g.failed() {
				continue
			}
			question, err := template.Questions(g.request)
			if err != nil {
				return nil, err
			}
			request := format.SampleContext.Fill(g.again(), lorem(stream, words)+"\n\n"+question[0])
			failed[g.name], requests = g, append(requests, format.LossKind.Fill(request, fmt.Sprint("shaped:gamma=", gamma)))
		}
		retried, err := s.draw(more, requests...)
		if err != nil {
			return nil, err
		}
		swapped := 0
		for _, again := range retried {
			first := failed[again.name]
			n := min(len(again.right), len(first.wrong)-1)
			if err := first.leaveOut(func(at int) bool { return slices.Contains(first.wrong[:n], at) }); err != nil {
				return nil, err
			}
			if err := again.leaveOut(func(at int) bool { return !slices.Contains(again.right[:n], at) }); err != nil {
				return nil, err
			}
			swapped += n
		}
		return format.SetMetric(rowsOf(groups, retried), "swapped_rows", float64(swapped)), nil
	}}
}
