// Attention with a KV cache, which holds keys packed by token and values packed by dimension (see attend.h).
#pragma once

#include "attend.h"

// new_cache leaves its output untouched, so that a page of the cache takes no memory until it is written.
static void new_cache(const call *c) {}

typedef struct {
	const attention *a;
	const matrix *k, *v;
	const matrix *key_cache, *value_cache; // each has a row for each page
	const int32_t *slots;
	int parts;
} cache_job;

// A task writes one head of the tokens whose KV blocks fall in one part. So no two threads write the same block.
static void cache_task(const void *job, int index, int thread) {
	const cache_job *j = job;
	const attention *a = j->a;
	const int head = index % a->kv_heads;
	const int part = index / a->kv_heads;
	for (ptrdiff_t t = 0; t < a->tokens; t++) {
		const ptrdiff_t slot = j->slots[t];
		const ptrdiff_t block = slot / LANES;
		const ptrdiff_t lane = slot % LANES;
		if (slot / PAGE_SIZE >= j->key_cache->rows || block % j->parts != part) continue;

		word *keys = kv_block_at(a, j->key_cache->data, block, head);
		word *values = kv_block_at(a, j->value_cache->data, block, head);
		// The values that are not written yet get a weight of 0, but that would not cancel a stale NaN.
		if (lane == 0) zero_floats(values, a->kv_block_words);

		matrix k = tokens_of_head(a, j->k, head, t, 1);
		matrix v = tokens_of_head(a, j->v, head, t, 1);
		EACH_VECTOR(first, words_for(a->head_size)) {
			vec words = row_words(&k, 0, first);
			for (int i = 0; i < min(LANES, words_for(a->head_size) - first); i++) {
				keys[(first + i) * LANES + lane] = words[i];
			}
		}
		EACH_VECTOR(dim, a->head_size) {
			word *destination = values + (dim + lane) / PER_WORD * LANES;
			vec words = load_at(&v, 0, dim);
#if PER_WORD == 2
			// A word holds the values of two tokens. The second token keeps the half that the first has written.
			if (lane % 2) {
				words = interleave_bf16((vec)((vec_bits)load(destination) << 16), words);
			} else {
				words = interleave_bf16(words, splat(0));
			}
#endif
			store(destination, words);
		}
	}
}

// In: q, k, v, the pages, the ranges, the sinks, the slots, and the cache's keys and values.
//     A sequence must fill its slots in order.
// Out: the result, and the cache's keys and values, which are updated in place.
static void attend_cached(const call *c) {
	enum { SLOTS = ATTENTION_INPUTS };
	enum { RESULT, KEY_CACHE, VALUE_CACHE };
	attention a = plan_attention(c, QUERY_BLOCK_TOKENS);
	cache_job job = {
		.a = &a,
		.k = &c->in[K],
		.v = &c->in[V],
		.key_cache = &c->out[KEY_CACHE],
		.value_cache = &c->out[VALUE_CACHE],
		.slots = c->in[SLOTS].data,
		.parts = thread_count,
	};
	parallel_for(cache_task, &job, a.kv_heads * job.parts);
	attend_to_packed(a, &c->in[Q], c->out[KEY_CACHE].data, c->out[VALUE_CACHE].data, &c->out[RESULT]);
}
