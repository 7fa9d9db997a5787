package datafiles

// This file decides whether each file of a folder is for training or held out. It looks for words such as "train"
// and "test" in the file's name.

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ErrOnlyHeldOut is the error for the train split of a folder in which every file is held out.
var ErrOnlyHeldOut = errors.New("has no train split, only held-out files")

// The words that name each split. If a folder's files use several words of one list, the earliest word wins.
var (
	trainWords = []string{"train", "training"}
	testWords  = []string{"test", "testing", "validation", "val", "valid", "dev", "eval", "heldout", "holdout"}
)

var letters = regexp.MustCompile(`\pL+`)

// splitWord returns the word of trainWords or testWords that a file's name contains.
// It returns "" if the name has no such word, or has a word from both lists, as train_test.csv does.
func splitWord(name string) string {
	words := letters.FindAllString(strings.ToLower(name), -1)
	train := firstAmong(words, trainWords)
	test := firstAmong(words, testWords)
	if train != "" && test != "" {
		return ""
	}
	return train + test
}

// firstAmong returns the first of words that is also in wanted, or "".
func firstAmong(words, wanted []string) string {
	for _, word := range words {
		if slices.Contains(wanted, word) {
			return word
		}
	}
	return ""
}

// filesOf returns the files that are named with the first of splitWords that the folder uses.
func (l listing) filesOf(splitWords []string) []string {
	for _, word := range splitWords {
		if l.byWord[word] != nil {
			return l.byWord[word]
		}
	}
	return nil
}

// pick returns the files of a split. If the folder has no held-out files, "test" gives the training files too,
// and the caller holds out a share of their rows.
func (l listing) pick(split string) ([]string, error) {
	train := l.filesOf(trainWords)
	test := l.filesOf(testWords)
	unnamed := l.byWord[""]
	switch {
	case split == "", train == nil && test == nil:
		return l.files, nil
	case split == "test" && test != nil:
		return test, nil
	case unnamed != nil && (train == nil || test == nil):
		named := slices.Concat(train, test)
		return nil, fmt.Errorf("%s: the name of %s does not say whether it is for training or held out, "+
			"as that of %s does; name the files that you mean, or put train or test in each name",
			l.path, filepath.Base(unnamed[0]), filepath.Base(named[0]))
	case train == nil:
		return nil, fmt.Errorf("%s %w; to train on them all the same, name the files, such as %s",
			l.path, ErrOnlyHeldOut, test[0])
	}
	return train, nil
}
