// Package shard lets several samplers share the work of one, and puts their rows together again.
//
// Every shard reads every prompt and keeps whole groups. Its rows say where they stand in the whole:
// by step_rows and row in a step, and else by shard_place.
package shard

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// The columns of a shard's rows, which Merge removes.
var (
	Count = format.NewColumn[int32]("shard_count")
	Rows  = format.NewColumn[int32]("shard_rows") // that this shard has of the step
	Place = format.NewColumn[int64]("shard_place")
)

// MaxCount is far above any allocation.
const MaxCount = 1 << 16

// A Share is one shard's part in the work. The zero Share is all of it.
type Share struct {
	index, count int
	dealt        int64 // rows so far, to all shards
}

// Parse reads I/N, where I counts from 0.
func Parse(text string) (Share, error) {
	if text == "" {
		return Share{}, nil
	}
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil || index < 0 || index >= count || count > MaxCount {
		return Share{}, fmt.Errorf("a shard is I/N, where I is from 0 to N-1 and N is at most %d, not %q", MaxCount, text)
	}
	return Share{index: index, count: count}, nil
}

// A Hand is the rollouts that fall to a shard, among those that were dealt at once.
type Hand struct {
	Places []int

	count, total int
	before       int64
	inStep       bool
}

// Deal takes the group of each rollout. In a step the groups go round in turn. Other rows may come in
// batches of any size, so a hash places their groups.
func (s *Share) Deal(groups []string, inStep bool) Hand {
	hand := Hand{count: s.count, total: len(groups), before: s.dealt, inStep: inStep}
	turns := map[string]int{}
	for place, group := range groups {
		if _, seen := turns[group]; !seen && inStep {
			turns[group] = len(turns)
		} else if !seen {
			hash := sha256.Sum256([]byte(group))
			turns[group] = int(binary.LittleEndian.Uint32(hash[:]) >> 1)
		}
		if s.count == 0 || turns[group]%s.count == s.index {
			hand.Places = append(hand.Places, place)
		}
	}
	s.dealt += int64(len(groups))
	return hand
}

// Number gives the hand's rows their places in the whole.
func (h Hand) Number(rows *format.Batch) *format.Batch {
	inStep, overall := make([]int32, len(h.Places)), make([]int64, len(h.Places))
	for i, place := range h.Places {
		inStep[i], overall[i] = int32(place), h.before+int64(place)
	}
	if h.inStep {
		rows = format.Row.Set(format.StepRows.Fill(rows, int32(h.total)), inStep, nil)
	}
	switch {
	case h.count == 0:
		return rows
	case h.inStep:
		return Rows.Fill(Count.Fill(rows, int32(h.count)), int32(len(h.Places)))
	}
	return Place.Set(Count.Fill(rows, int32(h.count)), overall, nil)
}

// Refuse is the error of a stage that needs whole steps, if rows are a shard's.
func Refuse(rows *format.Batch) error {
	if !rows.Has(Count.Name()) || rows.Len() == 0 {
		return nil
	}
	return fmt.Errorf("%s: these rows are one shard's; join the shards with rlpipe cat --merge first", rows.Where(0))
}

// A StepReader gives a shard's part of one step at a time.
type StepReader struct {
	Source format.Source

	parts []*format.Batch
	held  int
}

// Next returns io.EOF after the last step.
func (r *StepReader) Next() (*format.Batch, error) {
	for {
		if r.held > 0 {
			sizes, err := Rows.Get(r.parts[0].Slice(0, 1))
			if err != nil {
				return nil, err
			} else if size := max(1, int(sizes[0])); size <= r.held {
				all := format.Concat(r.parts...)
				if r.parts, r.held = nil, r.held-size; r.held > 0 {
					r.parts = append(r.parts, all.Slice(size, all.Len()))
				}
				return all.Slice(0, size), nil
			}
		}
		rows, err := r.Source.Next()
		switch {
		case errors.Is(err, io.EOF) && r.held > 0:
			return nil, fmt.Errorf("%s: the shard ends in the middle of a step; an earlier stage failed or dropped rows", r.parts[0].Where(0))
		case err != nil:
			return nil, err
		case rows.Len() > 0:
			r.parts, r.held = append(r.parts, rows), r.held+rows.Len()
		}
	}
}
