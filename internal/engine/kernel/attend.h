// Paged attention, which serves decoding, prefill and training alike. nn.Layout describes the pages and the ranges.
//
// The work is tiled in both directions:
//
//   - A KV block is LANES consecutive keys, or values, of one head. Only the blocks that a token attends to are read.
//   - A query block is up to QUERY_BLOCK_TOKENS neighbouring tokens that share a prompt. All their queries for one
//     KV head are multiplied by the prompt's keys together, so a group's prompt is read once and not once for each row.
//
// Keys and values are packed into panels (see pack.h), in one of two ways. Packed by token, a KV block is one panel
// with a lane for each token, as q·kᵀ needs. Packed by dimension, it has a panel for every LANES dimensions of the
// head, as weights·v needs. The queries and the attention weights are the lines of those two products.
#pragma once

#include "pack.h"
#include "tile.h"

enum {
	PAGE_SIZE = 16, // nn.PageSize
	KV_BLOCKS_PER_PAGE = PAGE_SIZE / LANES,
	KV_BLOCK_DEPTH = LANES / PER_WORD, // of a panel that is packed by dimension
	QUERY_BLOCK_TOKENS = 16,
	QUERY_BLOCK_QUERIES = 48,
	// add_weighted_blocks passes this many KV blocks to one sweep.
	KV_BLOCKS_PER_SWEEP = 16,
};

// These are the first inputs of all three attention kernels. Q is [T, H, D], and K and V are [T, Hkv, D].
// The sinks are [H], or absent. The numbers of all three are the scale and the cap. See nn.Softmax.
enum { Q, K, V, PAGES, RANGES, SINKS, ATTENTION_INPUTS };

// A span is a half-open range [from, to) of keys or of KV blocks, numbered by their place in the page table.
typedef struct {
	int32_t from, to;
} span;

// A context is one token's row of the ranges: the keys of its prompt, and those of its own sequence.
typedef struct {
	span shared, own;
} context;

// A token_run is the consecutive tokens in a query block that belong to one sequence. In decoding it is one token.
typedef struct {
	int first_token, token_count;
	span kv_blocks; // the KV blocks that hold these tokens' own keys
} token_run;

// A row of a query block's scores has a column for each key of its shared KV blocks, and then for those of its run.
typedef struct {
	int first_token, token_count;
	int run_count;
	int max_own_blocks; // the most KV blocks that one of its runs has
	span shared_blocks;
	const token_run *runs;
} query_block;

// An attention holds the arguments of one call, its sizes, and its query blocks.
typedef struct {
	const int32_t *pages;
	const context *contexts;
	ptrdiff_t tokens, kv_heads;
	ptrdiff_t group; // the number of query heads that share a KV head
	ptrdiff_t head_size;
	ptrdiff_t padded_head_size; // a multiple of LANES
	ptrdiff_t kv_block_words;
	float scale;
	float cap;          // 0 if there is none
	const float *sinks; // NULL if there are none
	query_block *query_blocks;
	int query_block_count;
	ptrdiff_t max_queries, max_keys; // the most rows and columns of scores that a query block has
} attention;

INLINE int length(span s) { return s.to - s.from; }

// kv_blocks_of returns the KV blocks that hold some keys.
INLINE span kv_blocks_of(span keys) {
	return keys.from < keys.to ? (span){keys.from / LANES, ceil_div(keys.to, LANES)} : (span){0};
}

// cover returns the smallest span that contains both of its arguments.
INLINE span cover(span a, span b) { return (span){min(a.from, b.from), max(a.to, b.to)}; }

// cut_into_query_blocks starts a new block when the last one is full, or the prompt changes, or it has max_runs runs.
static void cut_into_query_blocks(attention *a, int max_runs) {
	a->query_blocks = scratch(a->tokens * sizeof(query_block));
	token_run *run = (token_run *)scratch(a->tokens * sizeof(token_run)) - 1; // it is advanced before it is used
	query_block *block = NULL;
	const int max_tokens = clamp(QUERY_BLOCK_QUERIES / a->group, 1, QUERY_BLOCK_TOKENS);

	for (int t = 0; t < a->tokens; t++) {
		const context *current = &a->contexts[t];
		const context *previous = current - 1;
		bool continues_run = t > 0 && current->own.from < previous->own.to && previous->own.from < current->own.to;
		if (!block || block->token_count == max_tokens || current->shared.to != previous->shared.to ||
			(!continues_run && block->run_count == max_runs)) {
			block = &a->query_blocks[a->query_block_count++];
			*block = (query_block){.first_token = t, .shared_blocks = kv_blocks_of(current->shared), .runs = run + 1};
			continues_run = false;
		}
		if (!continues_run) {
			run++;
			*run = (token_run){.first_token = t, .kv_blocks = kv_blocks_of(current->own)};
			block->run_count++;
		}
		run->token_count++;
		run->kv_blocks = cover(run->kv_blocks, kv_blocks_of(current->own));
		block->token_count++;
		block->shared_blocks = cover(block->shared_blocks, kv_blocks_of(current->shared));
		block->max_own_blocks = max(block->max_own_blocks, length(run->kv_blocks));
		a->max_keys = max(a->max_keys, (length(block->shared_blocks) + block->max_own_blocks) * LANES);
	}
	a->max_queries = max_tokens * a->group;
}

