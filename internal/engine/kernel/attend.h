// Attention over pages of keys, for decoding, prompts and training alike.
//
// A strip is LANES keys of one head. Neighbouring tokens that share a prompt make a band, whose
// queries meet that prompt's strips together. Only strips that hold a token's keys are read.
#pragma once

#include "pack.h"
#include "tile.h"

enum { PAGE = 16, BAND_TOKENS = 16, BAND_LINES = 48, TERMS_AT_ONCE = 16 };

// Keys or strips from to to-1, counted through the list of pages.
typedef struct {
	int32_t from, to;
} span;

typedef struct {
	span shared, own;
} context;

// A run is tokens whose own keys overlap.
typedef struct {
	int first, count;
	span strips;
} run;

// A band's scores have a column for each key of the shared strips, then of a run's.
typedef struct {
	int first, count, runs, own_strips;
	span shared;
	const run *run;
} band;

typedef struct {
	const int32_t *pages;
	const context *contexts;
	ptrdiff_t tokens, key_heads, group, size; // a key head serves a group of query heads
	ptrdiff_t padded, strip_size;             // the size in whole vectors, and a strip's words
	float scale;
	band *bands;
	int band_count;
	ptrdiff_t lines, width; // the most that a band has
} attention;

INLINE int length(span s) { return s.to - s.from; }
INLINE span strips_of(span keys) { return keys.from < keys.to ? (span){keys.from / LANES, pieces(keys.to, LANES)} : (span){0}; }
INLINE span cover(span a, span b) { return (span){least(a.from, b.from), most(a.to, b.to)}; }

static void cut_into_bands(attention *a, int runs_per_band) {
	a->bands = scratch(a->tokens * sizeof(band));
	run *r = (run *)scratch(a->tokens * sizeof(run)) - 1;
	band *b = NULL;
	int band_tokens = clamp(BAND_LINES / a->group, 1, BAND_TOKENS);
	for (int t = 0; t < a->tokens; t++) {
		const context *c = &a->contexts[t];
		bool continues = t > 0 && c->own.from < c[-1].own.to && c[-1].own.from < c->own.to;
		if (!b || b->count == band_tokens || c->shared.to != c[-1].shared.to || (!continues && b->runs == runs_per_band)) {
			*(b = &a->bands[a->band_count++]) = (band){.first = t, .shared = strips_of(c->shared), .run = r + 1};
			continues = false;
		}
		if (!continues) *++r = (run){t, 0, strips_of(c->own)}, b->runs++;
		r->count++, r->strips = cover(r->strips, strips_of(c->own));
		b->count++, b->shared = cover(b->shared, strips_of(c->shared)), b->own_strips = most(b->own_strips, length(r->strips));
		a->width = most(a->width, (length(b->shared) + b->own_strips) * LANES);
	}
	a->lines = band_tokens * a->group;
}

// plan takes q [T, H, D], k [T, Hkv, D], the pages and the ranges.
static attention plan(const matrix *q, const matrix *k, const matrix *pages, const matrix *ranges, int runs_per_band) {
	attention a = {pages->data, ranges->data, ranges->rows, k->rows / ranges->rows, q->rows / k->rows, q->cols};
	a.padded = pieces(a.size, LANES) * LANES, a.strip_size = a.padded * LANES / PER_WORD, a.scale = 1 / sqrt(a.size);
	cut_into_bands(&a, runs_per_band);
	return a;
}

// place is which strip of the pool the s-th of the list is.
INLINE ptrdiff_t place(const attention *a, int s) { return (ptrdiff_t)a->pages[s / (PAGE / LANES)] * (PAGE / LANES) + s % (PAGE / LANES); }

// A pool has each strip in one of two forms: one panel of its keys, to be scored, or panels of
// the head's dimensions, to be mixed.
INLINE word *strip_in(const attention *a, word *pool, ptrdiff_t strip, int head) { return pool + (strip * a->key_heads + head) * a->strip_size; }

