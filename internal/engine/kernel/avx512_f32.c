// The kernels for AVX-512, in float32.
#include "kernel.h"

#define TABLE avx512_f32
#define TARGET "prfchw,avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl"
#define LANES 16
#define PER_WORD 1
#include "table.h"
