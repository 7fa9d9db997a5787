// These structures mirror version 0.1 of XLA's foreign function interface, in xla/ffi/api/c_api.h.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// XLA_FFI_Extension_Base
typedef struct extension {
	size_t size;
	int type;
	struct extension *next;
} extension;

#define HEADER \
	size_t size; \
	extension *extensions

// XLA_FFI_Api_Version
typedef struct {
	HEADER;
	int major, minor;
} version;

// XLA_FFI_Metadata_Extension, with which XLA asks a handler for its version in place of calling it.
typedef struct {
	extension base;
	struct {
		size_t size;
		version api;
		uint32_t traits;
	} *answer;
} metadata_query;

// XLA_FFI_Error_Create_Args
typedef struct {
	HEADER;
	const char *message;
	int code;
} error_args;

// XLA_FFI_Buffer
typedef struct {
	HEADER;
	int dtype;
	void *data;
	int64_t rank;
	int64_t *dims;
} buffer;

// XLA_FFI_Args and XLA_FFI_Rets
typedef struct {
	HEADER;
	int64_t count;
	int *kinds;
	buffer **items;
} buffer_list;

// XLA_FFI_Array, here always of doubles
typedef struct {
	int dtype;
	size_t count;
	const double *values;
} array;

// XLA_FFI_CallFrame
typedef struct {
	HEADER;
	const struct {
		HEADER;
		version api;
		void *internal;
		void *(*create_error)(error_args *);
	} *api;
	void *context;
	int stage;
	buffer_list arguments, results;
	struct {
		HEADER;
		int64_t count;
		int *kinds;
		void **names;
		array **items;
	} attributes;
} frame;

// These are XLA's values for a type of extension, a type of elements and two error codes.
enum { METADATA_QUERY = 1, DTYPE_BF16 = 16, RESOURCE_EXHAUSTED = 8, INTERNAL = 13 };

// answered_query reports whether XLA only asks for the handler's version, and gives it if so.
static inline bool answered_query(const frame *f) {
	if (!f->extensions || f->extensions->type != METADATA_QUERY) return false;
	metadata_query *query = (metadata_query *)f->extensions;
	query->answer->api = (version){.size = sizeof(version), .major = 0, .minor = 1};
	query->answer->traits = 0;
	return true;
}
