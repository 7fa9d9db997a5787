// An online softmax, which sees its logits a part at a time and keeps only three numbers.
#pragma once

#include "vector.h"

// A logit_rule is nn.Logits: it turns the products of the output layer into logits.
typedef struct {
	float scale;
	float cap; // 0 if there is none
} logit_rule;

// to_logits applies a rule to n products in place. There must be room for a whole number of vectors.
INLINE void to_logits(logit_rule rule, float *products, ptrdiff_t n) {
	if (rule.scale == 1 && !rule.cap) return;
	EACH_VECTOR(i, n) {
		vec scaled = load_partial(products + i, n - i) * rule.scale;
		store(products + i, rule.cap ? soft_cap(scaled, rule.cap) : scaled);
	}
}

// logit_slope returns the derivative of logits with respect to their products.
INLINE vec logit_slope(logit_rule rule, vec logits) {
	return rule.cap ? soft_cap_slope(logits, rule.cap) * rule.scale : splat(rule.scale);
}

// With shifted = (logit - max_logit) * inv_temperature, a token's weight is exp(shifted).
// Its probability is its weight over the total.
typedef struct {
	float max_logit;
	float total;            // the sum of the weights
	float weighted_shifted; // the sum of weight * shifted, for the entropy
} softmax;

static const softmax EMPTY_SOFTMAX = {.max_logit = -INFINITY};

// raise_max makes sure that max_logit is at least logit. It returns the factor by which the earlier weights shrink.
INLINE float raise_max(softmax *s, float logit, float inv_temperature) {
	if (!(logit > s->max_logit)) return 1;
	float shift = s->total ? (s->max_logit - logit) * inv_temperature : 0;
	float factor = expf(shift);
	*s = (softmax){
		.max_logit = logit,
		.total = factor * s->total,
		.weighted_shifted = factor * (s->weighted_shifted + shift * s->total),
	};
	return factor;
}

// add_logits adds n logits, none of which may be above max_logit. It writes their weights, and returns their sum.
INLINE float add_logits(softmax *s, const float *logits, ptrdiff_t n, float inv_temperature, float *weights) {
	// The lanes past the end get a weight of 0. With -INFINITY, their weight * shifted would be NaN.
	enum { FAR_BELOW = -1000 };
	vec sum = splat(0);
	vec weighted_shifted = splat(0);
	vec max_logit = splat(s->max_logit);
	EACH_VECTOR(i, n) {
		vec shifted = (load_partial(logits + i, n - i) - max_logit) * inv_temperature;
		if (n - i < LANES) shifted = keep_lanes(shifted, 0, n - i, splat(FAR_BELOW));
		vec weight = vec_exp(shifted);
		store_partial(weights + i, weight, n - i);
		sum += weight;
		weighted_shifted = fmadd(weight, shifted, weighted_shifted);
	}
	s->total += reduce_sum(sum);
	s->weighted_shifted += reduce_sum(weighted_shifted);
	return reduce_sum(sum);
}

INLINE float log_probability(const softmax *s, float logit, float inv_temperature) {
	return (logit - s->max_logit) * inv_temperature - logf(s->total);
}

INLINE float entropy_of(const softmax *s) { return logf(s->total) - s->weighted_shifted / s->total; }
