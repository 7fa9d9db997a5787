package xla

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// These mirror the start of PJRT's table, and its extension for XLA's FFI, which gopjrt does not wrap.
typedef struct extension {
	size_t size;
	int type;
	struct extension *next;
	void *register_type, *add_user_data;
	void *(*register_handler)(void *);
} extension;

typedef struct {
	size_t size;
	extension *extensions;
} api;

enum { FFI_EXTENSION = 5 };

static const char *why_not_a_plugin(const char *path) {
	void *library = dlopen(path, RTLD_LAZY);
	return !library ? dlerror() : !dlsym(library, "GetPjrtApi") ? "it has no GetPjrtApi" : NULL;
}

static int register_handler(const char *plugin, const char *name, void *handler) {
	void *library = dlopen(plugin, RTLD_LAZY | RTLD_NOLOAD);
	api *(*get_api)(void) = library ? dlsym(library, "GetPjrtApi") : NULL;
	for (extension *e = get_api ? get_api()->extensions : NULL; e; e = e->next) {
		if (e->type != FFI_EXTENSION || e->size < sizeof(extension)) continue;
		struct {
			size_t size;
			const char *name;
			size_t name_size;
			void *handler;
			const char *platform;
			size_t platform_size;
			unsigned traits;
		} request = {sizeof request, name, strlen(name), handler, "Host", 4, 0};
		return !e->register_handler(&request);
	}
	return 0;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

// checkLibrary fails in one line where gopjrt would log several.
func checkLibrary(path string) error {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	if why := C.why_not_a_plugin(name); why != nil {
		return errors.New(strings.TrimPrefix(C.GoString(why), path+": "))
	}
	return nil
}

// Register makes a C function the FFI handler of custom calls to name, on the CPU.
// Doing so again with the same function changes nothing.
func (d *Device) Register(name string, handler unsafe.Pointer) error {
	path, target := C.CString(d.plugin.Path), C.CString(name)
	defer C.free(unsafe.Pointer(path))
	defer C.free(unsafe.Pointer(target))
	if C.register_handler(path, target, handler) == 0 {
		return fmt.Errorf("the plugin %s does not take custom calls of XLA's FFI 0.1", d.plugin.Path)
	}
	return nil
}
