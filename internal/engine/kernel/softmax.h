// A softmax that sees its logits a stretch at a time.
#pragma once

#include "vector.h"

// With shifted = (logit - top) * coldness, a weight is exp(shifted).
typedef struct {
	float top, total, moment; // moment is the sum of weight * shifted
} softmax;

static const softmax NO_LOGITS = {-INFINITY};

// raise_top makes room for a logit, and returns what the weights so far must be multiplied by.
INLINE float raise_top(softmax *s, float logit, float coldness) {
	if (!(logit > s->top)) return 1;
	float drop = s->total ? (s->top - logit) * coldness : 0, factor = expf(drop);
	*s = (softmax){logit, factor * s->total, factor * (s->moment + drop * s->total)};
	return factor;
}

// add_logits writes the weights of n logits that are at most the top, and returns their sum.
INLINE float add_logits(softmax *s, const float *logits, ptrdiff_t n, float coldness, float *weights) {
	vec sum = splat(0), moment = splat(0), top = splat(s->top);
	for (ptrdiff_t i = 0; i < n; i += LANES) {
		vec shifted = (load_some(logits + i, n - i) - top) * coldness;
		if (n - i < LANES) shifted = between(shifted, 0, n - i, splat(-1000));
		vec weight = exponential(shifted);
		store_some(weights + i, weight, n - i);
		sum += weight, moment = fused(weight, shifted, moment);
	}
	s->total += total(sum), s->moment += total(moment);
	return total(sum);
}

INLINE float log_probability(const softmax *s, float logit, float coldness) { return (logit - s->top) * coldness - logf(s->total); }
INLINE float entropy_of(const softmax *s) { return logf(s->total) - s->moment / s->total; }
