// The parts of PJRT's C interface that gopjrt does not wrap. pjrt.c implements them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// pjrt_library_error returns why the library at path is not a PJRT plugin, or NULL if it is one.
// The text belongs to the calling thread, and must not be freed.
const char *pjrt_library_error(const char *path);

// pjrt_register_handler registers handler for the CPU's custom calls to name, with a plugin that is already loaded.
bool pjrt_register_handler(const char *plugin, const char *name, void *handler);

// A pjrt_compiler compiles for a GPU that need not be present.
typedef struct {
	const struct pjrt_api *api;
	void *topology;
} pjrt_compiler;

// These two return NULL, or the text of an error, which the caller frees.

// pjrt_open_compiler takes the text of a GpuTargetConfigProto, and a topology such as "1x1x8".
char *pjrt_open_compiler(const char *plugin, const char *target_config, const char *topology, pjrt_compiler *compiler);
// pjrt_compile compiles a program, and reports the memory that it needs besides its arguments and results.
char *pjrt_compile(pjrt_compiler compiler, const char *stablehlo, char replicas, int64_t *temporary_bytes);
