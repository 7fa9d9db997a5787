package compose

// This file is the part called row, which checks each row with the verifier that the row itself names.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// defaultVerifier checks the rows that name no verifier.
const defaultVerifier = "math"

// verifyByOwnColumn divides the rows by their verifier column, and checks the subsets in parallel.
func (p *Plan) verifyByOwnColumn(rows *format.Batch) ([]verifier.Verdict, error) {
	scan := format.NewScanner(rows)
	expressions := format.Verifier.Lookup(scan).Values
	if err := scan.Err(); err != nil {
		return nil, err
	}
	subsets := verifier.Partition(expressions)
	verifiers := make([]verifier.Verifier, len(subsets))
	for i, subset := range subsets {
		var err error
		verifiers[i], err = p.assembleFromData(expressions[subset[0]])
		if err != nil {
			return nil, fmt.Errorf("%s: %w; --verifier overrides the row's own", rows.Where(subset[0]), err)
		}
	}

	verdicts := make([]verifier.Verdict, rows.Len())
	errs := make([]error, len(subsets))
	var running sync.WaitGroup
	for i, subset := range subsets {
		running.Go(func() {
			results, err := verifiers[i].Verify(rows.Take(subset))
			errs[i] = err
			for j, result := range results {
				verdicts[subset[j]] = result
			}
		})
	}
	running.Wait()
	return verdicts, cmp.Or(errs...)
}

func (p *Plan) assembleFromData(expression string) (verifier.Verifier, error) {
	tree, err := parse(cmp.Or(strings.TrimSpace(expression), defaultVerifier))
	if err != nil {
		return nil, err
	}
	return assemble(tree, p.buildFromData)
}

// buildFromData builds a part that a data set names. A data set may come from anywhere, so it must not
// run code, reach a server, choose a file or loosen a sandbox.
func (p *Plan) buildFromData(leaf *node) (verifier.Verifier, error) {
	if slices.Contains([]string{rowPart, pythonPart, execPart}, leaf.name) || p.isJudge(leaf.name) {
		return nil, fmt.Errorf("a row is data, and may not name the verifier %s", leaf.name)
	}
	settings, err := p.builtIns.Given(leaf.spec())
	if err != nil {
		return nil, err
	}
	allowed, isRestricted := verifier.SettingsOpenToData[leaf.name]
	for _, setting := range settings {
		if isRestricted && !slices.Contains(allowed, setting) {
			return nil, fmt.Errorf("a row is data, and may not give %s the setting %s", leaf.name, setting)
		}
	}
	return p.buildBuiltIn(leaf)
}
