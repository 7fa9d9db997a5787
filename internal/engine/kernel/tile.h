// The micro-kernel of every matrix product. It multiplies a few lines by a few panels (see pack.h),
// and keeps the resulting tile of sums in registers.
//
// Each sum adds its products in the same order whatever the tile's shape. So no result depends on its neighbours.
#pragma once

#include "vector.h"

enum { MAX_TILE_PANELS = 4 };

// A term is one product of lines and panels. A tile adds up several, such as a layer's weight and its LoRA.
typedef struct {
	const word *lines;
	ptrdiff_t line_stride;  // the words from one line to the next
	ptrdiff_t depth_stride; // the words from one step of a line's depth to the next
	const word *panels[MAX_TILE_PANELS];
	ptrdiff_t depth;

	// Each step of the depth prefetches this address, and moves it on by prefetch_stride bytes.
	const char *prefetch;
	ptrdiff_t prefetch_stride;
} term;

// A tile_position says which part of the terms a tile reads, and where its sums go.
typedef struct {
	float *out;             // has a row for each line, with a vector for each panel
	ptrdiff_t stride;       // the distance between the rows of out
	ptrdiff_t first_line;   // the index of the first line to read in each term
	ptrdiff_t panel_offset; // the words to skip at the start of each panel
	bool accumulate;        // add to out, in place of overwriting it
} tile_position;

typedef float unaligned_word __attribute__((aligned(1), may_alias));

// tile must be inlined with constants for lines and panels, so that its loops unroll and its sums stay in registers.
INLINE void tile(const int lines, const int panels, const term *terms, int term_count, const tile_position *at) {
	vec sums[LANES][MAX_TILE_PANELS];
	UNROLLED for (int l = 0; l < lines; l++) {
		UNROLLED for (int p = 0; p < panels; p++) {
			sums[l][p] = at->accumulate ? load(at->out + l * at->stride + p * LANES) : splat(0);
		}
	}

	for (const term *t = terms; t < terms + term_count; t++) {
		const unaligned_word *line_words = t->lines + at->first_line * t->line_stride;
		const char *prefetch = t->prefetch;
		ptrdiff_t i = at->panel_offset;
		const ptrdiff_t end = i + t->depth * LANES;
		while (i < end) {
			prefetch_for_read(prefetch);
			vec panel_words[MAX_TILE_PANELS];
			UNROLLED for (int p = 0; p < panels; p++) panel_words[p] = load(t->panels[p] + i);
			UNROLLED for (int l = 0; l < lines; l++) {
				vec line_word = splat(line_words[l * t->line_stride]);
				UNROLLED for (int p = 0; p < panels; p++) {
					sums[l][p] = dot_accumulate(sums[l][p], panel_words[p], line_word);
				}
			}
			i += LANES;
			line_words += t->depth_stride;
			prefetch += t->prefetch_stride;
		}
	}

	float *out = at->out;
	const ptrdiff_t stride = at->stride;
	UNROLLED for (int l = 0; l < lines; l++) {
		UNROLLED for (int p = 0; p < panels; p++) store(out + l * stride + p * LANES, sums[l][p]);
	}
}

// TILE_SHAPES applies X(lines, panels) to each shape that is compiled. None has more than ACCUMULATORS sums.
#define UP_TO_SIX_LINES(X, panels) X(1, panels) X(2, panels) X(3, panels) X(4, panels) X(5, panels) X(6, panels)
#if LANES == 16
#define TILE_SHAPES(X) \
	UP_TO_SIX_LINES(X, 1) UP_TO_SIX_LINES(X, 2) UP_TO_SIX_LINES(X, 3) UP_TO_SIX_LINES(X, 4) X(8, 2) X(8, 3) X(16, 1)
#else
#define TILE_SHAPES(X) UP_TO_SIX_LINES(X, 1) UP_TO_SIX_LINES(X, 2) X(4, 3) X(8, 1)
#endif

#define DEFINE_TILE(lines, panels) \
	static void tile_##lines##_##panels(const term *terms, int term_count, const tile_position *at) { \
		tile(lines, panels, terms, term_count, at); \
	}
TILE_SHAPES(DEFINE_TILE)

// tiles[lines][panels] is the function for that shape.
typedef void tile_function(const term *terms, int term_count, const tile_position *at);
#define LIST_TILE(lines, panels) [lines][panels] = tile_##lines##_##panels,
static tile_function *const tiles[LANES + 1][MAX_TILE_PANELS + 1] = {TILE_SHAPES(LIST_TILE)};

enum { SWEEP_LINES = 6, SWEEP_PANELS = ACCUMULATORS / SWEEP_LINES };

// sweep multiplies any number of lines by up to SWEEP_PANELS panels. It shares the lines evenly among its tiles.
static void sweep(const term *terms, int term_count, int lines, int panels, tile_position at) {
	for (int tiles_left = ceil_div(lines, SWEEP_LINES); tiles_left > 0; tiles_left--) {
		int tile_lines = tiles_left == 1 ? lines : ceil_div(lines, tiles_left);
		tiles[tile_lines][panels](terms, term_count, &at);
		lines -= tile_lines;
		at.first_line += tile_lines;
		at.out += tile_lines * at.stride;
	}
}
