// The output layer with log-softmax and entropy, for training. Logits exist for one slab of the
// vocabulary at a time, and only for the tokens that are scored.
#pragma once

#include "pointwise.h"
#include "product.h"
#include "softmax.h"

enum { SLAB = 1024 };

// The inputs of score and score_back start with these. Count is a single number, and the first
// so many places, targets and coldnesses are in use.
enum { HIDDEN, HEAD, PLACES, TARGETS, COLDNESS, COUNT, SCORE_INPUTS };

typedef struct {
	const call *call;
	const int32_t *places, *targets;
	const float *coldness;
	ptrdiff_t count, first; // first is the slab's first token
	matrix picked, logits;  // [count, hidden], [count, slab]
	matrix sums;            // [count, hidden]: the head's rows, weighted by what stands in logits
	softmax *softmaxes;
	float *chosen;
} scoring;

static scoring begin_scoring(const call *c, softmax *softmaxes) {
	const matrix *x = &c->in[HIDDEN];
	scoring s = {c, c->in[PLACES].data, c->in[TARGETS].data, c->in[COLDNESS].data, *(int32_t *)c->in[COUNT].data, .softmaxes = softmaxes};
	const ptrdiff_t row_bytes = address(x, 1, 0) - address(x, 0, 0);
	s.picked = (matrix){scratch(s.count * row_bytes), x->bf16, s.count, x->cols, x->cols};
	s.logits = (matrix){floats(s.count * (SLAB + 16)), false, s.count, SLAB, SLAB + 16};
	for (ptrdiff_t t = 0; t < s.count; t++) memcpy(address(&s.picked, t, 0), address(x, s.places[t], 0), row_bytes);
	return s;
}

// each_slab computes a slab's logits, has convert turn them into weights, and adds to the sums if
// there are any. With head_grad, it also writes weightsᵀ·picked there.
static void each_slab(scoring *s, task *convert, const matrix *head_grad) {
	const matrix *head = &s->call->in[HEAD];
	operand picked[] = {rows_of(s->picked), columns_of(s->picked)};
	pack(picked, head_grad ? 2 : 1);
	for (s->first = 0; s->first < head->rows; s->first += SLAB) {
		size_t mark = scratch_mark();
		matrix slab = some_rows(head, s->first, SLAB);
		s->logits.cols = slab.rows;
		product logits = {s->logits, 1};
		add_term(&logits, picked[0], rows_in_place(slab));
		multiply(&logits, 1);
		in_parallel(convert, s, pieces(s->count, LANES));
		if (s->sums.data) {
			operand operands[] = {rows_of(s->logits), columns_of(slab), columns_of(s->logits)};
			product products[] = {{s->sums, 1, NULL, s->first ? s->sums.data : NULL}, {head_grad ? some_rows(head_grad, s->first, SLAB) : (matrix){0}, 1}};
			add_term(&products[0], operands[0], operands[1]);
			add_term(&products[1], operands[2], picked[1]);
			pack(operands, head_grad ? 3 : 2);
			multiply(products, head_grad ? 2 : 1);
		}
		scratch_release(mark);
	}
}

#define EACH_TOKEN(t, s, index) for (ptrdiff_t t = (index) * LANES; t < least((s)->count, ((index) + 1) * LANES); t++)

static void weigh_task(const void *job, int index, int thread) {
	const scoring *s = job;
	EACH_TOKEN(t, s, index) {
		float *logits = row_of(&s->logits, t);
		ptrdiff_t n = s->logits.cols, target = s->targets[t] - s->first;
		if (target >= 0 && target < n) s->chosen[t] = logits[target];
		float factor = raise_top(&s->softmaxes[t], largest_of(logits, n), s->coldness[t]);
		if (factor != 1 && s->sums.data && s->first) {
			float *sum = row_of(&s->sums, t);
			EACH_VECTOR(i, s->sums.cols) store_some(sum + i, load_some(sum + i, s->sums.cols - i) * factor, s->sums.cols - i);
		}
		add_logits(&s->softmaxes[t], logits, n, s->coldness[t], logits);
	}
}

// Out: log-probabilities, entropies, each token's softmax, and unless it is absent, the slope of
// each log-probability in its row of x. Past count, the first two are zero.
static void score(const call *c) {
	scoring s = begin_scoring(c, c->out[2].data);
	s.chosen = floats(s.count), s.sums = c->out[3], s.sums.rows = s.count;
	for (ptrdiff_t t = 0; t < s.count; t++) s.softmaxes[t] = NO_LOGITS;
	each_slab(&s, weigh_task, NULL);
	float *log_probabilities = memset(c->out[0].data, 0, 4 * c->out[0].cols), *entropies = memset(c->out[1].data, 0, 4 * c->out[1].cols);
	for (ptrdiff_t t = 0, n = s.sums.cols; t < s.count; t++) {
		log_probabilities[t] = log_probability(&s.softmaxes[t], s.chosen[t], s.coldness[t]), entropies[t] = entropy_of(&s.softmaxes[t]);
		EACH_VECTOR(i, n) {
			vec own = floats_at(&c->in[HEAD], s.targets[t], i);
#if PER_WORD == 2
			own = weave(splat(0), own);
#endif
			store_some(row_of(&s.sums, t) + i, (own - floats_at(&s.sums, t, i) / s.softmaxes[t].total) * s.coldness[t], n - i);
		}
	}
}

// scatter writes each of the first count rows, times its push, to its place, and zeros elsewhere. Places differ.
static void scatter(const matrix *rows, const int32_t *places, ptrdiff_t count, const float *pushes, const matrix *out) {
	memset(out->data, 0, 4 * out->rows * out->cols);
	for (ptrdiff_t t = 0; t < count; t++)
		EACH_VECTOR(i, out->cols) store_some(row_of(out, places[t]) + i, floats_at(rows, t, i) * (pushes ? pushes[t] : 1), out->cols - i);
}

// In: the slopes, places, count, the gradient of the log-probabilities. Out: the gradient of x.
static void spread(const call *c) { scatter(&c->in[0], c->in[1].data, *(int32_t *)c->in[2].data, c->in[3].data, c->out); }

static void differentiate_task(const void *job, int index, int thread) {
	const scoring *s = job;
	const float *pushes = s->call->in[SCORE_INPUTS + 1].data, *entropy_pushes = s->call->in[SCORE_INPUTS + 2].data;
	EACH_TOKEN(t, s, index) {
		const softmax *own = &s->softmaxes[t];
		float *logits = row_of(&s->logits, t), coldness = s->coldness[t], top = own->top, mean = own->moment / own->total;
		float push = pushes ? pushes[t] * coldness : 0, entropy_push = entropy_pushes ? entropy_pushes[t] * coldness : 0, share = -1 / own->total;
		ptrdiff_t n = s->logits.cols, target = s->targets[t] - s->first;
		EACH_VECTOR(i, n) {
			vec shifted = (load(logits + i) - top) * coldness;
			store(logits + i, exponential(shifted) * share * (push + entropy_push * (shifted - mean)));
		}
		if (target >= 0 && target < n) logits[target] += push;
	}
}

// In: those of score, the softmaxes, and the gradients of the log-probabilities and the entropies,
// of which one may be absent. Out: the gradient of x, and unless it is absent, that of the head.
static void score_back(const call *c) {
	scoring s = begin_scoring(c, c->in[SCORE_INPUTS].data);
	s.sums = dense(floats(s.count * s.picked.cols), s.count, s.picked.cols);
	each_slab(&s, differentiate_task, c->out[1].data ? &c->out[1] : NULL);
	scatter(&s.sums, s.places, s.count, NULL, &c->out[0]);
}
