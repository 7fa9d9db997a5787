// The linear layers of a mixture of experts. Package nn explains the choices and the stacked matrices.
//
// A kernel copies its rows into the order of their experts, and is then an ordinary product for each chosen expert.
#pragma once

#include "pointwise.h"
#include "product.h"

// The experts of a batch share their jobs, which saves synchronizations. Their packed operands should fit the cache.
enum { BATCH_EXPERTS = 8, BATCH_ROWS = FEW_TOKENS };

// A grouping is the choices, sorted by expert. An expert's choices keep their order.
typedef struct {
	ptrdiff_t choices, experts;
	int32_t *starts; // for each expert, and one more: where its choices start in order
	int32_t *order;  // the choice at each place
	int32_t *places; // the place of each choice
} grouping;

static grouping group_by_expert(const matrix *chosen, ptrdiff_t experts) {
	const int32_t *expert_of = chosen->data;
	const ptrdiff_t choices = chosen->rows * chosen->cols;
	const grouping g = {
		.choices = choices,
		.experts = experts,
		.starts = memset(scratch(sizeof(int32_t) * (experts + 1)), 0, sizeof(int32_t) * (experts + 1)),
		.order = scratch(sizeof(int32_t) * choices),
		.places = scratch(sizeof(int32_t) * choices),
	};
	// Each entry first counts up to its expert's end, and then down to its start.
	for (ptrdiff_t i = 0; i < choices; i++) g.starts[expert_of[i]]++;
	for (ptrdiff_t e = 0; e < experts; e++) g.starts[e + 1] += g.starts[e];
	for (ptrdiff_t i = choices - 1; i >= 0; i--) {
		g.places[i] = --g.starts[expert_of[i]];
		g.order[g.places[i]] = i;
	}
	return g;
}

// rows_of_expert returns an expert's rows of a sorted matrix.
INLINE matrix rows_of_expert(const matrix *sorted, const grouping *g, ptrdiff_t expert) {
	return row_slice(sorted, g->starts[expert], g->starts[expert + 1] - g->starts[expert]);
}

// part_of_expert returns one of some stacked matrices.
INLINE matrix part_of_expert(const matrix *stacked, const grouping *g, ptrdiff_t expert) {
	const ptrdiff_t rows = stacked->rows / g->experts;
	return row_slice(stacked, expert * rows, rows);
}

// A reordering copies between a sorted matrix, and one with a row for each choice or for each token.
typedef struct {
	const grouping *grouping;
	matrix sorted, unsorted;
	matrix onto; // may be absent
} reordering;

static void sort_task(const void *job, int index, int thread) {
	const reordering *r = job;
	const ptrdiff_t repeat = r->sorted.rows / r->unsorted.rows;
	const size_t bytes = address(&r->sorted, 1, 0) - address(&r->sorted, 0, 0);
	for (ptrdiff_t place = index * LANES; place < min(r->sorted.rows, (index + 1) * LANES); place++) {
		memcpy(address(&r->sorted, place, 0), address(&r->unsorted, r->grouping->order[place] / repeat, 0), bytes);
	}
}

// sorted_rows returns a copy of m with a row for each choice, in the order of their experts.
static matrix sorted_rows(const matrix *m, const grouping *g) {
	reordering job = {.grouping = g, .unsorted = *m};
	job.sorted = dense(scratch(g->choices * m->cols * (m->bf16 ? BF16_BYTES : F32_BYTES)), g->choices, m->cols);
	job.sorted.bf16 = m->bf16;
	parallel_for(sort_task, &job, ceil_div(g->choices, LANES));
	return job.sorted;
}

// A row of the unsorted matrix is the sum of its choices, in their own order, so it does not depend on other tokens.
INLINE void unsort_row(const reordering *r, ptrdiff_t row, bool no_edges) {
	const ptrdiff_t repeat = r->sorted.rows / r->unsorted.rows;
	const int32_t *places = r->grouping->places + row * repeat;
	const matrix sorted = specialized(&r->sorted, false, no_edges);
	const matrix onto = specialized(&r->onto, false, no_edges);
	const matrix unsorted = specialized(&r->unsorted, r->unsorted.bf16, no_edges);
	EACH_VECTOR(i, sorted.cols) {
		// A masked load from an absent matrix would give zeros too, but is far slower.
		vec sum = onto.data ? load_at(&onto, row, i) : splat(0);
		for (ptrdiff_t k = 0; k < repeat; k++) sum += load_at(&sorted, places[k], i);
		store_at(&unsorted, row, i, sum);
	}
}

