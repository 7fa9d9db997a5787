// The output layer with sampling. Only a few rows of logits exist, and they stay in the cache.
#pragma once

#include "product.h"
#include "softmax.h"

enum { STRETCH = 256 };

typedef struct {
	const call *call;
	matrix logits;
	float *room; // for each thread, a row of weights and the sums of its stretches
	ptrdiff_t room_size;
} draw_job;

// worth_from adds up the weights that are at least cut, or with count set, counts them.
INLINE float worth_from(const float *weights, ptrdiff_t n, float cut, bool count) {
	vec sums[4] = {0};
	for (ptrdiff_t i = 0; i < n; i += 4 * LANES)
		UNROLLED for (int v = 0; v < 4; v++) {
			vec weight = load(weights + i + v * LANES);
			sums[v] += unless_below(weight, splat(cut), count ? splat(1) : weight);
		}
	return total(sums[0] + sums[1] + sums[2] + sums[3]);
}

// keep_largest zeroes all but the fewest largest weights that are worth enough. It finds the cut bit by bit.
INLINE void keep_largest(float *weights, ptrdiff_t n, float enough, bool count, float *sums) {
	union {
		uint32_t bits;
		float value;
	} cut = {0}, higher;
	for (uint32_t bit = 1 << 29; bit; bit /= 2) { // no weight is above 1.0, which is 0x3F800000
		higher.bits = cut.bits + bit;
		if (worth_from(weights, n, higher.value, count) >= enough) cut = higher;
	}
	for (ptrdiff_t i = 0; i < n; i += LANES) store(weights + i, unless_below(load(weights + i), splat(cut.value), load(weights + i)));
	for (ptrdiff_t i = 0; i < n; i += STRETCH) sums[i / STRETCH] = worth_from(weights + i, STRETCH, 0, false);
}

// passing is the last place with a positive weight where the weights before it do not exceed
// target, and leaves the rest of target. Rounding can never make it pick a weight of zero.
static ptrdiff_t passing(const float *weights, ptrdiff_t n, double *target) {
	ptrdiff_t place = 0;
	double rest = *target;
	for (ptrdiff_t i = 0; i < n && rest >= 0; rest -= weights[i++])
		if (weights[i] > 0) place = i, *target = rest;
	return place;
}

// runner_up is the second largest weight. The largest is 1.
static float runner_up(const float *weights, ptrdiff_t n) {
	float first = 0, second = 0;
	for (ptrdiff_t i = 0; i < n; i++)
		if (weights[i] > second) second = fminf(first, weights[i]), first = fmaxf(first, weights[i]);
	return second;
}

static void draw_task(const void *job, int row, int thread) {
	const draw_job *j = job;
	const call *c = j->call;
	const float temperature = c->numbers[0], top_k = c->numbers[1], top_p = c->numbers[2], coldness = temperature ? 1 / temperature : 1;
	const float *logits = row_of(&j->logits, row);
	const ptrdiff_t n = j->logits.cols, stretches = pieces(n, STRETCH), padded = stretches * STRETCH;
	float *weights = j->room + thread * j->room_size, *sums = weights + padded;

	softmax s = {largest_of(logits, n)};
	for (ptrdiff_t i = 0; i < n; i += STRETCH) sums[i / STRETCH] = add_logits(&s, logits + i, least(STRETCH, n - i), coldness, weights + i);
	if (c->out[3].data) ((float *)c->out[3].data)[row] = (1 - runner_up(weights, n)) / s.total;
	ptrdiff_t token = 0;
	if (temperature == 0) {
		while (token < n - 1 && logits[token] != s.top) token++;
	} else {
		memset(weights + n, 0, 4 * (padded - n));
		if (top_k > 0) keep_largest(weights, padded, top_k, true, sums);
		if (top_p < 1) keep_largest(weights, padded, top_p * worth_from(weights, padded, 0, false), false, sums);
		double target = 0;
		for (ptrdiff_t i = 0; i < stretches; i++) target += sums[i];
		target *= ((float *)c->in[2].data)[row];
		token = passing(sums, stretches, &target) * STRETCH;
		token += passing(weights + token, STRETCH, &target);
	}
	((int32_t *)c->out[0].data)[row] = token;
	((float *)c->out[1].data)[row] = log_probability(&s, logits[token], coldness);
	((float *)c->out[2].data)[row] = entropy_of(&s);
}

// In: x, the output layer's weight, a uniform number for each row. Numbers: temperature, top-k, top-p.
// Out: tokens, their log-probabilities, entropies, and perhaps margins.
static void draw(const call *c) {
	const ptrdiff_t rows = c->in[0].rows, n = c->in[1].rows, stretches = pieces(n, STRETCH);
	const ptrdiff_t stride = stretches * STRETCH + 16; // so that rows do not compete for the same cache sets
	draw_job job = {c, {floats(rows * stride), false, rows, n, stride}, .room_size = stride + pieces(stretches, 16) * 16};
	job.room = floats(threads * job.room_size);
	operand x = rows_of(c->in[0]);
	product p = {job.logits, 1};
	add_term(&p, x, rows_in_place(c->in[1]));
	pack(&x, 1);
	multiply(&p, 1);
	in_parallel(draw_task, &job, rows);
}
