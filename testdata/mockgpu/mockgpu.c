// A PJRT plugin that says it is CUDA and computes with the CPU plugin, whose path is the macro CPU_PLUGIN.
// Tests use it to take the paths of a GPU without one. It is built against PJRT's own header.
//
// It appends what its client is given, and each compilation, to the file that MOCK_GPU_LOG names. As one of several
// ranks it finds the others through the key-value store, as the real plugin does, but its collectives do not reach them.
// It cannot compile a Triton kernel. After the kernel that MOCK_GPU_CRASH names, it runs no program at all.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pjrt_c_api.h"

static const PJRT_Api *cpu;
static PJRT_Api mock;

// The latest clients, each with the part of its devices that belongs to its rank.
enum { MAX_CLIENTS = 64 };
static struct {
	PJRT_Client *client;
	size_t first, count;
} clients[MAX_CLIENTS];
static _Atomic int client_count;

static _Thread_local FILE *log_file;

static FILE *open_log(void) {
	const char *path = getenv("MOCK_GPU_LOG");
	return fopen(path ? path : "/dev/null", "a");
}

static PJRT_Error *log_error(PJRT_Error_Code code, const char *text, size_t length) {
	fprintf(log_file, "error %d: %.*s\n", code, (int)length, text);
	return (PJRT_Error *)log_file; // anything but NULL
}

static PJRT_CallbackError make_error = log_error;

static void put(PJRT_Client_Create_Args *client, const char *key, const char *value, size_t size) {
	PJRT_KeyValuePutCallback_Args args = {
		.struct_size = sizeof args, .key = key, .key_size = strlen(key), .value = value, .value_size = size,
		.callback_error = &make_error, .user_arg = client->kv_put_user_arg,
	};
	client->kv_put_callback(&args);
}

static void log_value(const char *verb, const char *key, char *value, size_t size, void (*delete)(char *)) {
	fprintf(log_file, "%s %s:", verb, key);
	for (size_t i = 0; i < size; i++) fprintf(log_file, " %d", value[i]);
	fprintf(log_file, "\n");
	delete(value);
}

static void get(PJRT_Client_Create_Args *client, const char *key, int timeout_ms) {
	PJRT_KeyValueGetCallback_Args args = {
		.struct_size = sizeof args, .key = key, .key_size = strlen(key), .timeout_in_ms = timeout_ms,
		.callback_error = &make_error, .user_arg = client->kv_get_user_arg,
	};
	if (!client->kv_get_callback(&args)) log_value("got", key, args.value, args.value_size, args.value_deleter_callback);
}

static void try_get(PJRT_Client_Create_Args *client, const char *key) {
	PJRT_KeyValueTryGetCallback_Args args = {
		.struct_size = sizeof args, .key = key, .key_size = strlen(key),
		.callback_error = &make_error, .user_arg = client->kv_try_get_user_arg,
	};
	if (client->kv_try_get_callback(&args)) return;
	log_value("found", key, args.value, args.value_size, args.value_deleter_callback);
}

// meet_ranks sends bytes with a zero among them, as in NCCL's ids, and asks for keys that exist and that do not.
static void meet_ranks(PJRT_Client_Create_Args *client, int rank, int ranks) {
	char own_key[32], next_key[32];
	snprintf(own_key, sizeof own_key, "rank/%d", rank);
	snprintf(next_key, sizeof next_key, "rank/%d", (rank + 1) % ranks);
	put(client, own_key, (char[]){7, 0, rank}, 3);
	get(client, next_key, 60000);
	try_get(client, own_key);
	try_get(client, "missing");
	get(client, "missing", 5);
}

static bool is_named(const PJRT_NamedValue *option, const char *name) {
	return option->name_size == strlen(name) && memcmp(option->name, name, option->name_size) == 0;
}

