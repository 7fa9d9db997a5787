package folder

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	dataFile = regexp.MustCompile(`(?i)^[^.].*\.(?:parquet|arrows?|jsonl|ndjson|json|csv|tsv)(?:\.gz|\.zst)?$`)
	digits   = regexp.MustCompile(`\d+`)
	splitOf  = regexp.MustCompile(`(?i)(?:^|[-_.])(train|test|val|validation|dev|eval)(?:$|[-_.])`)
	// Files that describe a data set, and hold none of its rows.
	descriptions = []string{"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "manifest.json"}
)

// DataFiles lists the files of rows that a path stands for, and whether it has splits of its own. A file
// stands for itself, a run for its rollouts, and another folder for its data files in natural order.
// Of a folder with splits, as Hugging Face's datasets saves one or the hub holds one, it takes that split:
// train, test or, for "", all.
func DataFiles(path, split string) (files []string, hasSplits bool, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, false, nil //nolint:nilerr // opening it will say why
	}
	var saved struct {
		Files []struct{ Filename string } `json:"_data_files"`
	}
	if data, err := os.ReadFile(filepath.Join(path, "state.json")); err == nil && json.Unmarshal(data, &saved) == nil && saved.Files != nil {
		for _, file := range saved.Files {
			files = append(files, filepath.Join(path, filepath.Base(file.Filename)))
		}
		return files, false, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, false, err
	}
	bySplit := map[string][]string{}
	for _, entry := range entries {
		name, inner := entry.Name(), filepath.Join(path, entry.Name())
		named := splitOf.FindStringSubmatch(name)
		switch isFile := dataFile.MatchString(name) && !slices.Contains(descriptions, name); {
		case entry.IsDir() && slices.Contains([]string{"rollouts", "completions", "data"}, name):
			return DataFiles(inner, split)
		case named != nil && (isFile || entry.IsDir()):
			found, _, err := DataFiles(inner, "")
			if err != nil {
				return nil, false, err
			}
			key := strings.ToLower(named[1])
			bySplit[key], files = append(bySplit[key], found...), append(files, found...)
		case isFile:
			files = append(files, inner)
		}
	}
	// With one split alone, a share of it is held out.
	if hasSplits = len(bySplit) > 1; hasSplits && split != "" {
		names := []string{"train"}
		if split == "test" {
			names = []string{"test", "validation", "val", "dev", "eval"}
		}
		at := slices.IndexFunc(names, func(name string) bool { return bySplit[name] != nil })
		if at < 0 {
			return nil, true, fmt.Errorf("%s has no %s split; name the files in it", path, split)
		}
		files = bySplit[names[at]]
	}
	if files == nil {
		return nil, false, fmt.Errorf("%s is a folder with no files of rows in it", path)
	}
	padded := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(padded(a), padded(b)) })
	return files, hasSplits, nil
}
