// Compiles every kernel for one instruction set. The including file defines:
//
//	TABLE     the name of the table
//	TARGET    the instructions that the compiler may use
//	LANES     the floats in a vector: 8 for AVX2, 16 for AVX-512
//	PER_WORD  the numbers in a 32-bit operand of a product: 1 float32, or 2 bfloat16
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
#include "draw.h"
#include "optimizer.h"
#include "pointwise.h"
#include "project.h"
#include "score.h"

#define ENTRY(name) {#name, name}
const kernel TABLE[] = {
	ENTRY(attend), ENTRY(attend_back), ENTRY(attend_cached), ENTRY(blank),
	ENTRY(draw), ENTRY(score), ENTRY(score_back), ENTRY(spread),
	ENTRY(embed), ENTRY(gate), ENTRY(gate_back), ENTRY(norm), ENTRY(norm_back), ENTRY(norm_scale_back), ENTRY(rotate),
	ENTRY(project), ENTRY(project_back), ENTRY(outer),
	ENTRY(adamw), ENTRY(squares), ENTRY(peak),
	{0},
};

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