// of_head is the tokens of one head in a matrix [T, heads, D].
INLINE matrix of_head(const attention *a, const matrix *m, int head, ptrdiff_t first, ptrdiff_t count) {
	return (matrix){row_of(m, first * a->key_heads + head), false, count, a->size, a->key_heads * a->size};
}

// of_group is the query heads of one token that a key head serves.
INLINE matrix of_group(const attention *a, const matrix *m, int head, ptrdiff_t token) {
	return some_rows(m, (token * a->key_heads + head) * a->group, a->group);
}

// compare gives each line's product with the keys of some strips.
static void compare(const attention *a, word *pool, int head, span strips, const word *lines, int count, float *scores, ptrdiff_t width) {
	term t = {lines, line_size(a->size), 1, .depth = words_for(a->size), .ahead = (const char *)lines};
	for (int s = strips.from; s < strips.to; s += SWEEP_VECTORS, scores += SWEEP_VECTORS * LANES) {
		int vectors = least(SWEEP_VECTORS, strips.to - s);
		for (int v = 0; v < vectors; v++) t.panels[v] = strip_in(a, pool, place(a, s + v), head);
		sweep(&t, 1, count, vectors, (placing){scores, width});
	}
}

// mix adds each line's weighted sum of some strips to sums.
static void mix(const attention *a, word *pool, int head, span strips, const word *weights, ptrdiff_t line, int count, float *sums) {
	enum { DEPTH = LANES / PER_WORD };
	term terms[TERMS_AT_ONCE];
	for (int s = strips.from; s < strips.to; s += TERMS_AT_ONCE) {
		int n = least(TERMS_AT_ONCE, strips.to - s);
		for (int i = 0; i < n; i++, weights += DEPTH) {
			terms[i] = (term){weights, line, 1, .depth = DEPTH, .ahead = (const char *)weights};
			for (int v = 0; v < SWEEP_VECTORS; v++) terms[i].panels[v] = strip_in(a, pool, place(a, s + i), head) + v * DEPTH * LANES;
		}
		for (ptrdiff_t at = 0; at < a->padded; at += SWEEP_VECTORS * LANES)
			sweep(terms, n, count, least(SWEEP_VECTORS, (a->padded - at) / LANES), (placing){sums + at, a->padded, 0, at * DEPTH, true});
	}
}

// conceal sets the scores of all keys but some to minus infinity, in so many strips.
INLINE void conceal(float *scores, int first_strip, int strips, span keys) {
	ptrdiff_t from = keys.from - first_strip * LANES, to = keys.to - first_strip * LANES, end = strips * LANES;
	for (ptrdiff_t i = 0; i < least(from, end); i += LANES) store(scores + i, between(load(scores + i), from - i, to - i, splat(-INFINITY)));
	for (ptrdiff_t i = most(0, to) / LANES * LANES; i < end; i += LANES) store(scores + i, between(load(scores + i), from - i, to - i, splat(-INFINITY)));
}

// weigh turns a token's scores into weights of which the largest is 1, and returns one over their sum.
INLINE float weigh(const attention *a, const band *b, const run *r, int token, float *scores) {
	ptrdiff_t shared = length(b->shared) * LANES, n = shared + length(r->strips) * LANES;
	conceal(scores, b->shared.from, length(b->shared), a->contexts[token].shared);
	conceal(scores + shared, r->strips.from, length(r->strips), a->contexts[token].own);
	float top = largest_of(scores, n);
	vec sum = splat(0);
	for (ptrdiff_t i = 0; i < n; i += LANES) {
		vec weight = exponential((load(scores + i) - top) * a->scale);
		store(scores + i, weight), sum += weight;
	}
	return n ? 1 / total(sum) : 0;
}

typedef struct {
	const attention *a;
	const matrix *q, *out;
	word *keys, *values;
	float *room;
	ptrdiff_t room_size;
} attend_job;

// carve takes n floats from a thread's room, and keeps the rest on a cache line.
INLINE float *carve(float **room, ptrdiff_t n) { return (*room += pieces(n, 16) * 16) - pieces(n, 16) * 16; }

