// Each structure here mirrors the start of the one in PJRT's pjrt_c_api.h that its comment names.
#include "pjrt.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// Every structure starts with its own size, by which the plugin knows which version of it the caller has.
#define HEADER \
	size_t size; \
	struct extension *extensions

// PJRT_Api. Every function takes a pointer to its arguments, and returns an error or NULL.
typedef struct pjrt_api {
	HEADER;
	struct {
		HEADER;
		int major, minor;
	} version;
	void *(*functions[])(void *args);
} pjrt_api;

// These are indices in pjrt_api.functions.
enum {
	ERROR_MESSAGE = 1,
	PLUGIN_INITIALIZE = 3,
	EXECUTABLE_DESTROY = 40,
	TOPOLOGY_CREATE = 82,
	COMPILE = 89,
	COMPILED_MEMORY_STATS = 96,
};

// PJRT_Extension_Base, and then the fields that only PJRT_FFI_Extension has.
typedef struct extension {
	size_t size;
	int type;
	struct extension *next;
	void *register_type;
	void *add_user_data;
	void *(*register_handler)(void *args);
} extension;

enum { FFI_EXTENSION = 5 };

// api_of returns NULL if the library did not load, or is not a plugin.
static const pjrt_api *api_of(void *library) {
	if (!library) return NULL;
	const pjrt_api *(*get_api)(void) = dlsym(library, "GetPjrtApi");
	return get_api ? get_api() : NULL;
}

const char *pjrt_library_error(const char *path) {
	void *library = dlopen(path, RTLD_LAZY);
	if (!library) return dlerror();
	if (!dlsym(library, "GetPjrtApi")) return "it has no GetPjrtApi";
	return NULL;
}

bool pjrt_register_handler(const char *plugin, const char *name, void *handler) {
	const pjrt_api *api = api_of(dlopen(plugin, RTLD_LAZY | RTLD_NOLOAD));
	if (!api) return false;

	// PJRT_FFI_Register_Handler_Args
	struct {
		size_t size;
		const char *name;
		size_t name_length;
		void *handler;
		const char *platform;
		size_t platform_length;
		unsigned traits;
	} args = {
		.size = sizeof args,
		.name = name,
		.name_length = strlen(name),
		.handler = handler,
		.platform = "Host",
		.platform_length = strlen("Host"),
	};
	for (const extension *e = api->extensions; e; e = e->next) {
		if (e->type == FFI_EXTENSION && e->size >= sizeof(extension)) return e->register_handler(&args) == NULL;
	}
	return false;
}

// call calls one of the plugin's functions. It returns NULL, or a copy of the error's text.
static char *call(const pjrt_api *api, int function, void *args) {
	void *error = api->functions[function](args);
	if (!error) return NULL;

	// PJRT_Error_Message_Args. The error itself is never freed, as the program is about to end.
	struct {
		HEADER;
		void *error;
		const char *text;
		size_t length;
	} message = {.size = sizeof message, .error = error};
	api->functions[ERROR_MESSAGE](&message);
	return strndup(message.text, message.length);
}

// PJRT_NamedValue. A type of 0 means a string.
typedef struct {
	HEADER;
	const char *name;
	size_t name_length;
	int type;
	const char *text;
	size_t text_length;
} named_value;

static named_value string_option(const char *name, const char *text) {
	return (named_value){
		.size = sizeof(named_value),
		.name = name,
		.name_length = strlen(name),
		.text = text,
		.text_length = strlen(text),
	};
}

char *pjrt_open_compiler(const char *plugin, const char *target_config, const char *topology, pjrt_compiler *compiler) {
	const pjrt_api *api = api_of(dlopen(plugin, RTLD_LAZY));
	if (!api) return strdup(dlerror());

	// PJRT_Plugin_Initialize_Args
	struct {
		HEADER;
	} initialize = {.size = sizeof initialize};
	char *error = call(api, PLUGIN_INITIALIZE, &initialize);
	if (error) return error;

	// PJRT_TopologyDescription_Create_Args
	named_value options[] = {string_option("target_config", target_config), string_option("topology", topology)};
	struct {
		HEADER;
		const char *name;
		size_t name_length;
		named_value *options;
		size_t option_count;
		void *topology;
	} create = {
		.size = sizeof create,
		.name = "",
		.options = options,
		.option_count = sizeof options / sizeof *options,
	};
	error = call(api, TOPOLOGY_CREATE, &create);
	*compiler = (pjrt_compiler){.api = api, .topology = create.topology};
	return error;
}

static char *measure_temporary_bytes(const pjrt_api *api, void *executable, int64_t *temporary_bytes) {
	// PJRT_Executable_GetCompiledMemoryStats_Args
	struct {
		HEADER;
		void *executable;
		int64_t code, arguments, results, aliased, temporary, others[16];
	} stats = {.size = sizeof stats, .executable = executable};
	char *error = call(api, COMPILED_MEMORY_STATS, &stats);
	*temporary_bytes = stats.temporary;
	return error;
}

static void destroy_executable(const pjrt_api *api, void *executable) {
	// PJRT_Executable_Destroy_Args
	struct {
		HEADER;
		void *executable;
	} destroy = {.size = sizeof destroy, .executable = executable};
	free(call(api, EXECUTABLE_DESTROY, &destroy));
}

char *pjrt_compile(pjrt_compiler compiler, const char *stablehlo, char replicas, int64_t *temporary_bytes) {
	// This is the encoded CompileOptionsProto {executable_build_options {num_replicas: replicas, num_partitions: 1}}.
	const char options[] = {0x1A, 4, 0x20, replicas, 0x28, 1};

	// PJRT_Program
	struct {
		HEADER;
		const char *text;
		size_t length;
		const char *format;
		size_t format_length;
	} program = {
		.size = sizeof program,
		.text = stablehlo,
		.length = strlen(stablehlo),
		.format = "mlir",
		.format_length = strlen("mlir"),
	};

	// PJRT_Compile_Args
	struct {
		HEADER;
		void *topology;
		void *program;
		const char *options;
		size_t options_length;
		void *client;
		void *executable;
	} compile = {
		.size = sizeof compile,
		.topology = compiler.topology,
		.program = &program,
		.options = options,
		.options_length = sizeof options,
	};
	char *error = call(compiler.api, COMPILE, &compile);
	if (error) return error;

	error = measure_temporary_bytes(compiler.api, compile.executable, temporary_bytes);
	destroy_executable(compiler.api, compile.executable);
	return error;
}