static attention plan_attention(const call *c, int max_runs) {
	const matrix *q = &c->in[Q];
	const matrix *k = &c->in[K];
	const matrix *ranges = &c->in[RANGES];
	attention a = {
		.pages = c->in[PAGES].data,
		.contexts = ranges->data,
		.tokens = ranges->rows,
		.kv_heads = k->rows / ranges->rows,
		.group = q->rows / k->rows,
		.head_size = q->cols,
		.scale = c->numbers[0],
		.cap = c->numbers[1],
		.sinks = c->in[SINKS].data,
	};
	a.padded_head_size = round_up(a.head_size, LANES);
	a.kv_block_words = a.padded_head_size * LANES / PER_WORD;
	cut_into_query_blocks(&a, max_runs);
	return a;
}

// physical_block looks a KV block up in the page table, and returns its index among the packed keys or values.
INLINE ptrdiff_t physical_block(const attention *a, int block) {
	return (ptrdiff_t)a->pages[block / KV_BLOCKS_PER_PAGE] * KV_BLOCKS_PER_PAGE + block % KV_BLOCKS_PER_PAGE;
}

// kv_block_at returns one head's KV block in packed keys or values, which are [physical blocks, Hkv, words].
INLINE word *kv_block_at(const attention *a, word *packed, ptrdiff_t physical, int head) {
	return packed + (physical * a->kv_heads + head) * a->kv_block_words;
}

// tokens_of_head returns the [count, D] part of k or v that belongs to one head, from the token first on.
INLINE matrix tokens_of_head(const attention *a, const matrix *m, int head, ptrdiff_t first, ptrdiff_t count) {
	return (matrix){
		.data = row_of(m, first * a->kv_heads + head),
		.rows = count,
		.cols = a->head_size,
		.stride = a->kv_heads * a->head_size,
	};
}

// queries_of_token returns the [group, D] part of a matrix [T, H, D] that belongs to one token and one KV head.
INLINE matrix queries_of_token(const attention *a, const matrix *m, int head, ptrdiff_t token) {
	return row_slice(m, (token * a->kv_heads + head) * a->group, a->group);
}

// dot_with_blocks computes scores = lines·keysᵀ, for count lines and some KV blocks that are packed by token.
static void dot_with_blocks(
	const attention *a, word *packed, int head, span blocks, const word *lines, int count,
	float *scores, ptrdiff_t stride
) {
	term t = {
		.lines = lines,
		.line_stride = line_size(a->head_size),
		.depth_stride = 1,
		.depth = words_for(a->head_size),
		.prefetch = (const char *)lines, // there is nothing to prefetch, so it names memory that is at hand
	};
	for (int first = blocks.from; first < blocks.to; first += SWEEP_PANELS, scores += SWEEP_PANELS * LANES) {
		const int panels = min(SWEEP_PANELS, blocks.to - first);
		for (int p = 0; p < panels; p++) t.panels[p] = kv_block_at(a, packed, physical_block(a, first + p), head);
		sweep(&t, 1, count, panels, (tile_position){.out = scores, .stride = stride});
	}
}

// add_weighted_blocks computes sums += weights·values, for count lines of weights and some KV blocks that are
// packed by dimension. Sums is [count, padded_head_size].
static void add_weighted_blocks(
	const attention *a, word *packed, int head, span blocks, const word *weights, ptrdiff_t stride, int count,
	float *sums
) {
	term terms[KV_BLOCKS_PER_SWEEP];
	for (int first = blocks.from; first < blocks.to; first += KV_BLOCKS_PER_SWEEP) {
		const int term_count = min(KV_BLOCKS_PER_SWEEP, blocks.to - first);
		for (int i = 0; i < term_count; i++, weights += KV_BLOCK_DEPTH) {
			terms[i] = (term){
				.lines = weights,
				.line_stride = stride,
				.depth_stride = 1,
				.depth = KV_BLOCK_DEPTH,
				.prefetch = (const char *)weights,
			};
			for (int p = 0; p < SWEEP_PANELS; p++) {
				const word *block = kv_block_at(a, packed, physical_block(a, first + i), head);
				terms[i].panels[p] = block + p * KV_BLOCK_DEPTH * LANES;
			}
		}
		for (ptrdiff_t dim = 0; dim < a->padded_head_size; dim += SWEEP_PANELS * LANES) {
			sweep(terms, term_count, count, min(SWEEP_PANELS, (a->padded_head_size - dim) / LANES), (tile_position){
				.out = sums + dim,
				.stride = a->padded_head_size,
				.first_line = 0,
				.panel_offset = dim * KV_BLOCK_DEPTH,
				.accumulate = true,
			});
		}
	}
}

