// This file compiles executables, and turns them into bytes and back.
#include <stdlib.h>
#include <string.h>

#include "api.h"

char *pjrt_compile(const pjrt_api *api, void *client, pjrt_bytes stablehlo, pjrt_bytes options, void **executable) {
	pjrt_program program = stablehlo_program(stablehlo);

	// PJRT_Client_Compile_Args
	struct {
		HEADER;
		void *client;
		pjrt_program *program;
		pjrt_bytes options;
		void *executable;
		LATER_FIELDS;
	} args = {.size = sizeof args, .client = client, .program = &program, .options = options};
	char *error = pjrt_call(api, CLIENT_COMPILE, &args);
	*executable = args.executable;
	return error;
}

char *pjrt_serialize(const pjrt_api *api, void *executable, pjrt_bytes *serialized) {
	// PJRT_LoadedExecutable_GetExecutable_Args
	struct {
		HEADER;
		void *loaded;
		void *executable;
	} get = {.size = sizeof get, .loaded = executable};
	char *error = pjrt_call(api, LOADED_GET_EXECUTABLE, &get);
	if (error) return error;

	// PJRT_Executable_Serialize_Args
	struct {
		HEADER;
		void *executable;
		pjrt_bytes bytes;
		void *owner;
		void (*delete_owner)(void *owner);
		LATER_FIELDS;
	} args = {.size = sizeof args, .executable = get.executable};
	error = pjrt_call(api, EXECUTABLE_SERIALIZE, &args);
	pjrt_destroy(api, EXECUTABLE_DESTROY, get.executable);
	if (error) return error;

	char *copy = malloc(args.bytes.length);
	if (copy) memcpy(copy, args.bytes.data, args.bytes.length);
	*serialized = (pjrt_bytes){copy, args.bytes.length};
	args.delete_owner(args.owner);
	return copy ? NULL : strdup("the host is out of memory");
}

char *pjrt_deserialize(const pjrt_api *api, void *client, pjrt_bytes serialized, pjrt_bytes options, void **executable) {
	// PJRT_Executable_DeserializeAndLoad_Args
	struct {
		HEADER;
		void *client;
		pjrt_bytes serialized;
		void *executable;
		pjrt_bytes options;
		LATER_FIELDS;
	} args = {.size = sizeof args, .client = client, .serialized = serialized, .options = options};
	char *error = pjrt_call(api, DESERIALIZE_AND_LOAD, &args);
	*executable = args.executable;
	return error;
}

void pjrt_destroy_executable(const pjrt_api *api, void *executable) { pjrt_destroy(api, LOADED_DESTROY, executable); }
