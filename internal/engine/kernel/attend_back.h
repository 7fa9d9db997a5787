// The backward pass of attention. It computes the attention weights p again, one query block at a time, and then:
//
//	grad_p = grad_out·vᵀ
//	grad_scores = p * (grad_p - sum(p * grad_p)) * scale, times the slope of the soft cap if there is one
//	grad_sink = -p_sink * sum(p * grad_p)
//	grad_q = grad_scores·k
//	grad_k = grad_scoresᵀ·q
//	grad_v = pᵀ·grad_out
#pragma once

#include "attend.h"

// Many query blocks add to the gradient of one key. So the query blocks are cut into parts, each with sums of its own,
// for about this many tasks in all. The number is independent of the thread count, so the order of every sum is too.
enum { BACKWARD_TASKS = 12 };

enum { GRAD_K, GRAD_V };
enum { SINK_GRADS = 3 }; // among the outputs

typedef struct {
	const attention *a;
	const matrix *q, *grad_out;
	const matrix *out; // the gradients of q, k, v and the sinks
	word *keys_by_token, *keys_by_dimension, *values_by_token;
	int parts;
	float *partial_grads; // [parts, Hkv, KV blocks, GRAD_K and GRAD_V, LANES, padded_head_size]
	bool *initialized;    // [parts, Hkv, KV blocks]: partial gradients are set to zero only when they are first used
	float *workspace;
	ptrdiff_t workspace_size; // the size of one thread's workspace
} attend_back_job;

// partial_index returns an index into the first three axes of partial_grads and initialized.
INLINE ptrdiff_t partial_index(const attend_back_job *j, int part, int head, ptrdiff_t physical) {
	return (part * j->a->kv_heads + head) * (j->a->tokens / LANES) + physical;
}

// add_kv_grad adds coefficientsᵀ·vectors to the partial gradients of a query block's keys, or of its values.
// Coefficients is [queries, keys], vectors is [queries, D], and which is GRAD_K or GRAD_V.
static void add_kv_grad(
	const attend_back_job *j, const query_block *b, int part, int head, int which, matrix coefficients, matrix vectors,
	float *workspace
) {
	const ptrdiff_t depth = words_for(vectors.rows);
	const ptrdiff_t panel_size = depth * LANES;
	const ptrdiff_t block_floats = LANES * j->a->padded_head_size;
	word *coefficient_panels = take_floats(&workspace, coefficients.cols * depth);
	word *vector_panels = workspace;
	columns_to_panels(coefficients, depth, coefficient_panels, panel_size);
	columns_to_panels(vectors, depth, vector_panels, panel_size);

	// Each panel of coefficients belongs to one KV block, and is read as LANES lines.
	term t = {
		.lines = coefficient_panels,
		.line_stride = 1,
		.depth_stride = LANES,
		.depth = depth,
		.prefetch = (const char *)vector_panels,
	};
	for (int p = 0; p < SWEEP_PANELS; p++) t.panels[p] = vector_panels + p * panel_size;

	for (int i = 0; i < coefficients.cols / LANES; i++, t.lines += panel_size) {
		const int block = i < length(b->shared_blocks) ? b->shared_blocks.from + i
		                                               : b->runs->kv_blocks.from + i - length(b->shared_blocks);
		const ptrdiff_t index = partial_index(j, part, head, physical_block(j->a, block));
		float *grads = j->partial_grads + 2 * index * block_floats;
		if (!j->initialized[index]) {
			zero_floats(grads, 2 * block_floats);
			j->initialized[index] = true;
		}
		for (ptrdiff_t dim = 0; dim < j->a->padded_head_size; dim += SWEEP_PANELS * LANES) {
			sweep(&t, 1, LANES, min(SWEEP_PANELS, (j->a->padded_head_size - dim) / LANES), (tile_position){
				.out = grads + which * block_floats + dim,
				.stride = j->a->padded_head_size,
				.first_line = 0,
				.panel_offset = dim * depth,
				.accumulate = true,
			});
		}
	}
}

