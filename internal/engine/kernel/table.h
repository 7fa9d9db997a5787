// Compiles every kernel for one instruction set and type. The including file defines:
//
//	TABLE     the name of the table
//	TARGET    the instructions that the compiler may use
//	LANES     the floats in a vector: 8 for AVX2, 16 for AVX-512
//	PER_WORD  the numbers in a 32-bit operand of a matrix product: 1 for float32, 2 for bfloat16
//
// The headers build on each other, and are best read in this order:
//
//	vector.h, matrix.h                SIMD operations, and reading and writing matrices with them
//	pack.h, tile.h, product.h         matrix multiplication
//	pointwise.h, project.h            norms, activations, RoPE, and linear layers with LoRA
//	router.h, experts.h               mixtures of experts
//	attend.h, cache.h, attend_back.h  attention, the KV cache, and the backward pass
//	links.h, convolve.h, delta.h      recurrent layers: their convolution, and the delta rule in sampling
//	small.h, delta_{chunks,back}.h    the delta rule in training
//	softmax.h, score.h, draw.h        the output layer, for training and for sampling
//	optimizer.h, peak.h               AdamW, and a measure of the processor's speed
#if HAS_KERNELS

#include <immintrin.h>
#include <math.h>
#include <string.h>

#define QUOTED_PRAGMA(text) _Pragma(#text)
#define PRAGMA(text) QUOTED_PRAGMA(text)
#ifdef __clang__
PRAGMA(clang attribute push(__attribute__((target(TARGET))), apply_to = function))
#else
PRAGMA(GCC target(TARGET))
#endif

#include "attend.h"
#include "attend_back.h"
#include "cache.h"
#include "convolve.h"
#include "delta_back.h"
#include "draw.h"
#include "experts.h"
#include "optimizer.h"
#include "peak.h"
#include "pointwise.h"
#include "project.h"
#include "router.h"
#include "score.h"

#define ENTRY(name) {#name, name}
const kernel TABLE[] = {
	ENTRY(attend),
	ENTRY(attend_back),
	ENTRY(attend_cached),
	ENTRY(new_cache),
	ENTRY(convolve),
	ENTRY(convolve_back),
	ENTRY(delta_steps),
	ENTRY(delta_chunks),
	ENTRY(delta_chunks_back),
	ENTRY(draw),
	ENTRY(score),
	ENTRY(score_back),
	ENTRY(score_back_precomputed),
	ENTRY(embed),
	ENTRY(gate),
	ENTRY(gate_back),
	ENTRY(gelu_gate),
	ENTRY(gelu_gate_back),
	ENTRY(norm),
	ENTRY(norm_back),
	ENTRY(norm_scale_back),
	ENTRY(rotate),
	ENTRY(project),
	ENTRY(project_back),
	ENTRY(weight_grad),
	ENTRY(adamw),
	ENTRY(squares),
	ENTRY(peak),
	ENTRY(route),
	ENTRY(route_back),
	ENTRY(weighted_gate),
	ENTRY(weighted_gate_back),
	ENTRY(experts_product),
	ENTRY(experts_weight_grad),
	{0},
};

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
