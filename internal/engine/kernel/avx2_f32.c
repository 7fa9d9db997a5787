// The kernels for AVX2, in float32.
#include "kernel.h"

#define TABLE avx2_f32
#define TARGET "prfchw,avx2,fma"
#define LANES 8
#define PER_WORD 1
#include "table.h"
