// This file gives a client the callbacks of a key-value store, which gopjrt leaves empty. They call into store.go.
#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"
#include "api.h"

// PJRT_CallbackError, which makes an error that the plugin understands.
typedef void *(*error_maker)(int code, const char *text, size_t length);

// The last fields of the arguments of both kinds of get.
typedef struct {
	error_maker *make_error;
	uintptr_t store;
	pjrt_bytes value;
	void (*delete_value)(void *value);
} lookup;

// PJRT_KeyValueGetCallback_Args
typedef struct {
	HEADER;
	pjrt_bytes key;
	int timeout_ms;
	lookup lookup;
} get_args;

// PJRT_KeyValueTryGetCallback_Args
typedef struct {
	HEADER;
	pjrt_bytes key;
	lookup lookup;
} try_get_args;

// PJRT_KeyValuePutCallback_Args
typedef struct {
	HEADER;
	pjrt_bytes key;
	pjrt_bytes value;
	error_maker *make_error;
	uintptr_t store;
} put_args;

// to_error returns NULL for the code 0. For any other code, answer is the error's text, which it frees.
static void *to_error(error_maker *make_error, int code, pjrt_bytes answer) {
	if (code == 0) return NULL;
	void *error = (*make_error)(code, answer.data, answer.length);
	free((void *)answer.data);
	return error;
}

static void *finish_lookup(lookup *l, int code, pjrt_bytes answer) {
	if (code == 0) {
		l->value = answer;
		l->delete_value = free;
	}
	return to_error(l->make_error, code, answer);
}

static void *get(get_args *args) {
	pjrt_bytes answer = {0};
	int code = storeGet(args->lookup.store, args->key, args->timeout_ms, &answer);
	return finish_lookup(&args->lookup, code, answer);
}

static void *try_get(try_get_args *args) {
	pjrt_bytes answer = {0};
	int code = storeTryGet(args->lookup.store, args->key, &answer);
	return finish_lookup(&args->lookup, code, answer);
}

static void *put(put_args *args) {
	pjrt_bytes answer = {0};
	int code = storePut(args->store, args->key, args->value, &answer);
	return to_error(args->make_error, code, answer);
}

// PJRT_Client_Create_Args
typedef struct {
	HEADER;
	void *options;
	size_t option_count;
	void *(*get)(get_args *);
	uintptr_t get_store;
	void *(*put)(put_args *);
	uintptr_t put_store;
	void *client;
	void *(*try_get)(try_get_args *);
	uintptr_t try_get_store;
} create_args;

// These reach create_client from pjrt_api_with_store, since gopjrt, which is between the two, passes nothing on.
static _Thread_local const pjrt_api *original_api;
static _Thread_local uintptr_t next_store;

static void *create_client(void *untyped) {
	create_args *args = untyped;
	args->get = get;
	args->try_get = try_get;
	args->put = put;
	args->get_store = args->try_get_store = args->put_store = next_store;
	return original_api->functions[CLIENT_CREATE](args);
}

const pjrt_api *pjrt_api_with_store(const pjrt_api *api, uintptr_t store) {
	original_api = api;
	next_store = store;
	pjrt_api *copy = malloc(api->size); // like the plugin, it lasts as long as the process
	if (!copy) return NULL;
	memcpy(copy, api, api->size);
	copy->functions[CLIENT_CREATE] = create_client;
	return copy;
}
