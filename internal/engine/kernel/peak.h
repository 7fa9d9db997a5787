// A kernel that measures the processor's peak speed, by multiplying in registers without touching memory.
#pragma once

#include "matrix.h"

static void peak_task(const void *job, int index, int thread) {
	// The sums are in two arrays because UNROLLED stops at 16.
	enum { HALF = ACCUMULATORS / 2 };
	const call *c = job;
	vec sums[2][HALF];
	vec factor = splat(1.0001f);
	vec total = splat(0);
	UNROLLED for (int i = 0; i < HALF; i++) {
		// They all differ, or the compiler would compute only one.
		sums[0][i] = splat(i);
		sums[1][i] = splat(-1 - i);
	}
	for (int64_t step = c->numbers[0]; step > 0; step--) {
		UNROLLED for (int i = 0; i < HALF; i++) {
			sums[0][i] = dot_accumulate(sums[0][i], factor, factor);
			sums[1][i] = dot_accumulate(sums[1][i], factor, factor);
		}
	}
	UNROLLED for (int i = 0; i < HALF; i++) total += sums[0][i] + sums[1][i];
	row_of(c->out, index)[0] = reduce_sum(total);
	row_of(c->out, index)[1] = 2.0 * c->numbers[0] * ACCUMULATORS * LANES * PER_WORD;
}

// Numbers: how many steps each thread takes.
// Out: a row for each thread, with a sum that keeps the work from being optimized away, and its count of operations.
static void peak(const call *c) { parallel_for(peak_task, c, c->out->rows); }
