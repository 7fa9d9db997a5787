package page

// This file names runs, and finds those that are seeds of one method.

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// assignFamilies sets each run's Family. Runs that differ only in their seed share the first such run's name.
//
// A user's own stage may leave no trace in a run, so equal settings do not prove that two runs used the same method.
// Their names must also differ in nothing but the seed.
func assignFamilies(runs []*Run) {
	byMethod := map[string][]*Run{}
	for _, r := range runs {
		r.Family = r.Name
		method := fmt.Sprintf("%q %q %q", r.settings, r.ownColumns, nameWithoutSeed(r))
		byMethod[method] = append(byMethod[method], r)
	}
	for _, family := range byMethod {
		fromOtherTrainer := family[0].settings == ""
		if fromOtherTrainer || repeatsASeed(family) {
			continue
		}
		for _, r := range family {
			r.Family = family[0].Name
		}
	}
}

func repeatsASeed(runs []*Run) bool {
	seeds := map[string]bool{}
	for _, r := range runs {
		seeds[r.seed] = true
	}
	return len(seeds) < len(runs)
}

var (
	digits = regexp.MustCompile(`\d+`)
	// seedLabel matches what may stand before the seed in a name, as in grpo-1, grpo_s1 and grpo/seed=1.
	seedLabel = regexp.MustCompile(`(?i)([-_./]s|[-_./]?seed)?[-_./=]?$`)
)

// nameWithoutSeed drops the last number in a run's name that is its seed, so that "grpo-s1" becomes "grpo".
func nameWithoutSeed(r *Run) string {
	seeds := strings.Fields(r.seed)
	for _, match := range slices.Backward(digits.FindAllStringIndex(r.Name, -1)) {
		start := match[0]
		end := match[1]
		if slices.Contains(seeds, r.Name[start:end]) {
			return seedLabel.ReplaceAllString(r.Name[:start], "") + r.Name[end:]
		}
	}
	return r.Name
}

// ShortName returns the name under which the page shows path. All lists the paths of all the page's runs. A relative
// path stays as it is. Since pages get shared, an absolute path is cut to its shortest unique suffix.
func ShortName(path string, all []string) string {
	path = filepath.Clean(path)
	if !filepath.IsAbs(path) {
		return path
	}
	parts := strings.Split(path, "/")
	for first := len(parts) - 1; first > 0; first-- {
		ending := filepath.Join(parts[first:]...)
		ambiguous := slices.ContainsFunc(all, func(other string) bool {
			other = filepath.Clean(other)
			return other != path && strings.HasSuffix("/"+other, "/"+ending)
		})
		if !ambiguous {
			return ending
		}
	}
	return path
}
