// The profiler of a PJRT plugin. Errors are returned as in pjrt.h.
#pragma once

#include "pjrt.h"

typedef struct profiler_api profiler_api;

// pjrt_profiler returns NULL if the plugin has no profiler.
const profiler_api *pjrt_profiler(const pjrt_api *api);
// pjrt_start_trace takes an encoded ProfileOptions.
char *pjrt_start_trace(const profiler_api *api, pjrt_bytes options, void **session);
// pjrt_stop_trace ends a session, and returns an encoded XSpace, which the caller frees.
char *pjrt_stop_trace(const profiler_api *api, void *session, pjrt_bytes *trace);