static void log_option(const PJRT_NamedValue *option) {
	fprintf(log_file, "%.*s =", (int)option->name_size, option->name);
	if (option->type == PJRT_NamedValue_kString) fprintf(log_file, " %.*s", (int)option->value_size, option->string_value);
	if (option->type == PJRT_NamedValue_kInt64) fprintf(log_file, " %ld", (long)option->int64_value);
	if (option->type == PJRT_NamedValue_kFloat) fprintf(log_file, " %.3f", option->float_value);
	if (option->type == PJRT_NamedValue_kBool) fprintf(log_file, option->bool_value ? " true" : " false");
	fprintf(log_file, "\n");
}

static PJRT_Error *create_client(PJRT_Client_Create_Args *args) {
	log_file = open_log();
	int64_t rank = 0, ranks = 1, devices = 1;
	for (size_t i = 0; i < args->num_options; i++) {
		const PJRT_NamedValue *option = &args->create_options[i];
		log_option(option);
		if (is_named(option, "node_id")) rank = option->int64_value;
		if (is_named(option, "num_nodes")) ranks = option->int64_value;
		if (is_named(option, "visible_devices")) devices = option->value_size;
	}
	if (ranks > 1) meet_ranks(args, rank, ranks);
	fclose(log_file);

	PJRT_NamedValue count = {
		.struct_size = sizeof count, .name = "cpu_device_count", .name_size = strlen("cpu_device_count"),
		.type = PJRT_NamedValue_kInt64, .int64_value = ranks * devices, .value_size = 1,
	};
	PJRT_Client_Create_Args inner = {.struct_size = sizeof inner, .create_options = &count, .num_options = 1};
	PJRT_Error *error = cpu->PJRT_Client_Create(&inner);
	args->client = inner.client;

	int entry = client_count++ % MAX_CLIENTS;
	clients[entry].first = rank * devices;
	clients[entry].count = devices;
	clients[entry].client = inner.client;
	return error;
}

static PJRT_Error *addressable_devices(PJRT_Client_AddressableDevices_Args *args) {
	PJRT_Error *error = cpu->PJRT_Client_AddressableDevices(args);
	for (int i = client_count - 1; i >= 0 && !error; i--) {
		if (clients[i % MAX_CLIENTS].client != args->client) continue;
		args->addressable_devices += clients[i % MAX_CLIENTS].first;
		args->num_addressable_devices = clients[i % MAX_CLIENTS].count;
		break;
	}
	return error;
}

static bool crashed;

static PJRT_Error *execute(PJRT_LoadedExecutable_Execute_Args *args) {
	if (crashed) args->struct_size = 0; // which the CPU plugin refuses
	return cpu->PJRT_LoadedExecutable_Execute(args);
}

static PJRT_Error *compile(PJRT_Client_Compile_Args *args) {
	const char *sharding = "xla_gpu_shard_autotuning";
	bool sets_sharding = memmem(args->compile_options, args->compile_options_size, sharding, strlen(sharding));
	FILE *file = open_log();
	fprintf(file, "compiled%s\n", sets_sharding ? " without shared autotuning" : "");
	fclose(file);

	const char *kernel = getenv("MOCK_GPU_CRASH");
	crashed |= kernel && memmem(args->program->code, args->program->code_size, kernel, strlen(kernel));
	return cpu->PJRT_Client_Compile(args);
}

static PJRT_Error *platform_name(PJRT_Client_PlatformName_Args *args) {
	args->platform_name = "cuda";
	args->platform_name_size = strlen("cuda");
	return NULL;
}

__attribute__((constructor)) static void wrap_cpu_plugin(void) {
	const PJRT_Api *(*get_api)(void) = dlsym(dlopen(CPU_PLUGIN, RTLD_LAZY), "GetPjrtApi");
	cpu = get_api();
	mock = *cpu;
	mock.struct_size = sizeof mock;
	mock.PJRT_Client_Create = create_client;
	mock.PJRT_Client_AddressableDevices = addressable_devices;
	mock.PJRT_Client_Compile = compile;
	mock.PJRT_LoadedExecutable_Execute = execute;
	mock.PJRT_Client_PlatformName = platform_name;
}

const PJRT_Api *GetPjrtApi(void) { return &mock; }
