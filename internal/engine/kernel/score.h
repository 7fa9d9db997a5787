// The output layer for training, fused with log-softmax and entropy.
//
// Logits exist only for the tokens that are scored, and for one chunk of the vocabulary at a time.
#pragma once

#include "product.h"
#include "softmax.h"

enum { VOCABULARY_CHUNK = 1024 };

// These are the inputs of score, which nn.Scoring describes. score_back has three more.
// The numbers of both are a logit_rule.
enum { HIDDEN, HEAD, PLACES, TARGETS, INV_TEMPERATURE, COUNT, SOFTMAXES, GRAD_LOG_PROBS, GRAD_ENTROPY };

typedef struct {
	const call *call;
	const int32_t *places, *targets;
	const float *inv_temperature;
	logit_rule rule;
	ptrdiff_t count;    // the number of scored tokens
	ptrdiff_t first_id; // the first token id of the current chunk of the vocabulary
	matrix hidden;      // [count, in]: the scored tokens' rows of x
	matrix logits;      // [count, chunk]; a task turns them into coefficients in place
	matrix head_sums;   // [count, in]: the sum of the head's rows times those coefficients; it may be absent
	softmax *softmaxes;
	float *target_logits;
} scoring;

static scoring begin_scoring(const call *c, softmax *softmaxes) {
	// The extra cache line keeps the rows of logits from competing for the same cache sets.
	enum { LOGITS_STRIDE = VOCABULARY_CHUNK + FLOATS_PER_CACHE_LINE };
	const matrix *x = &c->in[HIDDEN];
	scoring s = {
		.call = c,
		.places = c->in[PLACES].data,
		.targets = c->in[TARGETS].data,
		.inv_temperature = c->in[INV_TEMPERATURE].data,
		.rule = {.scale = c->numbers[0], .cap = c->numbers[1]},
		.count = *(int32_t *)c->in[COUNT].data,
		.softmaxes = softmaxes,
	};
	const ptrdiff_t row_bytes = address(x, 1, 0) - address(x, 0, 0);
	s.hidden = (matrix){
		.data = scratch(s.count * row_bytes),
		.bf16 = x->bf16,
		.rows = s.count,
		.cols = x->cols,
		.stride = x->cols,
	};
	s.logits = (matrix){
		.data = scratch_floats(s.count * LOGITS_STRIDE),
		.rows = s.count,
		.cols = VOCABULARY_CHUNK,
		.stride = LOGITS_STRIDE,
	};
	for (ptrdiff_t t = 0; t < s.count; t++) memcpy(address(&s.hidden, t, 0), address(x, s.places[t], 0), row_bytes);
	return s;
}

// for_each_chunk goes through the vocabulary. It computes each chunk's logits, has the task to_coefficients replace
// them, and adds coefficients·head to head_sums. If there is a head_grad, it writes coefficientsᵀ·hidden there.
static void for_each_chunk(scoring *s, task *to_coefficients, const matrix *head_grad) {
	// The entries that only head_grad needs come last in each array, so that a smaller count leaves them out.
	const matrix *head = &s->call->in[HEAD];
	operand hidden[] = {packed_rows(s->hidden), packed_columns(s->hidden)};
	pack(hidden, head_grad ? 2 : 1);

	for (s->first_id = 0; s->first_id < head->rows; s->first_id += VOCABULARY_CHUNK) {
		size_t mark = scratch_mark();
		matrix head_chunk = row_slice(head, s->first_id, VOCABULARY_CHUNK);
		s->logits.cols = head_chunk.rows;
		product logits = {.out = s->logits, .scale = 1};
		add_term(&logits, hidden[0], unpacked_rows(head_chunk));
		multiply(&logits, 1);
		parallel_for(to_coefficients, s, ceil_div(s->count, LANES));

		if (s->head_sums.data) {
			operand operands[] = {packed_rows(s->logits), packed_columns(head_chunk), packed_columns(s->logits)};
			product products[] = {
				{.out = s->head_sums, .scale = 1, .onto = s->first_id ? s->head_sums.data : NULL},
				{.out = head_grad ? row_slice(head_grad, s->first_id, VOCABULARY_CHUNK) : (matrix){0}, .scale = 1},
			};
			add_term(&products[0], operands[0], operands[1]);
			add_term(&products[1], operands[2], hidden[1]);
			pack(operands, head_grad ? 3 : 2);
			multiply(products, head_grad ? 2 : 1);
		}
		scratch_release(mark);
	}
}

// EACH_TOKEN loops over the LANES tokens of the task with this index.
#define EACH_TOKEN(t, s, index) for (ptrdiff_t t = (index) * LANES; t < min((s)->count, ((index) + 1) * LANES); t++)

// softmax_task adds a chunk of logits to each token's softmax, and replaces them with their weights.
// For the unit gradients, it multiplies each weight by its logit's slope.
static void softmax_task(const void *job, int index, int thread) {
	const scoring *s = job;
	EACH_TOKEN(t, s, index) {
		float *logits = row_of(&s->logits, t);
		const ptrdiff_t n = s->logits.cols;
		const ptrdiff_t target = s->targets[t] - s->first_id;
		to_logits(s->rule, logits, n);
		if (target >= 0 && target < n) s->target_logits[t] = logits[target];

		// A new maximum shrinks the weights of the earlier chunks, and so also the sums that were made with them.
		float factor = raise_max(&s->softmaxes[t], array_max(logits, n), s->inv_temperature[t]);
		if (factor != 1 && s->head_sums.data && s->first_id) {
			float *sum = row_of(&s->head_sums, t);
			EACH_VECTOR(i, s->head_sums.cols) {
				store_partial(sum + i, load_partial(sum + i, s->head_sums.cols - i) * factor, s->head_sums.cols - i);
			}
		}
		if (s->rule.scale == 1 && !s->rule.cap) {
			add_logits(&s->softmaxes[t], logits, n, s->inv_temperature[t], logits);
			continue;
		}
		float weights[VOCABULARY_CHUNK];
		add_logits(&s->softmaxes[t], logits, n, s->inv_temperature[t], weights);
		EACH_VECTOR(i, n) store(logits + i, load_partial(weights + i, n - i) * logit_slope(s->rule, load(logits + i)));
	}
}

