package game

// This file has the helpers that all games on a square board use. A cell is numbered row*side + column, where both
// count from 0.

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// parseCell reads a row and a column as the model writes them, counting from 1.
func parseCell(rowText, columnText string, side int) (cell int, ok bool) {
	row, rowErr := strconv.Atoi(rowText)
	column, columnErr := strconv.Atoi(columnText)
	if rowErr != nil || columnErr != nil || min(row, column) < 1 || max(row, column) > side {
		return 0, false
	}
	return (row-1)*side + column - 1, true
}

// cellName is the inverse of parseCell.
func cellName(cell, side int) string { return fmt.Sprint(cell/side+1, " ", cell%side+1) }

// formatInstance writes a board as it is stored in the column instance.
func formatInstance(cells []byte, side int) string { return joinCells(cells, side, "", "/") }

// formatBoard writes a board for the model. The spaces make each cell a token of its own.
func formatBoard(cells []byte, side int) string { return joinCells(cells, side, " ", "\n") }

func joinCells(cells []byte, side int, betweenCells, betweenRows string) string {
	var rows []string
	for row := range slices.Chunk(cells, side) {
		rows = append(rows, strings.Join(strings.Split(string(row), ""), betweenCells))
	}
	return strings.Join(rows, betweenRows)
}

// permutation returns the numbers from 0 to n-1 in a random order.
func permutation(r *random.Stream, n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	random.Shuffle(r, numbers)
	return numbers
}

// A cellSet has one bit for each cell of a board.
type cellSet uint64

func (s cellSet) has(cell int) bool { return s>>cell&1 != 0 }

func (s cellSet) size() int { return bits.OnesCount64(uint64(s)) }

// first returns the lowest cell of a set that is not empty.
func (s cellSet) first() int { return bits.TrailingZeros64(uint64(s)) }

// all iterates over the cells, lowest first.
func (s cellSet) all(yield func(cell int) bool) {
	for s != 0 && yield(s.first()) {
		s &= s - 1
	}
}
