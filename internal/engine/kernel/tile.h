// The inner loop of every product: a tile of sums that stays in registers.
//
// Each sum takes its terms in one order whatever the tile, so no result depends on its neighbours.
#pragma once

#include "vector.h"

enum { MAX_VECTORS = 4 };

// A term adds the products of some lines with some panels.
typedef struct {
	const word *lines;
	ptrdiff_t line, step; // the words from one line to the next, and from one step of the depth to the next
	const word *panels[MAX_VECTORS];
	ptrdiff_t depth;
	const char *ahead; // memory to fetch for later, pace bytes in each step
	ptrdiff_t pace;
} term;

// The sums of a line are a row of out. The tile begins at a line, and skip words into each panel.
typedef struct {
	float *out;
	ptrdiff_t stride, first_line, skip;
	bool add;
} placing;

typedef float loose_word __attribute__((aligned(1), may_alias));

INLINE void tile(const int lines, const int vectors, const term *terms, int count, const placing *at) {
	vec sums[LANES][MAX_VECTORS];
	UNROLLED for (int l = 0; l < lines; l++)
		UNROLLED for (int v = 0; v < vectors; v++) sums[l][v] = at->add ? load(at->out + l * at->stride + v * LANES) : splat(0);
	for (const term *t = terms; t < terms + count; t++) {
		const loose_word *a = t->lines + at->first_line * t->line;
		const char *ahead = t->ahead;
		for (ptrdiff_t i = at->skip, end = i + t->depth * LANES; i < end; i += LANES, a += t->step, ahead += t->pace) {
			__builtin_prefetch(ahead);
			vec b[MAX_VECTORS];
			UNROLLED for (int v = 0; v < vectors; v++) b[v] = load(t->panels[v] + i);
			UNROLLED for (int l = 0; l < lines; l++) {
				vec each = splat(a[l * t->line]);
				UNROLLED for (int v = 0; v < vectors; v++) sums[l][v] = add_products(sums[l][v], b[v], each);
			}
		}
	}
	float *out = at->out;
	const ptrdiff_t stride = at->stride;
	UNROLLED for (int l = 0; l < lines; l++)
		UNROLLED for (int v = 0; v < vectors; v++) store(out + l * stride + v * LANES, sums[l][v]);
}

#define UP_TO_SIX(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if LANES == 16
#define SHAPES(X) UP_TO_SIX(X, 1) UP_TO_SIX(X, 2) UP_TO_SIX(X, 3) UP_TO_SIX(X, 4) X(8, 2) X(8, 3) X(16, 1)
#else
#define SHAPES(X) UP_TO_SIX(X, 1) UP_TO_SIX(X, 2) X(4, 3) X(8, 1)
#endif
#define DEFINE_TILE(lines, vectors) \
	static void tile_##lines##_##vectors(const term *terms, int count, const placing *at) { tile(lines, vectors, terms, count, at); }
#define LIST_TILE(lines, vectors) [lines][vectors] = tile_##lines##_##vectors,

SHAPES(DEFINE_TILE)
static void (*const tiles[LANES + 1][MAX_VECTORS + 1])(const term *, int, const placing *) = {SHAPES(LIST_TILE)};

// A sweep covers any number of lines, against up to SWEEP_VECTORS panels.
enum { SWEEP_LINES = 6, SWEEP_VECTORS = REGISTERS_FOR_SUMS / SWEEP_LINES };

static void sweep(const term *terms, int count, int lines, int vectors, placing at) {
	for (int left = pieces(lines, SWEEP_LINES); left > 0; left--) {
		int some = left == 1 ? lines : pieces(lines, left);
		tiles[some][vectors](terms, count, &at);
		lines -= some, at.first_line += some, at.out += some * at.stride;
	}
}

// peak does as many products as it can without touching memory, to measure the processor.
// Numbers: how many steps each thread takes. Out: a sum for each thread, so that none is skipped.
static void peak_task(const void *job, int index, int thread) {
	const call *c = job;
	vec sums[2][REGISTERS_FOR_SUMS / 2], a = splat(1.0001f), all = splat(0);
	UNROLLED for (int i = 0; i < REGISTERS_FOR_SUMS / 2; i++) sums[0][i] = splat(i), sums[1][i] = splat(-1 - i);
	for (int64_t step = c->numbers[0]; step > 0; step--)
		UNROLLED for (int i = 0; i < REGISTERS_FOR_SUMS / 2; i++) sums[0][i] = add_products(sums[0][i], a, a), sums[1][i] = add_products(sums[1][i], a, a);
	UNROLLED for (int i = 0; i < REGISTERS_FOR_SUMS / 2; i++) all += sums[0][i] + sums[1][i];
	row_of(c->out, index)[0] = total(all);
	row_of(c->out, index)[1] = 2.0 * c->numbers[0] * REGISTERS_FOR_SUMS * LANES * PER_WORD;
}

static void peak(const call *c) { in_parallel(peak_task, c, c->out->rows); }
