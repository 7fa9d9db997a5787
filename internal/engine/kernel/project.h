// Linear layers that share their input, with LoRA folded into the same sums.
#pragma once

#include "pointwise.h"
#include "product.h"

enum { AS_IT_IS, NORMED, GATED };

// A prelude makes x as it is packed, a panel at a time, so x as a whole never exists.
typedef struct {
	const call *call;
	operand x;
	matrix room;
} prelude;

// A thread writes LANES rows, and prefetches beyond them, which must not disturb the next thread.
enum { ROOM_ROWS = 3 * LANES };

static void prelude_task(const void *job, int panel, int thread) {
	const prelude *p = job;
	const call *c = p->call;
	const bool gated = c->numbers[0] == GATED;
	const matrix in[] = {some_rows(&c->in[0], panel * LANES, LANES), gated ? some_rows(&c->in[1], panel * LANES, LANES) : c->in[1]};
	const matrix rows = some_rows(&p->room, thread * ROOM_ROWS, in[0].rows);
	(gated ? gate_task : norm_task)(&(call){in, &rows, 2, c->numbers + 1}, 0, thread);
	rows_to_panel(rows, p->x.panels + panel * p->x.panel_size);
}

static void pack_input(const call *c, operand x) {
	if (c->numbers[0] == AS_IT_IS) return pack(&x, 1);
	prelude p = {c, x, dense(floats(threads * ROOM_ROWS * x.source.cols), threads * ROOM_ROWS, x.source.cols)};
	p.room.bf16 = PER_WORD == 2;
	in_parallel(prelude_task, &p, pieces(x.count, LANES));
}

// In: x, or the two inputs of norm or gate that make it; then for each layer its weight, A, B, bias
// and the matrix to add to. Out: for each layer y, and narrow = scale * x·Aᵀ.
// Numbers: how x is made, the norm's epsilon, then each layer's scale.
static void project(const call *c) {
	enum { WEIGHT, A, B, BIAS, ONTO, PER_LAYER };
	int layers = (c->inputs - 2) / PER_LAYER, adapted = 0;
	operand x = rows_of(c->in[0]), narrow[MAX_PRODUCTS];
	product wide[MAX_PRODUCTS], down[MAX_PRODUCTS];
	for (int i = 0; i < layers; i++) {
		const matrix *in = c->in + 2 + i * PER_LAYER, *out = c->out + 2 * i;
		wide[i] = (product){out[0], 1, in[BIAS].data, in[ONTO].data};
		add_term(&wide[i], x, rows_in_place(in[WEIGHT]));
		if (!in[A].data) continue;
		down[adapted] = (product){out[1], c->numbers[2 + i]};
		add_term(&down[adapted], x, rows_in_place(in[A]));
		add_term(&wide[i], narrow[adapted++] = rows_of(out[1]), rows_in_place(in[B]));
	}
	pack_input(c, x);
	multiply(down, adapted);
	pack(narrow, adapted);
	multiply(wide, layers);
}

// In: for each layer the gradient of y, the weight, A and B.
// Out: the gradient of x, then for each layer that of x·Aᵀ. Numbers: each layer's scale.
static void project_back(const call *c) {
	enum { GRAD, WEIGHT, A, B, PER_LAYER };
	int layers = c->inputs / PER_LAYER, adapted = 0, packed = 0;
	operand operands[MAX_PRODUCTS * PER_LAYER], narrow[MAX_PRODUCTS];
	product wide = {c->out[0], 1}, down[MAX_PRODUCTS];
	for (int i = 0; i < layers; i++) {
		const matrix *in = c->in + i * PER_LAYER;
		operand grad = operands[packed++] = rows_of(in[GRAD]);
		add_term(&wide, grad, operands[packed++] = columns_of(in[WEIGHT]));
		if (!in[A].data) continue;
		down[adapted] = (product){c->out[1 + i], c->numbers[i]};
		add_term(&down[adapted], grad, operands[packed++] = columns_of(in[B]));
		add_term(&wide, narrow[adapted++] = rows_of(c->out[1 + i]), operands[packed++] = columns_of(in[A]));
	}
	pack(operands, packed);
	multiply(down, adapted);
	pack(narrow, adapted);
	multiply(&wide, 1);
}

// outer is the gradient of a weight. In: a [T, m], b [T, n], the matrix to add to. Out: aᵀ·b.
static void outer(const call *c) {
	operand operands[] = {columns_of(c->in[0]), columns_of(c->in[1])};
	product p = {c->out[0], 1, NULL, c->in[2].data};
	add_term(&p, operands[0], operands[1]);
	pack(operands, 2);
	multiply(&p, 1);
}
