// The one handler through which XLA calls every kernel.
#include <string.h>

#include "ffi.h"
#include "kernel.h"

// A kernel's id is the index of its table times this, plus its index in the table.
enum { IDS_PER_TABLE = 100 };

static const struct {
	const char *name;
	const kernel *kernels;
} tables[] = {
#if HAS_KERNELS
	{"avx2 f32", avx2_f32},
	{"avx2 bf16", avx2_bf16},
	{"avx512 f32", avx512_f32},
	{"avx512 bf16", avx512_bf16},
#endif
	{0},
};

int find_kernel(const char *table, const char *name) {
	for (int t = 0; tables[t].name; t++) {
		for (int k = 0; tables[t].kernels[k].name; k++) {
			if (strcmp(tables[t].name, table) == 0 && strcmp(tables[t].kernels[k].name, name) == 0) {
				return t * IDS_PER_TABLE + k;
			}
		}
	}
	return -1;
}

// to_matrices describes each buffer as a matrix. A scalar stands for a matrix that is absent.
static void to_matrices(const buffer_list *buffers, matrix *matrices) {
	for (int i = 0; i < buffers->count; i++) {
		const buffer *b = buffers->items[i];
		matrices[i] = (matrix){0};
		if (b->rank == 0) continue;
		ptrdiff_t rows = 1;
		const ptrdiff_t cols = b->dims[b->rank - 1];
		for (int axis = 0; axis < b->rank - 1; axis++) rows *= b->dims[axis];
		matrices[i] = (matrix){
			.data = b->data,
			.bf16 = b->dtype == DTYPE_BF16,
			.rows = rows,
			.cols = cols,
			.stride = cols,
		};
	}
}

// handle_call returns NULL, or an error for XLA.
void *handle_call(void *call_frame) {
	const frame *f = call_frame;
	if (answered_query(f)) return NULL;

	matrix in[f->arguments.count + 1]; // an array must not be empty, and a kernel may have no inputs
	matrix out[f->results.count];
	to_matrices(&f->arguments, in);
	to_matrices(&f->results, out);

	// The numbers are the kernel's id, then for each input the skip of graph.Inset, and then the kernel's own.
	const double *numbers = f->attributes.items[0]->values;
	const int id = *numbers++;
	for (matrix *m = in; m < in + f->arguments.count; m++) {
		const double skip = *numbers++;
		if (skip) {
			m->data = (char *)m->data + (int)skip * (m->bf16 ? sizeof(uint16_t) : sizeof(float));
			m->rows--;
		}
	}

	const kernel *k = &tables[id / IDS_PER_TABLE].kernels[id % IDS_PER_TABLE];
	const call c = {.in = in, .out = out, .input_count = f->arguments.count, .numbers = numbers};
	if (run_kernel(k, &c)) return NULL;
	error_args error = {.size = sizeof error, .message = "out of memory", .code = RESOURCE_EXHAUSTED};
	return f->api->create_error(&error);
}
