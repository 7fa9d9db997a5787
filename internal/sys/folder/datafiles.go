package folder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	dataFile = regexp.MustCompile(`(?i)^[^.].*\.(?:parquet|arrows?|feather|jsonl|ndjson|json|csv|tsv)(?:\.gz|\.zst)?$`)
	digits   = regexp.MustCompile(`\d+`)
	letters  = regexp.MustCompile(`\pL+`)
	// Files that describe a data set, and hold none of its rows.
	descriptions = []string{"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "manifest.json"}
	// What the names of each split's files have as a word. Of several held-out splits, the first is taken.
	splitWords = map[string][]string{
		"train": {"train", "training"},
		"test":  {"test", "testing", "validation", "val", "valid", "dev", "eval", "heldout", "holdout"},
	}
)

var (
	// ErrOnlyHeldOut is the error for the train split of a folder in which every file is held out.
	ErrOnlyHeldOut = errors.New("has no train split, only held-out files")

	errNoFiles = errors.New("is a folder with no files of rows in it")
)

// DataFiles lists the files of rows that a path stands for, and whether it has splits of its own. A file
// stands for itself, a run for its rollouts, and another folder for its data files in natural order.
// Of a folder with splits, as Hugging Face's datasets saves one or the hub holds one, it takes that split:
// train, test or, for "", all. Where the names leave it open which files those are, it returns an error.
func DataFiles(path, split string) (files []string, hasSplits bool, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, false, nil //nolint:nilerr // opening it will say why
	}
	if saved := savedFiles(path); saved != nil {
		return saved, false, nil
	}
	found, err := list(path)
	if err != nil {
		return nil, false, err
	}
	if inner := found.innerFolder(); inner != "" {
		return DataFiles(inner, split)
	}
	if found.folders["data"] && len(found.files) > 0 {
		if _, _, err := DataFiles(filepath.Join(path, "data"), ""); !errors.Is(err, errNoFiles) {
			return nil, false, fmt.Errorf("%s has rows both in its folder data and beside it, in %s; name the one that you mean",
				path, found.files[0])
		}
	}
	if found.files == nil {
		return nil, false, fmt.Errorf("%s %w", path, errNoFiles)
	}
	files, err = found.pick(split)
	padded := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(padded(a), padded(b)) })
	return files, found.first("test") != nil, err
}

// savedFiles returns the files that save_to_disk lists, and not the caches beside them.
func savedFiles(path string) (files []string) {
	var saved struct {
		Files []struct{ Filename string } `json:"_data_files"`
	}
	data, err := os.ReadFile(filepath.Join(path, "state.json"))
	if err != nil || json.Unmarshal(data, &saved) != nil {
		return nil
	}
	for _, file := range saved.Files {
		files = append(files, filepath.Join(path, filepath.Base(file.Filename)))
	}
	return files
}

// A listing is what one folder holds.
type listing struct {
	path    string
	files   []string            // with those in folders that are named after a split
	byWord  map[string][]string // by the word of splitWords in their names, or else ""
	folders map[string]bool
}

func list(path string) (listing, error) {
	l := listing{path: path, byWord: map[string][]string{}, folders: map[string]bool{}}
	entries, err := os.ReadDir(path)
	if err != nil {
		return l, err
	}
	for _, entry := range entries {
		name := entry.Name()
		inner := filepath.Join(path, name)
		info, err := os.Stat(inner) // which follows links
		l.folders[name] = err == nil && info.IsDir()
		word := splitWord(name)
		var files []string
		switch {
		case l.folders[name] && word != "":
			if files, _, err = DataFiles(inner, ""); errors.Is(err, errNoFiles) {
				continue
			} else if err != nil {
				return l, err
			}
		case !l.folders[name] && dataFile.MatchString(name) && !slices.Contains(descriptions, name):
			files = []string{inner}
		default:
			continue
		}
		l.files = append(l.files, files...)
		l.byWord[word] = append(l.byWord[word], files...)
	}
	return l, nil
}

// splitWord returns the word that names a split, or "" for a name with none, or with both as in train_test.csv.
func splitWord(name string) string {
	var found []string
	words := letters.FindAllString(strings.ToLower(name), -1)
	for _, wanted := range splitWords {
		at := slices.IndexFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
		if at >= 0 {
			found = append(found, words[at])
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// innerFolder returns the folder that has all the rows, if there is one: a run's, TRL's, or the hub's.
func (l listing) innerFolder() string {
	switch {
	case l.folders["rollouts"] && l.first("train") == nil:
		return filepath.Join(l.path, "rollouts")
	case l.folders["completions"] && l.byWord["train"] == nil:
		return filepath.Join(l.path, "completions")
	case l.folders["data"] && l.files == nil:
		return filepath.Join(l.path, "data")
	}
	return ""
}

// first returns the files of a split, under the first of its words that any has.
func (l listing) first(split string) []string {
	for _, word := range splitWords[split] {
		if l.byWord[word] != nil {
			return l.byWord[word]
		}
	}
	return nil
}

// pick returns the files of a split. Without held-out files that is all, of which the caller holds a share out.
func (l listing) pick(split string) ([]string, error) {
	train, test, unnamed := l.first("train"), l.first("test"), l.byWord[""]
	switch {
	case split == "", train == nil && test == nil:
		return l.files, nil
	case split == "test" && test != nil:
		return test, nil
	case unnamed != nil && (train == nil || test == nil):
		return nil, fmt.Errorf("%s: the name of %s does not say whether it is for training or held out, as that of %s does; "+
			"name the files that you mean, or put train or test in each name",
			l.path, filepath.Base(unnamed[0]), filepath.Base(slices.Concat(train, test)[0]))
	case train == nil:
		return nil, fmt.Errorf("%s %w; to train on them all the same, name the files, such as %s", l.path, ErrOnlyHeldOut, test[0])
	}
	return train, nil
}