// Out: the log-probabilities and the entropies, which are zero after the first count, and each token's softmax.
// An optional last output gets the unit gradients: each log-probability's gradient with respect to its row of x.
static void score(const call *c) {
	scoring s = begin_scoring(c, c->out[2].data);
	s.target_logits = scratch_floats(s.count);
	s.head_sums = c->out[3];
	s.head_sums.rows = s.count;
	for (ptrdiff_t t = 0; t < s.count; t++) s.softmaxes[t] = EMPTY_SOFTMAX;
	for_each_chunk(&s, softmax_task, NULL);

	float *log_probs = zero_floats(c->out[0].data, c->out[0].cols);
	float *entropies = zero_floats(c->out[1].data, c->out[1].cols);
	const ptrdiff_t n = s.head_sums.cols; // 0 if no unit gradients are wanted
	for (ptrdiff_t t = 0; t < s.count; t++) {
		log_probs[t] = log_probability(&s.softmaxes[t], s.target_logits[t], s.inv_temperature[t]);
		entropies[t] = entropy_of(&s.softmaxes[t]);
		const vec target_slope = logit_slope(s.rule, splat(s.target_logits[t]));
		EACH_VECTOR(i, n) {
			vec target_row = round_to_operand(load_at(&c->in[HEAD], s.targets[t], i)) * target_slope;
			vec expected_row = load_at(&s.head_sums, t, i) / s.softmaxes[t].total;
			store_partial(row_of(&s.head_sums, t) + i, (target_row - expected_row) * s.inv_temperature[t], n - i);
		}
	}
}

// scatter_rows sets out[places[t]] to rows[t] * scales[t] for each t below count, and the other rows to zero.
// Scales may be NULL, for 1.
static void scatter_rows(
	const matrix *rows, const int32_t *places, ptrdiff_t count, const float *scales, const matrix *out
) {
	zero_floats(out->data, out->rows * out->cols);
	for (ptrdiff_t t = 0; t < count; t++) {
		EACH_VECTOR(i, out->cols) {
			store_partial(row_of(out, places[t]) + i, load_at(rows, t, i) * (scales ? scales[t] : 1), out->cols - i);
		}
	}
}

// In: score's unit gradients, the places, the count, the gradient of the log-probabilities. Out: the gradient of x.
static void score_back_precomputed(const call *c) {
	scatter_rows(&c->in[0], c->in[1].data, *(int32_t *)c->in[2].data, c->in[3].data, c->out);
}

// logit_grad_task replaces a chunk of products with their gradients. For a token of probability p that is
//
//	(grad_log_prob * (is_target - p) - grad_entropy * p * (shifted - mean(shifted))) * inv_temperature * slope
static void logit_grad_task(const void *job, int index, int thread) {
	const scoring *s = job;
	const float *grad_log_probs = s->call->in[GRAD_LOG_PROBS].data;
	const float *grad_entropies = s->call->in[GRAD_ENTROPY].data;
	EACH_TOKEN(t, s, index) {
		const softmax *distribution = &s->softmaxes[t];
		float *logits = row_of(&s->logits, t);
		const float inv_temperature = s->inv_temperature[t];
		const float max_logit = distribution->max_logit;
		const float mean_shifted = distribution->weighted_shifted / distribution->total;
		const float grad_log_prob = grad_log_probs ? grad_log_probs[t] * inv_temperature : 0;
		const float grad_entropy = grad_entropies ? grad_entropies[t] * inv_temperature : 0;
		const float minus_inv_total = -1 / distribution->total;
		const ptrdiff_t n = s->logits.cols;
		const ptrdiff_t target = s->targets[t] - s->first_id;
		const bool has_target = target >= 0 && target < n;
		to_logits(s->rule, logits, n);
		const float target_slope = has_target ? logit_slope(s->rule, splat(logits[target]))[0] : 0;
		EACH_VECTOR(i, n) {
			vec shifted = (load(logits + i) - max_logit) * inv_temperature;
			vec minus_p = vec_exp(shifted) * minus_inv_total;
			vec grad = minus_p * (grad_log_prob + grad_entropy * (shifted - mean_shifted));
			store(logits + i, grad * logit_slope(s->rule, load(logits + i)));
		}
		if (has_target) logits[target] += grad_log_prob * target_slope;
	}
}

// In: those of score, its softmaxes, and the gradients of the log-probabilities and of the entropies.
// One of those two may be absent. Out: the gradient of x, and optionally that of the head.
static void score_back(const call *c) {
	scoring s = begin_scoring(c, c->in[SOFTMAXES].data);
	s.head_sums = dense(scratch_floats(s.count * s.hidden.cols), s.count, s.hidden.cols);
	for_each_chunk(&s, logit_grad_task, c->out[1].data ? &c->out[1] : NULL);
	scatter_rows(&s.head_sums, s.places, s.count, NULL, &c->out[0]);
}
