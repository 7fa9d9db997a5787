// This file loads a plugin and calls its functions.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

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

char *pjrt_load(const char *path, const pjrt_api **api) {
	void *library = dlopen(path, RTLD_LAZY);
	if (!library) return strdup(dlerror());
	const pjrt_api *(*get_api)(void) = dlsym(library, "GetPjrtApi");
	if (!get_api) return strdup("it has no GetPjrtApi");
	*api = get_api();
	return *api ? NULL : strdup("its GetPjrtApi returns nothing");
}

char *pjrt_call(const pjrt_api *api, int function, void *args) {
	void *error = api->functions[function](args);
	if (!error) return NULL;

	// PJRT_Error_Message_Args, whose start is also a PJRT_Error_Destroy_Args
	struct {
		HEADER;
		void *error;
		pjrt_bytes text;
	} message = {.size = sizeof message, .error = error};
	api->functions[ERROR_MESSAGE](&message);
	char *text = strndup(message.text.data, message.text.length);
	api->functions[ERROR_DESTROY](&message);
	return text;
}

char *pjrt_call_on(const pjrt_api *api, int function, void *object) {
	struct {
		HEADER;
		void *object;
	} args = {.size = sizeof args, .object = object};
	return pjrt_call(api, function, &args);
}

void pjrt_destroy(const pjrt_api *api, int function, void *object) { free(pjrt_call_on(api, function, object)); }

bool pjrt_register_handler(const pjrt_api *api, const char *name, void *handler) {
	// PJRT_FFI_Register_Handler_Args
	struct {
		size_t size;
		pjrt_bytes name;
		void *handler;
		pjrt_bytes platform;
		unsigned traits;
	} args = {
		.size = sizeof args,
		.name = {name, strlen(name)},
		.handler = handler,
		.platform = {"Host", strlen("Host")},
	};
	for (const extension *e = api->extensions; e; e = e->next) {
		if (e->type == FFI_EXTENSION && e->size >= sizeof(extension)) return e->register_handler(&args) == NULL;
	}
	return false;
}

char *pjrt_describe(const pjrt_api *api, void *device, int *id, pjrt_bytes *model) {
	// PJRT_Device_GetDescription_Args
	struct {
		HEADER;
		void *device;
		void *description;
	} get = {.size = sizeof get, .device = device};
	char *error = pjrt_call(api, DEVICE_DESCRIPTION, &get);
	if (error) return error;

	// PJRT_DeviceDescription_Id_Args
	struct {
		HEADER;
		void *description;
		int id;
	} number = {.size = sizeof number, .description = get.description};
	error = pjrt_call(api, DESCRIPTION_ID, &number);
	if (error) return error;
	*id = number.id;

	// PJRT_DeviceDescription_Kind_Args
	struct {
		HEADER;
		void *description;
		pjrt_bytes kind;
	} kind = {.size = sizeof kind, .description = get.description};
	error = pjrt_call(api, DESCRIPTION_KIND, &kind);
	*model = kind.kind;
	return error;
}
