package compose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

const defaultVerifier = "math"

// openSettings lists, for each verifier that reaches beyond the row, the only settings that a row
// may give. A data set is not to choose files, programs or the limits of a sandbox.
var openSettings = map[string][]string{
	"code": {"reward"},
	"json": {"strict", "compare"},
}

// rowsOwn checks each row as its verifier column says.
func (p *Plan) rowsOwn(rows *format.Batch) ([]verifier.Verdict, error) {
	expressions, _, err := format.Verifier.Optional(rows)
	if err != nil {
		return nil, err
	}
	shares := verifier.Partition(expressions)
	verifiers := make([]verifier.Verifier, len(shares))
	for i, share := range shares {
		if verifiers[i], err = p.fromData(expressions[share[0]]); err != nil {
			return nil, fmt.Errorf("%s: %w; --verifier overrides the row's own", rows.Where(share[0]), err)
		}
	}
	verdicts, errs := make([]verifier.Verdict, rows.Len()), make([]error, len(shares))
	var running sync.WaitGroup
	for i, share := range shares {
		running.Go(func() {
			var results []verifier.Verdict
			results, errs[i] = verifiers[i](rows.Take(share))
			for j, result := range results {
				verdicts[share[j]] = result
			}
		})
	}
	running.Wait()
	return verdicts, cmp.Or(errs...)
}

func (p *Plan) fromData(expression string) (verifier.Verifier, error) {
	root, err := parse(cmp.Or(strings.TrimSpace(expression), defaultVerifier))
	if err != nil {
		return nil, err
	}
	return assemble(root, func(leaf *node) (verifier.Verifier, error) {
		if slices.Contains([]string{rowPart, pythonPart, execPart}, leaf.name) || p.options.Judges != nil && slices.Contains(p.options.Judges.Names(), leaf.name) {
			return nil, fmt.Errorf("a row is data, and may not name the verifier %s", leaf.name)
		}
		given, err := p.table.Given(leaf.spec())
		if err != nil {
			return nil, err
		}
		for _, setting := range given {
			if open, limited := openSettings[leaf.name]; limited && !slices.Contains(open, setting) {
				return nil, fmt.Errorf("a row is data, and may not give %s the setting %s", leaf.name, setting)
			}
		}
		return p.builtIn(leaf)
	})
}
