package page

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// nameFamilies joins the runs that are seeds of one method. A user's own stage may leave no trace in a run,
// so equal records do not prove that: the names must also differ in nothing but the seed.
func nameFamilies(runs []*Run) {
	for _, r := range runs {
		r.Family = r.Name
	}
	method := func(r *Run) string { return fmt.Sprintf("%q %q %q", r.settings, r.ownColumns, nameWithoutSeed(r)) }
	for _, family := range groupBy(runs, method) {
		isForeign := family[0].settings == "" // another trainer's rollouts
		if isForeign || !seedsDiffer(family) {
			continue
		}
		for _, r := range family {
			r.Family = family[0].Name
		}
	}
}

var (
	number = regexp.MustCompile(`\d+`)
	// seedLabel is what may stand before a seed in a name, as in grpo-1, grpo_s1 and grpo/seed=1.
	seedLabel = regexp.MustCompile(`(?i)([-_./]s|[-_./]?seed)?[-_./=]?$`)
)

// nameWithoutSeed drops the last number in a run's name that is its seed, so that grpo-s1 goes with grpo.
func nameWithoutSeed(r *Run) string {
	for _, at := range slices.Backward(number.FindAllStringIndex(r.Name, -1)) {
		if slices.Contains(strings.Fields(r.seed), r.Name[at[0]:at[1]]) {
			return seedLabel.ReplaceAllString(r.Name[:at[0]], "") + r.Name[at[1]:]
		}
	}
	return r.Name
}

func seedOf(r *Run) string { return r.seed }

func seedsDiffer(runs []*Run) bool { return len(groupBy(runs, seedOf)) == len(runs) }

// groupBy keeps the order of first appearance.
func groupBy(runs []*Run, key func(*Run) string) (groups [][]*Run) {
	places := map[string]int{}
	for _, r := range runs {
		place, found := places[key(r)]
		if !found {
			place = len(groups)
			places[key(r)] = place
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], r)
	}
	return groups
}

// ShortName is a path as it was given or, as pages get shared, as little of an absolute one as tells it from the others.
func ShortName(path string, all []string) string {
	path = filepath.Clean(path)
	if !filepath.IsAbs(path) {
		return path
	}
	parts := strings.Split(path, "/")
	for from := len(parts) - 1; from > 0; from-- {
		name := filepath.Join(parts[from:]...)
		isShared := slices.ContainsFunc(all, func(other string) bool {
			other = filepath.Clean(other)
			return other != path && strings.HasSuffix("/"+other, "/"+name)
		})
		if !isShared {
			return name
		}
	}
	return path
}
