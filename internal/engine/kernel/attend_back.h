// The gradient of attention. It computes the weights again, a band at a time.
#pragma once

#include "attend.h"

// The bands are cut into parts, each with its own sums for the keys of one head. Their number does
// not depend on the threads, so neither does the order of any sum.
enum { BACKWARD_TASKS = 12 };

typedef struct {
	const attention *a;
	const matrix *q, *grad, *out;
	word *keys_to_score, *keys_to_mix, *values_to_score;
	int parts;
	float *sums;   // [parts, key heads, strips, 2, LANES, padded]: for keys, then values
	bool *touched; // [parts, key heads, strips]: sums that are not have not been cleared
	float *room;
	ptrdiff_t room_size;
} attend_back_job;

INLINE ptrdiff_t sums_index(const attend_back_job *j, int part, int head, ptrdiff_t strip) {
	return (part * j->a->key_heads + head) * (j->a->tokens / LANES) + strip;
}

// gather adds weightsᵀ·lines to the sums for the keys (0) or the values (1) of the band's strips.
static void gather(const attend_back_job *j, const band *b, int part, int head, int which, matrix weights, matrix lines, float *room) {
	const ptrdiff_t depth = words_for(lines.rows), panel_size = depth * LANES, strip_floats = LANES * j->a->padded;
	word *weight_panels = carve(&room, weights.cols * depth), *panels = room;
	columns_to_panels(weights, depth, weight_panels, panel_size);
	columns_to_panels(lines, depth, panels, panel_size);
	term t = {weight_panels, 1, LANES, .depth = depth, .ahead = (const char *)panels};
	for (int v = 0; v < SWEEP_VECTORS; v++) t.panels[v] = panels + v * panel_size;
	for (int i = 0; i < weights.cols / LANES; i++, t.lines += panel_size) {
		int strip = i < length(b->shared) ? b->shared.from + i : b->run->strips.from + i - length(b->shared);
		ptrdiff_t index = sums_index(j, part, head, place(j->a, strip));
		float *sums = j->sums + 2 * index * strip_floats;
		if (!j->touched[index]) memset(sums, 0, 4 * 2 * strip_floats), j->touched[index] = true;
		for (ptrdiff_t at = 0; at < j->a->padded; at += SWEEP_VECTORS * LANES)
			sweep(&t, 1, LANES, least(SWEEP_VECTORS, (j->a->padded - at) / LANES), (placing){sums + which * strip_floats + at, j->a->padded, 0, at * depth, true});
	}
}

// meet copies the band's lines of m to copy, and compares them with its strips in a pool.
static void meet(const attention *a, const band *b, int head, const matrix *m, word *pool, matrix copy, matrix scores, word *lines) {
	const ptrdiff_t group_bytes = address(m, a->group, 0) - address(m, 0, 0);
	for (int t = 0; t < b->count; t++) memcpy(address(&copy, t * a->group, 0), of_group(a, m, head, b->first + t).data, group_bytes);
	rows_to_lines(copy, copy.rows, lines);
	compare(a, pool, head, b->shared, lines, copy.rows, scores.data, scores.cols);
	compare(a, pool, head, b->run->strips, lines, copy.rows, row_of(&scores, 0) + length(b->shared) * LANES, scores.cols);
}

static void band_back(const attend_back_job *j, const band *b, int part, int head, float *room) {
	const attention *a = j->a;
	const ptrdiff_t lines = b->count * a->group, shared = length(b->shared) * LANES, width = shared + b->own_strips * LANES;
	matrix queries = dense(carve(&room, lines * a->size), lines, a->size), grads = dense(carve(&room, lines * a->size), lines, a->size);
	matrix weights = dense(carve(&room, lines * width), lines, width), slopes = dense(carve(&room, lines * width), lines, width);
	float *sums = memset(carve(&room, lines * a->padded), 0, 4 * lines * a->padded);
	grads.bf16 = j->grad->bf16;
	meet(a, b, head, j->q, j->keys_to_score, queries, weights, room);
	meet(a, b, head, j->grad, j->values_to_score, grads, slopes, room);
	for (ptrdiff_t l = 0; l < lines; l++) {
		float *weight = row_of(&weights, l), *slope = row_of(&slopes, l), share = weigh(a, b, b->run, b->first + l / a->group, weight);
		vec along = splat(0);
		for (ptrdiff_t i = 0; i < width; i += LANES) along = fused(load(weight + i), load(slope + i), along);
		float mean = total(along) * share;
		for (ptrdiff_t i = 0; i < width; i += LANES) {
			vec p = load(weight + i) * share;
			store(weight + i, p), store(slope + i, p * (load(slope + i) - mean) * a->scale);
		}
	}
	gather(j, b, part, head, 0, slopes, queries, room);
	gather(j, b, part, head, 1, weights, grads, room);
	rows_to_lines(slopes, lines, room);
	mix(a, j->keys_to_mix, head, b->shared, room, line_size(width), lines, sums);
	mix(a, j->keys_to_mix, head, b->run->strips, room + shared / PER_WORD, line_size(width), lines, sums);
	for (ptrdiff_t l = 0; l < lines; l++) {
		matrix out = of_group(a, &j->out[0], head, b->first + l / a->group);
		memcpy(row_of(&out, l % a->group), sums + l * a->padded, 4 * a->size);
	}
}

static void attend_back_task(const void *job, int index, int thread) {
	const attend_back_job *j = job;
	const int part = index / j->a->key_heads, head = index % j->a->key_heads;
	for (int b = part * j->a->band_count / j->parts; b < (part + 1) * j->a->band_count / j->parts; b++)
		band_back(j, &j->a->bands[b], part, head, j->room + thread * j->room_size);
}

static void add_parts_task(const void *job, int strip, int thread) {
	const attend_back_job *j = job;
	for (int head = 0; head < j->a->key_heads; head++)
		for (int row = 0; row < 2 * LANES; row++) {
			float *out = row_of(&j->out[1 + row / LANES], (strip * LANES + row % LANES) * j->a->key_heads + head);
			for (ptrdiff_t i = 0; i < j->a->size; i += LANES) {
				vec sum = splat(0);
				for (int part = 0; part < j->parts; part++) {
					ptrdiff_t index = sums_index(j, part, head, strip);
					if (j->touched[index]) sum += load(j->sums + (2 * index * LANES + row) * j->a->padded + i);
				}
				store_some(out + i, sum, j->a->size - i);
			}
		}
}

// In: those of attend, then the gradient of its result. Out: the gradients of q, k and v.
static void attend_back(const call *c) {
	attention a = plan(&c->in[0], &c->in[1], &c->in[3], &c->in[4], 1);
	attend_back_job job = {&a, &c->in[0], &c->in[5], c->out, new_pool(&a), new_pool(&a), new_pool(&a), pieces(BACKWARD_TASKS, a.key_heads)};
	ptrdiff_t strips = a.tokens / LANES, sums = job.parts * a.key_heads * strips;
	job.sums = floats(sums * 2 * LANES * a.padded), job.touched = memset(scratch(sums), 0, sums);
	job.room_size = pieces((a.lines + 1) * (4 * a.padded + 3 * a.width + LANES), 16) * 16 + 6 * 16;
	job.room = floats(threads * job.room_size);
	in_parallel(fill_task, &(filling){&a, {{&c->in[1], job.keys_to_score, job.keys_to_mix}, {&c->in[2], job.values_to_score}}}, strips);
	in_parallel(attend_back_task, &job, job.parts * a.key_heads);
	in_parallel(add_parts_task, &job, strips);
}
