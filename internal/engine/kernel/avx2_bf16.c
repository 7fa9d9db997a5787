// The kernels for AVX2, with matrix products in bfloat16.
#include "kernel.h"

#define TABLE avx2_bf16
#define TARGET "prfchw,avx2,fma"
#define LANES 8
#define PER_WORD 2
#include "table.h"
