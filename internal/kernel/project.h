// Linear layers that share their input, with LoRA folded into the same sums.
#pragma once

#include "product.h"

// In: x, then for each layer its weight, A, B, bias and the matrix to add to.
// Out: for each layer y, and narrow = scale * x·Aᵀ. Numbers: each layer's scale.
static void project(const call *c) {
	enum { WEIGHT, A, B, BIAS, ONTO, PER_LAYER };
	int layers = (c->inputs - 1) / PER_LAYER, adapted = 0;
	operand x = rows_of(c->in[0]), narrow[MAX_PRODUCTS];
	product wide[MAX_PRODUCTS], down[MAX_PRODUCTS];
	for (int i = 0; i < layers; i++) {
		const matrix *in = c->in + 1 + i * PER_LAYER, *out = c->out + 2 * i;
		wide[i] = (product){out[0], 1, in[BIAS].data, in[ONTO].data};
		add_term(&wide[i], x, rows_in_place(in[WEIGHT]));
		if (!in[A].data) continue;
		down[adapted] = (product){out[1], c->numbers[i]};
		add_term(&down[adapted], x, rows_in_place(in[A]));
		add_term(&wide[i], narrow[adapted++] = rows_of(out[1]), rows_in_place(in[B]));
	}
	pack(&x, 1);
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
