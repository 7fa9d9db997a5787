// The two forms that a product reads its operands in.
//
// In both, the axis that is summed over is the depth, and is counted in words. Lines are rows of
// words. A panel holds LANES lines, a vector for each step of the depth. Edges are filled with zeros.
#pragma once

#include "vector.h"

INLINE ptrdiff_t words_for(ptrdiff_t numbers) { return pieces(numbers, PER_WORD); }

// words_across is a row's words from the given one on.
INLINE vec words_across(const matrix *m, ptrdiff_t row, ptrdiff_t at) {
#if PER_WORD == 2
	if (m->bf16) return load_halves((uint16_t *)address(m, row, 2 * at), room_at(m, row, 2 * at));
	return join(floats_at(m, row, 2 * at), floats_at(m, row, 2 * at + LANES));
#else
	return floats_at(m, row, at);
#endif
}

// words_down is one word of each column from the given one on.
INLINE vec words_down(const matrix *m, ptrdiff_t at, ptrdiff_t col) {
#if PER_WORD == 2
	vec even = floats_at(m, 2 * at, col), odd = floats_at(m, 2 * at + 1, col);
	return m->bf16 ? (vec)((bits)even >> 16 | (bits)odd) : weave(even, odd);
#else
	return floats_at(m, at, col);
#endif
}

// line_size leaves room to write whole vectors.
INLINE ptrdiff_t line_size(ptrdiff_t numbers) { return pieces(words_for(numbers), LANES) * LANES; }

#define SPECIALISED(loop, m, inside, ...) \
	do { \
		matrix as_f32 = known(m, false, true), as_bf16 = known(m, true, true), as_given = known(m, (m)->bf16, false); \
		if (!(inside)) loop(&as_given, __VA_ARGS__); \
		else if (as_given.bf16) loop(&as_bf16, __VA_ARGS__); \
		else loop(&as_f32, __VA_ARGS__); \
	} while (0)

INLINE void copy_lines(const matrix *m, ptrdiff_t count, ptrdiff_t size, word *lines) {
	for (ptrdiff_t row = 0; row < count; row++)
		for (ptrdiff_t at = 0; at < size; at += LANES) store(lines + row * size + at, words_across(m, row, at));
}

// rows_to_lines makes count lines of line_size(m.cols).
static void rows_to_lines(matrix m, ptrdiff_t count, word *lines) {
	SPECIALISED(copy_lines, &m, count <= m.rows && m.cols % (LANES * PER_WORD) == 0, count, line_size(m.cols), lines);
}

INLINE void turn_rows(const matrix *m, ptrdiff_t depth, word *panel) {
	for (ptrdiff_t at = 0; at < depth; at += LANES) {
		vec v[LANES];
		UNROLLED for (int row = 0; row < LANES; row++) {
			v[row] = words_across(m, row, at);
			__builtin_prefetch(address(m, row + LANES, at * PER_WORD), 0, 2);
			if (PER_WORD == 2 && !m->bf16) __builtin_prefetch(address(m, row + LANES, at * PER_WORD + LANES), 0, 2);
			__builtin_prefetch(panel + (at + row + 4 * LANES) * LANES, 1);
		}
		transpose(v);
		UNROLLED for (int i = 0; i < LANES; i++) if (at + i < depth) store(panel + (at + i) * LANES, v[i]);
	}
}

// rows_to_panel makes one panel of the first LANES rows.
static void rows_to_panel(matrix m, word *panel) {
	SPECIALISED(turn_rows, &m, m.rows >= LANES && m.cols % (LANES * PER_WORD) == 0, words_for(m.cols), panel);
}

INLINE void weave_rows(const matrix *m, ptrdiff_t depth, word *panels, ptrdiff_t panel_size, bool far) {
	for (ptrdiff_t col = 0; col < m->cols; col += LANES, panels += panel_size)
		for (ptrdiff_t at = 0; at < depth; at++) {
			if (far) {
				UNROLLED for (int i = 0; i < PER_WORD; i++) __builtin_prefetch(address(m, (at + depth) * PER_WORD + i, col), 0, 2);
				__builtin_prefetch(panels + 4 * panel_size + at * LANES, 1);
			}
			store(panels + at * LANES, words_down(m, at, col));
		}
}

// columns_to_panels makes so many steps of a panel for each LANES columns.
// If that is only a part of them, it also fetches the rows for the next.
static void columns_to_panels(matrix m, ptrdiff_t depth, word *panels, ptrdiff_t panel_size) {
	SPECIALISED(weave_rows, &m, m.rows >= depth * PER_WORD && m.cols % LANES == 0, depth, panels, panel_size, panel_size > depth * LANES);
}
