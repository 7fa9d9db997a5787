// Each structure here mirrors the one in XLA's profiler_c_api.h that its comment names.
#include "profiler.h"

#include <stdlib.h>
#include <string.h>

#include "api.h"

// PLUGIN_Profiler_Api. The last five functions return an error or NULL.
struct profiler_api {
	size_t size;
	void *private;
	void (*destroy_error)(void *args);
	void (*error_message)(void *args);
	void *error_code;
	void *(*create)(void *args);
	void *(*destroy)(void *args);
	void *(*start)(void *args);
	void *(*stop)(void *args);
	void *(*collect)(void *args);
};

// PJRT_Extension_Base, and then the field that only PJRT_Profiler_Extension has.
struct extension {
	size_t size;
	int type;
	struct extension *next;
	const profiler_api *profiler;
};

enum { PROFILER_EXTENSION = 1 };

// The arguments of destroy, start and stop.
typedef struct {
	size_t size;
	void *session;
} session_args;

const profiler_api *pjrt_profiler(const pjrt_api *api) {
	for (const struct extension *e = api->extensions; e; e = e->next) {
		if (e->type == PROFILER_EXTENSION && e->size >= sizeof *e) return e->profiler;
	}
	return NULL;
}

// text_of returns NULL, or a copy of an error's text. It destroys the error.
static char *text_of(const profiler_api *api, void *error) {
	if (!error) return NULL;

	// PLUGIN_Profiler_Error_Message_Args, which starts as PLUGIN_Profiler_Error_Destroy_Args does.
	struct {
		size_t size;
		void *private;
		void *error;
		pjrt_bytes message;
	} args = {.size = sizeof args, .error = error};
	api->error_message(&args);
	char *text = strndup(args.message.data, args.message.length);
	api->destroy_error(&args);
	return text;
}

char *pjrt_start_trace(const profiler_api *api, pjrt_bytes options, void **session) {
	// PLUGIN_Profiler_Create_Args
	struct {
		size_t size;
		pjrt_bytes options;
		void *session;
	} create = {.size = sizeof create, .options = options};
	char *error = text_of(api, api->create(&create));
	if (error) return error;

	session_args args = {.size = sizeof args, .session = create.session};
	error = text_of(api, api->start(&args));
	if (error) {
		free(text_of(api, api->destroy(&args)));
		return error;
	}
	*session = create.session;
	return NULL;
}

static char *collect(const profiler_api *api, void *session, pjrt_bytes *trace) {
	// PLUGIN_Profiler_CollectData_Args. Given no buffer, the session lends its own.
	struct {
		size_t size;
		void *session;
		pjrt_bytes buffer;
	} args = {.size = sizeof args, .session = session};
	char *error = text_of(api, api->collect(&args));
	if (error) return error;

	char *copy = malloc(args.buffer.length + 1);
	if (!copy) return strdup("there is no memory for the trace");
	*trace = (pjrt_bytes){memcpy(copy, args.buffer.data, args.buffer.length), args.buffer.length};
	return NULL;
}

char *pjrt_stop_trace(const profiler_api *api, void *session, pjrt_bytes *trace) {
	session_args args = {.size = sizeof args, .session = session};
	char *error = text_of(api, api->stop(&args));
	if (!error) error = collect(api, session, trace);
	free(text_of(api, api->destroy(&args)));
	return error;
}
