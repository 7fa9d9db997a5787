// Linear layers that share their input, such as q, k and v. LoRA is one more term in the same sums.
#pragma once

#include "pointwise.h"
#include "product.h"

// project can compute its input x with the kernel norm or gate, as it packs it. Then x as a whole never exists.
// project.go has the same numbers.
enum { NOT_FUSED, FUSED_NORM, FUSED_GATE };

typedef struct {
	const call *call;
	operand x;
	matrix workspace; // for each thread, the rows of x that it is about to pack
} fused_input_job;

// A thread writes LANES rows of its workspace. It also prefetches beyond them, which must not disturb the next thread.
enum { WORKSPACE_ROWS = 3 * LANES };

static void fused_input_task(const void *job, int panel, int thread) {
	const fused_input_job *j = job;
	const call *c = j->call;
	const bool is_gate = c->numbers[0] == FUSED_GATE;
	const matrix in[] = {
		row_slice(&c->in[0], panel * LANES, LANES),
		is_gate ? row_slice(&c->in[1], panel * LANES, LANES) : c->in[1],
	};
	const matrix rows = row_slice(&j->workspace, thread * WORKSPACE_ROWS, in[0].rows);
	task *compute_rows = is_gate ? gate_task : norm_task;
	compute_rows(&(call){.in = in, .out = &rows, .input_count = 2, .numbers = c->numbers + 1}, 0, thread);
	rows_to_panel(rows, j->x.panels + panel * j->x.panel_size);
}

static void pack_input(const call *c, operand x) {
	if (c->numbers[0] == NOT_FUSED) {
		pack(&x, 1);
		return;
	}
	fused_input_job job = {
		.call = c,
		.x = x,
		.workspace = dense(scratch_floats(thread_count * WORKSPACE_ROWS * x.source.cols),
			thread_count * WORKSPACE_ROWS, x.source.cols),
	};
	job.workspace.bf16 = PER_WORD == 2;
	parallel_for(fused_input_task, &job, ceil_div(x.count, LANES));
}

// In: x and an absent matrix, or the two inputs of the kernel that is fused.
//     Then for each layer: its weight, and optionally LoRA's A and B, a bias, and a matrix to add to.
// Numbers: which kernel is fused, the norm's epsilon and offset, and then each layer's LoRA scale.
// Out: for each layer y, and if it has LoRA, low_rank = scale * x·Aᵀ.
static void project(const call *c) {
	enum { WEIGHT, LORA_A, LORA_B, BIAS, ONTO, INPUTS_PER_LAYER };
	enum { Y, LOW_RANK, OUTPUTS_PER_LAYER };
	const int layers = (c->input_count - 2) / INPUTS_PER_LAYER;
	int adapters = 0;
	operand x = packed_rows(c->in[0]);
	operand low_rank[MAX_LAYERS];
	product y_products[MAX_LAYERS];
	product low_rank_products[MAX_LAYERS];

	for (int i = 0; i < layers; i++) {
		const matrix *in = c->in + 2 + i * INPUTS_PER_LAYER;
		const matrix *out = c->out + i * OUTPUTS_PER_LAYER;
		y_products[i] = (product){.out = out[Y], .scale = 1, .bias = in[BIAS].data, .onto = in[ONTO].data};
		add_term(&y_products[i], x, unpacked_rows(in[WEIGHT]));
		if (!in[LORA_A].data) continue;

		low_rank_products[adapters] = (product){.out = out[LOW_RANK], .scale = c->numbers[3 + i]};
		add_term(&low_rank_products[adapters], x, unpacked_rows(in[LORA_A]));
		low_rank[adapters] = packed_rows(out[LOW_RANK]);
		add_term(&y_products[i], low_rank[adapters], unpacked_rows(in[LORA_B]));
		adapters++;
	}
	pack_input(c, x);
	multiply(low_rank_products, adapters);
	pack(low_rank, adapters);
	multiply(y_products, layers);
}

// In: for each layer the gradient of y, the weight, and optionally LoRA's A and B.
// Numbers: each layer's LoRA scale.
// Out: the gradient of x, and then for each layer with LoRA the gradient of x·Aᵀ.
static void project_back(const call *c) {
	enum { GRAD_Y, WEIGHT, LORA_A, LORA_B, INPUTS_PER_LAYER };
	const int layers = c->input_count / INPUTS_PER_LAYER;
	int adapters = 0;
	int input_count = 0;
	operand inputs[MAX_LAYERS * INPUTS_PER_LAYER];
	operand low_rank_grads[MAX_LAYERS];
	product grad_x = {.out = c->out[0], .scale = 1};
	product low_rank_products[MAX_LAYERS];

	for (int i = 0; i < layers; i++) {
		const matrix *in = c->in + i * INPUTS_PER_LAYER;
		operand *packed = inputs + input_count;
		packed[GRAD_Y] = packed_rows(in[GRAD_Y]);
		packed[WEIGHT] = packed_columns(in[WEIGHT]);
		input_count += 2;
		add_term(&grad_x, packed[GRAD_Y], packed[WEIGHT]);
		if (!in[LORA_A].data) continue;

		packed[LORA_A] = packed_columns(in[LORA_A]);
		packed[LORA_B] = packed_columns(in[LORA_B]);
		input_count += 2;
		low_rank_products[adapters] = (product){.out = c->out[1 + i], .scale = c->numbers[i]};
		add_term(&low_rank_products[adapters], packed[GRAD_Y], packed[LORA_B]);
		low_rank_grads[adapters] = packed_rows(c->out[1 + i]);
		add_term(&grad_x, low_rank_grads[adapters], packed[LORA_A]);
		adapters++;
	}
	pack(inputs, input_count);
	multiply(low_rank_products, adapters);
	pack(low_rank_grads, adapters);
	multiply(&grad_x, 1);
}

// In: the gradient of a layer's output [T, out], its input [T, in], and optionally a matrix to add to.
// Out: the gradient of its weight [out, in].
static void weight_grad(const call *c) {
	operand operands[] = {packed_columns(c->in[0]), packed_columns(c->in[1])};
	product p = {.out = c->out[0], .scale = 1, .onto = c->in[2].data};
	add_term(&p, operands[0], operands[1]);
	pack(operands, 2);
	multiply(&p, 1);
}
