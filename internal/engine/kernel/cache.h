// Attention with a cache of keys and values, which it keeps in the forms that attend.h reads.
#pragma once

#include "attend.h"

// blank leaves its result untouched, so a page of the cache takes no memory until it is written.
static void blank(const call *c) {}

typedef struct {
	const attention *a;
	const matrix *k, *v, *keys, *values;
	const int32_t *slots;
	int parts;
} cache_job;

// Each part takes some of the strips, so no two threads write the same one.
static void cache_task(const void *job, int part, int thread) {
	const cache_job *j = job;
	const attention *a = j->a;
	const int head = part % a->key_heads, stretch = part / a->key_heads;
	for (ptrdiff_t t = 0; t < a->tokens; t++) {
		ptrdiff_t slot = j->slots[t], strip = slot / LANES, lane = slot % LANES;
		if (slot / PAGE >= j->keys->rows || strip % j->parts != stretch) continue;
		word *keys = strip_in(a, j->keys->data, strip, head), *values = strip_in(a, j->values->data, strip, head);
		// Values that are not there yet get a weight of 0, which would not cancel a stale NaN.
		if (lane == 0) memset(values, 0, 4 * a->strip_size);
		matrix k = of_head(a, j->k, head, t, 1), v = of_head(a, j->v, head, t, 1);
		for (ptrdiff_t at = 0; at < words_for(a->size); at += LANES) {
			vec words = words_across(&k, 0, at);
			for (int i = 0; i < least(LANES, words_for(a->size) - at); i++) keys[(at + i) * LANES + lane] = words[i];
		}
		for (ptrdiff_t at = 0; at < a->size; at += LANES) {
			word *into = values + (at + lane) / PER_WORD * LANES;
			vec numbers = floats_at(&v, 0, at);
#if PER_WORD == 2
			numbers = lane % 2 ? weave((vec)((bits)load(into) << 16), numbers) : weave(numbers, splat(0));
#endif
			store(into, numbers);
		}
	}
}

// In: q, k, v, the pages, the ranges, the slots, the cache's keys and values. Out: the result, and
// the cache in the same memory. A sequence's slots are written in order.
static void attend_cached(const call *c) {
	attention a = plan(&c->in[0], &c->in[1], &c->in[3], &c->in[4], BAND_TOKENS);
	cache_job job = {&a, &c->in[1], &c->in[2], &c->out[1], &c->out[2], c->in[5].data, threads};
	in_parallel(cache_task, &job, a.key_heads * job.parts);
	attend_to(a, &c->in[0], c->out[1].data, c->out[2].data, c->out);
}
