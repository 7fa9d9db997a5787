// This file compiles for a GPU that need not be present.
#include <string.h>

#include "api.h"

// PJRT_NamedValue. A type of 0 means a string.
typedef struct {
	HEADER;
	pjrt_bytes name;
	int type;
	pjrt_bytes text;
} named_value;

static named_value string_option(const char *name, const char *text) {
	return (named_value){.size = sizeof(named_value), .name = {name, strlen(name)}, .text = {text, strlen(text)}};
}

char *pjrt_open_topology(const pjrt_api *api, const char *target_config, const char *layout, void **topology) {
	// PJRT_Plugin_Initialize_Args
	struct {
		HEADER;
	} initialize = {.size = sizeof initialize};
	char *error = pjrt_call(api, PLUGIN_INITIALIZE, &initialize);
	if (error) return error;

	// PJRT_TopologyDescription_Create_Args
	named_value options[] = {string_option("target_config", target_config), string_option("topology", layout)};
	struct {
		HEADER;
		pjrt_bytes name;
		named_value *options;
		size_t option_count;
		void *topology;
	} create = {
		.size = sizeof create,
		.name = {"", 0},
		.options = options,
		.option_count = sizeof options / sizeof *options,
	};
	error = pjrt_call(api, TOPOLOGY_CREATE, &create);
	*topology = create.topology;
	return error;
}

char *pjrt_compile_offline(const pjrt_api *api, void *topology, pjrt_bytes stablehlo, pjrt_bytes options,
                           int64_t *temporary_bytes) {
	pjrt_program program = stablehlo_program(stablehlo);

	// PJRT_Compile_Args
	struct {
		HEADER;
		void *topology;
		pjrt_program *program;
		pjrt_bytes options;
		void *client;
		void *executable;
	} compile = {.size = sizeof compile, .topology = topology, .program = &program, .options = options};
	char *error = pjrt_call(api, COMPILE, &compile);
	if (error) return error;

	// PJRT_Executable_GetCompiledMemoryStats_Args
	struct {
		HEADER;
		void *executable;
		int64_t code, arguments, results, aliased, temporary;
		LATER_FIELDS;
	} stats = {.size = sizeof stats, .executable = compile.executable};
	error = pjrt_call(api, COMPILED_MEMORY_STATS, &stats);
	*temporary_bytes = stats.temporary;
	pjrt_destroy(api, EXECUTABLE_DESTROY, compile.executable);
	return error;
}