// gather_and_dot copies a query block's rows of m [T, H, D] to rows. It then computes dots = rows·packedᵀ,
// over the block's KV blocks, which are packed by token.
static void gather_and_dot(
	const attention *a, const query_block *b, int head, const matrix *m, word *packed, matrix rows, matrix dots,
	word *workspace
) {
	const ptrdiff_t token_bytes = address(m, a->group, 0) - address(m, 0, 0);
	for (int t = 0; t < b->token_count; t++) {
		memcpy(address(&rows, t * a->group, 0), queries_of_token(a, m, head, b->first_token + t).data, token_bytes);
	}
	rows_to_lines(rows, rows.rows, workspace);
	dot_with_blocks(a, packed, head, b->shared_blocks, workspace, rows.rows, dots.data, dots.cols);
	dot_with_blocks(a, packed, head, b->runs->kv_blocks, workspace, rows.rows,
		row_of(&dots, 0) + length(b->shared_blocks) * LANES, dots.cols);
}

// query_block_back is the backward pass of one query block, which must have only one run, for one KV head.
static void query_block_back(const attend_back_job *j, const query_block *b, int part, int head, float *workspace) {
	const attention *a = j->a;
	const ptrdiff_t query_count = b->token_count * a->group;
	const ptrdiff_t shared_keys = length(b->shared_blocks) * LANES;
	const ptrdiff_t keys = shared_keys + b->max_own_blocks * LANES;
	matrix queries = dense(take_floats(&workspace, query_count * a->head_size), query_count, a->head_size);
	matrix grad_out = dense(take_floats(&workspace, query_count * a->head_size), query_count, a->head_size);
	matrix weights = dense(take_floats(&workspace, query_count * keys), query_count, keys);
	matrix grad_scores = dense(take_floats(&workspace, query_count * keys), query_count, keys);
	float *grad_q = take_floats(&workspace, query_count * a->padded_head_size);
	memset(grad_q, 0, F32_BYTES * query_count * a->padded_head_size);
	grad_out.bf16 = j->grad_out->bf16;

	// At first weights holds the scores, and grad_scores holds grad_p. The loop turns both into what their names say.
	gather_and_dot(a, b, head, j->q, j->keys_by_token, queries, weights, workspace);
	gather_and_dot(a, b, head, j->grad_out, j->values_by_token, grad_out, grad_scores, workspace);
	for (ptrdiff_t query = 0; query < query_count; query++) {
		float *weight = row_of(&weights, query);
		float *grad = row_of(&grad_scores, query);
		const int token = b->first_token + query / a->group;
		const int query_head = head * a->group + query % a->group;
		float *capped = workspace;
		cap_scores(a, weight, keys);
		if (a->cap) memcpy(capped, weight, F32_BYTES * keys);
		const normalization softmax = masked_softmax(a, b, b->runs, token, query_head, weight);
		const float normalizer = softmax.factor;
		vec dot = splat(0);
		EACH_VECTOR(i, keys) dot = fmadd(load(weight + i), load(grad + i), dot);
		const float mean_grad = reduce_sum(dot) * normalizer;
		EACH_VECTOR(i, keys) {
			vec p = load(weight + i) * normalizer;
			store(weight + i, p);
			store(grad + i, p * (load(grad + i) - mean_grad) * a->scale);
		}
		if (a->cap) {
			EACH_VECTOR(i, keys) store(grad + i, load(grad + i) * soft_cap_slope(load(capped + i), a->cap / a->scale));
		}
		if (a->sinks) row_of(&j->out[SINK_GRADS], query_head)[token] = -softmax.sink_probability * mean_grad;
	}

	add_kv_grad(j, b, part, head, GRAD_K, grad_scores, queries, workspace);
	add_kv_grad(j, b, part, head, GRAD_V, weights, grad_out, workspace);

	word *lines = workspace;
	rows_to_lines(grad_scores, query_count, lines);
	add_weighted_blocks(a, j->keys_by_dimension, head, b->shared_blocks, lines, line_size(keys), query_count, grad_q);
	add_weighted_blocks(a, j->keys_by_dimension, head, b->runs->kv_blocks, lines + shared_keys / PER_WORD,
		line_size(keys), query_count, grad_q);
	for (ptrdiff_t query = 0; query < query_count; query++) {
		matrix out = queries_of_token(a, &j->out[0], head, b->first_token + query / a->group);
		memcpy(row_of(&out, query % a->group), grad_q + query * a->padded_head_size, F32_BYTES * a->head_size);
	}
}