static void attend_task(const void *job, int index, int thread) {
	const attend_job *j = job;
	const attention *a = j->a;
	const band *b = &a->bands[index / a->key_heads];
	const int head = index % a->key_heads, group = a->group, lines = b->count * group;
	const ptrdiff_t shared = length(b->shared) * LANES, width = shared + b->own_strips * LANES, line = line_size(a->size), weight_line = line_size(width);
	float *room = j->room + thread * j->room_size;
	float *queries = carve(&room, lines * line), *scores = carve(&room, lines * width), *weights = carve(&room, lines * weight_line);
	float *sums = memset(carve(&room, lines * a->padded), 0, 4 * lines * a->padded), *shares = carve(&room, lines);

	for (int t = 0; t < b->count; t++) rows_to_lines(of_group(a, j->q, head, b->first + t), group, queries + t * group * line);
	compare(a, j->keys, head, b->shared, queries, lines, scores, width);
	for (const run *r = b->run; r < b->run + b->runs; r++) {
		ptrdiff_t first = (r->first - b->first) * group;
		compare(a, j->keys, head, r->strips, queries + first * line, r->count * group, scores + first * width + shared, width);
		for (ptrdiff_t l = first; l < first + r->count * group; l++) shares[l] = weigh(a, b, r, b->first + l / group, scores + l * width);
	}
	rows_to_lines(dense(scores, lines, width), lines, weights);
	mix(a, j->values, head, b->shared, weights, weight_line, lines, sums);
	for (const run *r = b->run; r < b->run + b->runs; r++) {
		ptrdiff_t first = (r->first - b->first) * group;
		mix(a, j->values, head, r->strips, weights + first * weight_line + shared / PER_WORD, weight_line, r->count * group, sums + first * a->padded);
	}
	for (int t = 0, l = 0; t < b->count; t++) {
		matrix out = of_group(a, j->out, head, b->first + t);
		for (int g = 0; g < group; g++, l++)
			for (ptrdiff_t i = 0; i < a->size; i += LANES) put(&out, g, i, load(sums + l * a->padded + i) * shares[l]);
	}
}

static void attend_to(attention a, const matrix *q, word *keys, word *values, const matrix *out) {
	attend_job job = {&a, q, out, keys, values, .room_size = pieces(a.lines * (2 * a.padded + 2 * a.width + LANES + 1), 16) * 16 + 5 * 16};
	job.room = floats(threads * job.room_size);
	in_parallel(attend_task, &job, a.band_count * a.key_heads);
}

// A filling makes a pool in either form, or both, from tokens that lie in order.
typedef struct {
	const attention *a;
	struct {
		const matrix *source;
		word *to_score, *to_mix;
	} pools[2];
} filling;

static void fill_task(const void *job, int strip, int thread) {
	const filling *f = job;
	enum { DEPTH = LANES / PER_WORD };
	for (int p = 0; p < 2; p++)
		for (int head = 0; head < f->a->key_heads; head++) {
			matrix keys = of_head(f->a, f->pools[p].source, head, strip * LANES, LANES);
			if (f->pools[p].to_score) rows_to_panel(keys, strip_in(f->a, f->pools[p].to_score, strip, head));
			if (f->pools[p].to_mix) columns_to_panels(keys, DEPTH, strip_in(f->a, f->pools[p].to_mix, strip, head), DEPTH * LANES);
		}
}

INLINE word *new_pool(const attention *a) { return floats(a->tokens / LANES * a->key_heads * a->strip_size); }

// In: q, k, v, the pages, the ranges. The tokens fill whole pages.
static void attend(const call *c) {
	attention a = plan(&c->in[0], &c->in[1], &c->in[3], &c->in[4], BAND_TOKENS);
	filling f = {&a, {{&c->in[1], .to_score = new_pool(&a)}, {&c->in[2], .to_mix = new_pool(&a)}}};
	in_parallel(fill_task, &f, a.tokens / LANES);
	attend_to(a, &c->in[0], f.pools[0].to_score, f.pools[1].to_mix, c->out);
}
