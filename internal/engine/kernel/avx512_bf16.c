// The kernels for AVX-512, with matrix products in bfloat16.
#include "kernel.h"

#define TABLE avx512_bf16
#define TARGET "prfchw,avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512bf16"
#define LANES 16
#define PER_WORD 2
#include "table.h"