// mask_scores takes the scores of block_count KV blocks, and sets those outside of visible to minus infinity.
INLINE void mask_scores(float *scores, int first_block, int block_count, span visible) {
	const ptrdiff_t from = visible.from - first_block * LANES;
	const ptrdiff_t to = visible.to - first_block * LANES;
	const ptrdiff_t end = block_count * LANES;
	EACH_VECTOR(i, min(from, end)) store(scores + i, keep_lanes(load(scores + i), from - i, to - i, splat(-INFINITY)));
	for (ptrdiff_t i = max(0, to) / LANES * LANES; i < end; i += LANES) {
		store(scores + i, keep_lanes(load(scores + i), from - i, to - i, splat(-INFINITY)));
	}
}

// cap_scores applies the soft cap, if there is one, to n scores that are not scaled yet.
INLINE void cap_scores(const attention *a, float *scores, ptrdiff_t n) {
	if (!a->cap) return;
	EACH_VECTOR(i, n) store(scores + i, soft_cap(load(scores + i), a->cap / a->scale));
}

// A normalization completes the softmax of one query.
typedef struct {
	float factor; // multiplies the weights; it is 0 for a token that attends to nothing
	float sink_probability;
} normalization;

// masked_softmax replaces the scores of one token and query head with weights, of which none is above 1.
INLINE normalization masked_softmax(
	const attention *a, const query_block *b, const token_run *run, int token, int query_head, float *scores
) {
	const ptrdiff_t shared_keys = length(b->shared_blocks) * LANES;
	const ptrdiff_t n = shared_keys + length(run->kv_blocks) * LANES;
	mask_scores(scores, b->shared_blocks.from, length(b->shared_blocks), a->contexts[token].shared);
	mask_scores(scores + shared_keys, run->kv_blocks.from, length(run->kv_blocks), a->contexts[token].own);

	const float sink = a->sinks ? a->sinks[query_head] / a->scale : -INFINITY; // in the units of the scores
	float max_score = array_max(scores, n);
	if (sink > max_score) max_score = sink;
	vec sum = splat(0);
	EACH_VECTOR(i, n) {
		vec weight = vec_exp((load(scores + i) - max_score) * a->scale);
		store(scores + i, weight);
		sum += weight;
	}
	const float sink_weight = a->sinks ? expf((sink - max_score) * a->scale) : 0;
	const float factor = n ? 1 / (reduce_sum(sum) + sink_weight) : 0;
	return (normalization){.factor = factor, .sink_probability = sink_weight * factor};
}

// take_floats takes n floats from the start of a thread's workspace. What is left starts on a cache line again.
INLINE float *take_floats(float **workspace, ptrdiff_t n) {
	float *taken = *workspace;
	*workspace += round_up(n, FLOATS_PER_CACHE_LINE);
	return taken;
}

// workspace_for_arrays returns a size of workspace from which count arrays, of n floats in all, can be taken.
INLINE ptrdiff_t workspace_for_arrays(int count, ptrdiff_t n) {
	return round_up(n, FLOATS_PER_CACHE_LINE) + count * FLOATS_PER_CACHE_LINE;
}

typedef struct {
	const attention *a;
	const matrix *q, *out;
	word *keys;   // packed by token
	word *values; // packed by dimension
	float *workspace;
	ptrdiff_t workspace_size; // the size of one thread's workspace
} attend_job;

