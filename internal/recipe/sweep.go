package recipe

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxSweep is the most plans that a sweep may have. It is Slurm's usual limit on an array.
const maxSweep = 1000

var unsafeInFileNames = regexp.MustCompile(`[^\w=.,:+-]`)

// Sweep returns a plan for every combination of one value from each NAME=A,B,... of sweeps.
// If the recipe trains, each plan has a run of its own inside RUN, such as RUN/SEED=0,LR=1e-5.
func (p *Plan) Sweep(sweeps []string) ([]*Plan, error) {
	all, err := combinations(sweeps)
	if err != nil {
		return nil, err
	}
	var plans []*Plan
	taken := map[string]bool{}
	for _, chosen := range all {
		arguments := slices.Concat(p.Arguments, chosen)
		if p.Recipe.Trains() {
			name := unsafeInFileNames.ReplaceAllString(strings.Join(chosen, ","), "_")
			run := filepath.Join(p.values["RUN"], name)
			if taken[run] {
				return nil, fmt.Errorf("two jobs of the sweep would share the run %s", run)
			}
			taken[run] = true
			arguments = append(arguments, "RUN="+run)
		}
		plan, err := p.Recipe.Resolve(arguments, p.log)
		if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// combinations lists every choice of one value from each sweep, as NAME=VALUE arguments.
func combinations(sweeps []string) ([][]string, error) {
	all := [][]string{nil}
	for _, sweep := range sweeps {
		name, values, found := strings.Cut(sweep, "=")
		if !found || name == "RUN" {
			return nil, fmt.Errorf("--sweep takes a setting other than RUN with its values, such as SEED=0,1,2, not %q", sweep)
		}
		var longer [][]string
		for _, chosen := range all {
			for value := range strings.SplitSeq(values, ",") {
				longer = append(longer, append(slices.Clone(chosen), name+"="+value))
			}
		}
		all = longer
		if len(all) > maxSweep {
			return nil, fmt.Errorf("the sweep has more than %d jobs", maxSweep)
		}
	}
	return all, nil
}