// A task is one part of the query blocks, for one KV head.
static void attend_back_task(const void *job, int index, int thread) {
	const attend_back_job *j = job;
	const int part = index / j->a->kv_heads;
	const int head = index % j->a->kv_heads;
	const int first = part * j->a->query_block_count / j->parts;
	for (int b = first; b < (part + 1) * j->a->query_block_count / j->parts; b++) {
		query_block_back(j, &j->a->query_blocks[b], part, head, j->workspace + thread * j->workspace_size);
	}
}

// sum_parts_task adds up the partial gradients of one KV block, and writes them to the outputs.
static void sum_parts_task(const void *job, int block, int thread) {
	const attend_back_job *j = job;
	for (int head = 0; head < j->a->kv_heads; head++) {
		// The first LANES rows are of keys, and the others of values.
		for (int row = 0; row < 2 * LANES; row++) {
			float *out = row_of(&j->out[1 + row / LANES], (block * LANES + row % LANES) * j->a->kv_heads + head);
			EACH_VECTOR(i, j->a->head_size) {
				vec sum = splat(0);
				for (int part = 0; part < j->parts; part++) {
					const ptrdiff_t index = partial_index(j, part, head, block);
					if (!j->initialized[index]) continue;
					sum += load(j->partial_grads + (2 * index * LANES + row) * j->a->padded_head_size + i);
				}
				store_partial(out + i, sum, j->a->head_size - i);
			}
		}
	}
}

// In: those of attend, and then the gradient of its result. Out: the gradients of q, k and v.
// With sinks, a fourth output [H, T] gets what each token adds to their gradient.
static void attend_back(const call *c) {
	enum { GRAD_OUT = ATTENTION_INPUTS };
	attention a = plan_attention(c, 1);
	attend_back_job job = {
		.a = &a,
		.q = &c->in[Q],
		.grad_out = &c->in[GRAD_OUT],
		.out = c->out,
		.keys_by_token = allocate_packed(&a),
		.keys_by_dimension = allocate_packed(&a),
		.values_by_token = allocate_packed(&a),
		.parts = ceil_div(BACKWARD_TASKS, a.kv_heads),
	};
	const ptrdiff_t kv_blocks = a.tokens / LANES;
	const ptrdiff_t partial_count = job.parts * a.kv_heads * kv_blocks;
	job.partial_grads = scratch_floats(partial_count * 2 * LANES * a.padded_head_size);
	job.initialized = memset(scratch(partial_count), 0, partial_count);
	// One more query makes room for the padding of an odd number of them to whole words.
	const ptrdiff_t floats_per_query = 4 * a.padded_head_size + 3 * a.max_keys + LANES;
	job.workspace_size = workspace_for_arrays(6, (a.max_queries + 1) * floats_per_query);
	job.workspace = scratch_floats(thread_count * job.workspace_size);

	pack_kv_job packing = {
		.a = &a,
		.tensors = {
			{.source = &c->in[K], .by_token = job.keys_by_token, .by_dimension = job.keys_by_dimension},
			{.source = &c->in[V], .by_token = job.values_by_token},
		},
	};
	parallel_for(pack_kv_task, &packing, kv_blocks);
	parallel_for(attend_back_task, &job, job.parts * a.kv_heads);
	parallel_for(sum_parts_task, &job, kv_blocks);
}