static void unsort_task(const void *job, int index, int thread) {
	const reordering *r = job;
	for (ptrdiff_t row = index * LANES; row < min(r->unsorted.rows, (index + 1) * LANES); row++) {
		if (r->sorted.cols % LANES) {
			unsort_row(r, row, false);
		} else {
			unsort_row(r, row, true);
		}
	}
}

// A batch is the products of a few experts, with the operands that must be packed for them.
typedef struct {
	product products[BATCH_EXPERTS];
	operand unpacked[4 * BATCH_EXPERTS];
	int product_count, unpacked_count;
	ptrdiff_t rows;
	size_t mark;
} batch;

// packed_later returns an operand that run_batch is to pack.
static operand packed_later(batch *b, operand o) { return b->unpacked[b->unpacked_count++] = o; }

static void run_batch(batch *b) {
	pack(b->unpacked, b->unpacked_count);
	multiply(b->products, b->product_count);
	scratch_release(b->mark);
	b->product_count = 0;
	b->unpacked_count = 0;
	b->rows = 0;
}

// add_to_batch adds the product of an expert with so many rows, and runs the batch if it is then full.
static void add_to_batch(batch *b, const product *p, ptrdiff_t rows) {
	b->products[b->product_count++] = *p;
	b->rows += rows;
	if (b->product_count == BATCH_EXPERTS || b->rows >= BATCH_ROWS) run_batch(b);
}

// experts_product is nn.Groups.Multiply.
// In: the chosen experts; x and the weights; optionally the low-rank activations and LoRA's matrices;
//     and optionally a matrix to add to.
// Numbers: the number of experts, the scale, and 1 if the experts' matrices are not to be transposed.
// Out: the product.
static void experts_product(const call *c) {
	enum { CHOSEN, X, WEIGHT, LOW_RANK, LORA, ONTO };
	const grouping g = group_by_expert(&c->in[CHOSEN], c->numbers[0]);
	const bool back = c->numbers[2];
	const int terms = c->in[LORA].data ? 2 : 1;
	const matrix *weights[] = {&c->in[WEIGHT], &c->in[LORA]};
	matrix inputs[] = {sorted_rows(&c->in[X], &g), {0}};
	if (terms == 2) inputs[1] = sorted_rows(&c->in[LOW_RANK], &g);
	const matrix y = dense(scratch_floats(g.choices * c->out->cols), g.choices, c->out->cols);

	batch b = {.mark = scratch_mark()};
	for (ptrdiff_t e = 0; e < g.experts; e++) {
		if (g.starts[e] == g.starts[e + 1]) continue;
		product p = {.out = rows_of_expert(&y, &g, e), .scale = c->numbers[1]};
		for (int t = 0; t < terms; t++) {
			const matrix weight = part_of_expert(weights[t], &g, e);
			const operand rows = packed_later(&b, packed_rows(rows_of_expert(&inputs[t], &g, e)));
			add_term(&p, rows, back ? packed_later(&b, packed_columns(weight)) : unpacked_rows(weight));
		}
		add_to_batch(&b, &p, p.out.rows);
	}
	run_batch(&b);

	const reordering job = {.grouping = &g, .sorted = y, .unsorted = *c->out, .onto = c->in[ONTO]};
	parallel_for(unsort_task, &job, ceil_div(c->out->rows, LANES));
}

// experts_weight_grad is nn.Groups.WeightGrad.
// In: the chosen experts, the gradient of a layer's output, its input, and optionally stacked matrices to add to.
// Numbers: the number of experts.
// Out: the gradient of the stacked weights.
static void experts_weight_grad(const call *c) {
	enum { CHOSEN, GRAD_Y, X, ONTO };
	const grouping g = group_by_expert(&c->in[CHOSEN], c->numbers[0]);
	const matrix grad_y = sorted_rows(&c->in[GRAD_Y], &g);
	const matrix x = sorted_rows(&c->in[X], &g);

	batch b = {.mark = scratch_mark()};
	for (ptrdiff_t e = 0; e < g.experts; e++) {
		product p = {.out = part_of_expert(c->out, &g, e), .scale = 1};
		if (c->in[ONTO].data) p.onto = part_of_expert(&c->in[ONTO], &g, e).data;
		const ptrdiff_t rows = g.starts[e + 1] - g.starts[e];
		if (rows > 0) {
			const operand left = packed_later(&b, packed_columns(rows_of_expert(&grad_y, &g, e)));
			add_term(&p, left, packed_later(&b, packed_columns(rows_of_expert(&x, &g, e))));
			add_to_batch(&b, &p, rows);
		} else if (!p.onto) {
			zero_floats(p.out.data, p.out.rows * p.out.cols);
		} else if (p.onto != p.out.data) {
			memcpy(p.out.data, p.onto, F32_BYTES * p.out.rows * p.out.cols);
		}
	}
	run_batch(&b);
}
