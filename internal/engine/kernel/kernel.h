// What the kernels of every instruction set share: their arguments, threads and scratch memory.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The x86 kernels need a compiler that knows AVX-512 BF16.
#if defined(__x86_64__) && (__clang_major__ >= 9 || __GNUC__ >= 10)
#define HAS_KERNELS 1
#else
#define HAS_KERNELS 0
#endif

// A matrix is a tensor with all axes but the last taken as rows. An absent one has no data.
typedef struct {
	void *data;
	bool bf16; // else its elements have 32 bits
	ptrdiff_t rows, cols, stride;
	bool whole; // no vector that is read or written crosses an edge
} matrix;

typedef struct {
	const matrix *in, *out;
	int inputs;
	const double *numbers;
} call;

typedef struct {
	const char *name;
	void (*run)(const call *);
} kernel;

// Each table ends with a null name.
extern const kernel avx2_f32[], avx2_bf16[], avx512_f32[], avx512_bf16[];

// find_kernel gives the number that a custom call's first number must hold, or -1.
int find_kernel(const char *table, const char *name);
// handle_call is the XLA FFI handler.
void *handle_call(void *frame);

// A task is one piece of a job. Thread counts from 0 to threads - 1.
typedef void task(const void *job, int index, int thread);

extern int threads;
// start_threads is called once, before any kernel runs.
void start_threads(int count);
// in_parallel returns when every task has run. Neighbouring tasks mostly run in order on one thread.
void in_parallel(task *run, const void *job, int tasks);

// scratch gives memory, aligned to a cache line, that lasts until the call ends. Tasks may not ask for it.
void *scratch(size_t bytes);
// scratch_release takes back, where it can, what was given since scratch_mark.
size_t scratch_mark(void);
void scratch_release(size_t mark);
// run_kernel returns false if there was not enough memory. One runs at a time.
bool run_kernel(const kernel *k, const call *c);
