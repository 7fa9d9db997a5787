// The two layouts in which a matrix product reads its operands, and the functions that pack a matrix into them.
//
// The depth is the axis that the product sums over, and is counted in words.
//
//   - A line is one row or column of an operand, with its words next to each other. A tile broadcasts those words.
//   - A panel is LANES lines side by side, as one vector for each step of the depth. A tile loads those vectors.
//
// Packing pads the edges with zeros.
#pragma once

#include "matrix.h"

INLINE ptrdiff_t words_for(ptrdiff_t numbers) { return ceil_div(numbers, PER_WORD); }

// line_size returns the words in a line of so many numbers, padded so that it can be written in whole vectors.
INLINE ptrdiff_t line_size(ptrdiff_t numbers) { return round_up(words_for(numbers), LANES); }

// row_words returns LANES words of a row, from the word first on.
INLINE vec row_words(const matrix *m, ptrdiff_t row, ptrdiff_t first) {
#if PER_WORD == 2
	if (m->bf16) return load_bf16_pairs((uint16_t *)address(m, row, 2 * first), left_in_row(m, row, 2 * first));
	return concat_bf16(load_at(m, row, 2 * first), load_at(m, row, 2 * first + LANES));
#else
	return load_at(m, row, first);
#endif
}

// column_words returns one word of each of LANES columns, from the column col on.
INLINE vec column_words(const matrix *m, ptrdiff_t index, ptrdiff_t col) {
#if PER_WORD == 2
	vec even = load_at(m, 2 * index, col);
	vec odd = load_at(m, 2 * index + 1, col);
	// Numbers that were widened from bfloat16 need no rounding.
	return m->bf16 ? (vec)((vec_bits)even >> 16 | (vec_bits)odd) : interleave_bf16(even, odd);
#else
	return load_at(m, index, col);
#endif
}

// CALL_SPECIALIZED calls loop(m, ...). If no_edges is true, it calls a copy of the loop that is compiled for m's type.
#define CALL_SPECIALIZED(loop, m, no_edges, ...) \
	do { \
		matrix fast_f32 = specialized(m, false, true); \
		matrix fast_bf16 = specialized(m, true, true); \
		matrix general = specialized(m, (m)->bf16, false); \
		if (!(no_edges)) { \
			loop(&general, __VA_ARGS__); \
		} else if (general.bf16) { \
			loop(&fast_bf16, __VA_ARGS__); \
		} else { \
			loop(&fast_f32, __VA_ARGS__); \
		} \
	} while (0)

INLINE void rows_to_lines_loop(const matrix *m, ptrdiff_t count, ptrdiff_t size, word *lines) {
	for (ptrdiff_t row = 0; row < count; row++) {
		EACH_VECTOR(i, size) store(lines + row * size + i, row_words(m, row, i));
	}
}

// rows_to_lines packs the first count rows of m into lines of line_size(m.cols) words.
static void rows_to_lines(matrix m, ptrdiff_t count, word *lines) {
	CALL_SPECIALIZED(rows_to_lines_loop, &m, count <= m.rows && m.cols % (LANES * PER_WORD) == 0,
		count, line_size(m.cols), lines);
}

INLINE void rows_to_panel_loop(const matrix *m, ptrdiff_t depth, word *panel) {
	EACH_VECTOR(first, depth) {
		vec square[LANES];
		UNROLLED for (int row = 0; row < LANES; row++) {
			square[row] = row_words(m, row, first);
			// Fetch the rows of the next panel, and the part of this one that is written four squares later.
			prefetch_to_l2(address(m, row + LANES, first * PER_WORD));
			if (PER_WORD == 2 && !m->bf16) prefetch_to_l2(address(m, row + LANES, first * PER_WORD + LANES));
			prefetch_for_write(panel + (first + row + 4 * LANES) * LANES);
		}
		transpose(square);
		UNROLLED for (int i = 0; i < LANES; i++) {
			if (first + i < depth) store(panel + (first + i) * LANES, square[i]);
		}
	}
}

// rows_to_panel packs the first LANES rows of m into one panel.
static void rows_to_panel(matrix m, word *panel) {
	CALL_SPECIALIZED(rows_to_panel_loop, &m, m.rows >= LANES && m.cols % (LANES * PER_WORD) == 0,
		words_for(m.cols), panel);
}

INLINE void columns_to_panels_loop(const matrix *m, ptrdiff_t depth, word *panel, ptrdiff_t panel_size, bool prefetch) {
	for (ptrdiff_t col = 0; col < m->cols; col += LANES, panel += panel_size) {
		for (ptrdiff_t step = 0; step < depth; step++) {
			if (prefetch) {
				// Fetch the rows that follow m, and the place that is written four panels later.
				UNROLLED for (int i = 0; i < PER_WORD; i++) {
					prefetch_to_l2(address(m, (step + depth) * PER_WORD + i, col));
				}
				prefetch_for_write(panel + 4 * panel_size + step * LANES);
			}
			store(panel + step * LANES, column_words(m, step, col));
		}
	}
}

// columns_to_panels packs every LANES columns of m into depth steps of a panel. The panels are panel_size words apart.
// If they are deeper than depth, m is taken to be a slice of a larger matrix, and its next rows are prefetched.
static void columns_to_panels(matrix m, ptrdiff_t depth, word *panels, ptrdiff_t panel_size) {
	CALL_SPECIALIZED(columns_to_panels_loop, &m, m.rows >= depth * PER_WORD && m.cols % LANES == 0,
		depth, panels, panel_size, panel_size > depth * LANES);
}
