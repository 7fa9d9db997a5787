// The handler through which XLA's CPU plugin calls the interpreter.
#include "../../kernel/ffi.h"
#include "_cgo_export.h"

// handle_launch returns NULL, or an error for XLA.
void *handle_launch(void *call_frame) {
	const frame *f = call_frame;
	if (answered_query(f)) return NULL;

	void *buffers[f->arguments.count + f->results.count];
	int count = 0;
	for (int i = 0; i < f->arguments.count; i++) buffers[count++] = f->arguments.items[i]->data;
	for (int i = 0; i < f->results.count; i++) buffers[count++] = f->results.items[i]->data;

	char *message = interpret((int)f->attributes.items[0]->values[0], buffers, count);
	if (!message) return NULL;
	error_args error = {.size = sizeof error, .message = message, .code = INTERNAL};
	void *result = f->api->create_error(&error);
	free(message);
	return result;
}
