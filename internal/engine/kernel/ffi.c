// The one handler through which XLA calls every kernel. The structures mirror version 0.1 of XLA's FFI.
#include <string.h>

#include "kernel.h"

typedef struct extension {
	size_t size;
	int type;
	struct extension *next;
} extension;

#define HEADER \
	size_t size; \
	extension *extensions

typedef struct {
	HEADER;
	int major, minor;
} version;

typedef struct {
	extension base;
	struct {
		size_t size;
		version api;
		uint32_t traits;
	} *answer;
} metadata_query;

typedef struct {
	HEADER;
	const char *message;
	int code;
} error_request;

typedef struct {
	HEADER;
	int dtype;
	void *data;
	int64_t rank, *dims;
} buffer;

typedef struct {
	HEADER;
	int64_t count;
	int *kinds;
	buffer **items;
} buffers;

typedef struct {
	int dtype;
	size_t count;
	const double *values;
} array;

typedef struct {
	HEADER;
	const struct {
		HEADER;
		version api;
		void *internal;
		void *(*create_error)(error_request *);
	} *api;
	void *context;
	int stage;
	buffers arguments, results;
	struct {
		HEADER;
		int64_t count;
		int *kinds;
		void **names;
		array **items;
	} attributes;
} frame;

enum { METADATA_QUERY = 1, TYPE_BF16 = 16, RESOURCE_EXHAUSTED = 8, KERNELS_PER_TABLE = 100 };

static const struct {
	const char *name;
	const kernel *kernels;
} tables[] = {
#if HAS_KERNELS
	{"avx2 f32", avx2_f32}, {"avx2 bf16", avx2_bf16}, {"avx512 f32", avx512_f32}, {"avx512 bf16", avx512_bf16},
#endif
	{0},
};

int find_kernel(const char *table, const char *name) {
	for (int t = 0; tables[t].name; t++)
		for (int k = 0; tables[t].kernels[k].name; k++)
			if (!strcmp(tables[t].name, table) && !strcmp(tables[t].kernels[k].name, name)) return t * KERNELS_PER_TABLE + k;
	return -1;
}

// A scalar stands for a matrix that is absent.
static void describe(const buffers *list, matrix *into) {
	for (int i = 0; i < list->count; i++) {
		const buffer *b = list->items[i];
		into[i] = (matrix){0};
		if (b->rank == 0) continue;
		ptrdiff_t rows = 1, cols = b->dims[b->rank - 1];
		for (int axis = 0; axis < b->rank - 1; axis++) rows *= b->dims[axis];
		into[i] = (matrix){b->data, b->dtype == TYPE_BF16, rows, cols, cols};
	}
}

void *handle_call(void *call_frame) {
	const frame *f = call_frame;
	if (f->extensions && f->extensions->type == METADATA_QUERY) {
		metadata_query *query = (metadata_query *)f->extensions;
		query->answer->api = (version){sizeof(version), NULL, 0, 1};
		query->answer->traits = 0;
		return NULL;
	}
	matrix in[f->arguments.count + 1], out[f->results.count];
	describe(&f->arguments, in);
	describe(&f->results, out);
	// The numbers are the kernel, how far each input is inset in its buffer, and the kernel's own.
	const double *numbers = f->attributes.items[0]->values;
	int which = *numbers++;
	for (matrix *m = in; m < in + f->arguments.count; m++, numbers++)
		if (*numbers) m->data = (char *)m->data + (int)*numbers * (m->bf16 ? 2 : 4), m->rows--;
	if (run_kernel(&tables[which / KERNELS_PER_TABLE].kernels[which % KERNELS_PER_TABLE], &(call){in, out, f->arguments.count, numbers})) return NULL;
	return f->api->create_error(&(error_request){sizeof(error_request), NULL, "out of memory", RESOURCE_EXHAUSTED});
}