// A task is the attention of one query block to one KV head.
static void attend_task(const void *job, int index, int thread) {
	const attend_job *j = job;
	const attention *a = j->a;
	const query_block *b = &a->query_blocks[index / a->kv_heads];
	const int head = index % a->kv_heads;
	const int group = a->group;
	const int query_count = b->token_count * group;
	const ptrdiff_t shared_keys = length(b->shared_blocks) * LANES;
	const ptrdiff_t keys = shared_keys + b->max_own_blocks * LANES;
	const ptrdiff_t query_stride = line_size(a->head_size);
	const ptrdiff_t weight_stride = line_size(keys);

	float *workspace = j->workspace + thread * j->workspace_size;
	word *queries = take_floats(&workspace, query_count * query_stride);
	float *scores = take_floats(&workspace, query_count * keys);
	word *weights = take_floats(&workspace, query_count * weight_stride);
	float *sums = take_floats(&workspace, query_count * a->padded_head_size);
	memset(sums, 0, F32_BYTES * query_count * a->padded_head_size);
	float *normalizers = take_floats(&workspace, query_count);

	// scores = softmax(q·kᵀ), first for the prompt's keys and then for each run's own.
	for (int t = 0; t < b->token_count; t++) {
		rows_to_lines(queries_of_token(a, j->q, head, b->first_token + t), group, queries + t * group * query_stride);
	}
	dot_with_blocks(a, j->keys, head, b->shared_blocks, queries, query_count, scores, keys);
	for (const token_run *run = b->runs; run < b->runs + b->run_count; run++) {
		const ptrdiff_t first = (run->first_token - b->first_token) * group;
		dot_with_blocks(a, j->keys, head, run->kv_blocks, queries + first * query_stride, run->token_count * group,
			scores + first * keys + shared_keys, keys);
		for (ptrdiff_t query = first; query < first + run->token_count * group; query++) {
			float *row = scores + query * keys;
			const int token = b->first_token + query / group;
			cap_scores(a, row, shared_keys + length(run->kv_blocks) * LANES);
			normalizers[query] = masked_softmax(a, b, run, token, head * group + query % group, row).factor;
		}
	}

	// sums = scores·v, in the same order.
	rows_to_lines(dense(scores, query_count, keys), query_count, weights);
	add_weighted_blocks(a, j->values, head, b->shared_blocks, weights, weight_stride, query_count, sums);
	for (const token_run *run = b->runs; run < b->runs + b->run_count; run++) {
		const ptrdiff_t first = (run->first_token - b->first_token) * group;
		add_weighted_blocks(a, j->values, head, run->kv_blocks,
			weights + first * weight_stride + shared_keys / PER_WORD, weight_stride,
			run->token_count * group, sums + first * a->padded_head_size);
	}

	int query = 0;
	for (int t = 0; t < b->token_count; t++) {
		matrix out = queries_of_token(a, j->out, head, b->first_token + t);
		for (int g = 0; g < group; g++, query++) {
			EACH_VECTOR(i, a->head_size) {
				store_at(&out, g, i, load(sums + query * a->padded_head_size + i) * normalizers[query]);
			}
		}
	}
}

// attend_to_packed takes keys that are packed by token, and values that are packed by dimension.
static void attend_to_packed(attention a, const matrix *q, word *keys, word *values, const matrix *out) {
	const ptrdiff_t floats_per_query = 2 * a.padded_head_size + 2 * a.max_keys + LANES + 1;
	attend_job job = {
		.a = &a,
		.q = q,
		.out = out,
		.keys = keys,
		.values = values,
		.workspace_size = workspace_for_arrays(5, a.max_queries * floats_per_query),
	};
	job.workspace = scratch_floats(thread_count * job.workspace_size);
	parallel_for(attend_task, &job, a.query_block_count * a.kv_heads);
}

// A pack_kv_job packs k and v where there is no KV cache, so that page i holds the tokens from i * PAGE_SIZE on.
typedef struct {
	const attention *a;
	struct {
		const matrix *source;
		word *by_token, *by_dimension; // either may be NULL
	} tensors[2];
} pack_kv_job;

static void pack_kv_task(const void *job, int block, int thread) {
	const pack_kv_job *j = job;
	for (int i = 0; i < 2; i++) {
		for (int head = 0; head < j->a->kv_heads; head++) {
			matrix tokens = tokens_of_head(j->a, j->tensors[i].source, head, block * LANES, LANES);
			if (j->tensors[i].by_token) {
				rows_to_panel(tokens, kv_block_at(j->a, j->tensors[i].by_token, block, head));
			}
			if (j->tensors[i].by_dimension) {
				word *panels = kv_block_at(j->a, j->tensors[i].by_dimension, block, head);
				columns_to_panels(tokens, KV_BLOCK_DEPTH, panels, KV_BLOCK_DEPTH * LANES);
			}
		}
	}
}

// allocate_packed returns room for all the keys, or all the values, of the call's tokens.
INLINE word *allocate_packed(const attention *a) {
	return scratch_floats(a->tokens / LANES * a->kv_heads * a->kv_block_words);
}

// In: q, k, v, the pages, the ranges, the sinks. The tokens must fill whole pages. Out: the result, shaped like q.
static void attend(const call *c) {
	attention a = plan_attention(c, QUERY_BLOCK_TOKENS);
	pack_kv_job packed = {
		.a = &a,
		.tensors = {
			{.source = &c->in[K], .by_token = allocate_packed(&a)},
			{.source = &c->in[V], .by_dimension = allocate_packed(&a)},
		},
	};
	parallel_for(pack_kv_task, &packed, a.tokens / LANES);
	attend_to_packed(a, &c->in[Q], packed.tensors[0].by_token, packed.tensors[1].by_dimension, c->out);
}
