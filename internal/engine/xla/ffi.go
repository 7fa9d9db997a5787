package xla

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "pjrt.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

// checkLibrary returns an error of one line if path is not a PJRT plugin. gopjrt would log several lines.
func checkLibrary(path string) error {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))

	// dlerror's message is thread-local, so stay on this thread until it is copied.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	reason := C.pjrt_library_error(cPath)
	if reason != nil {
		return errors.New(strings.TrimPrefix(C.GoString(reason), path+": "))
	}
	return nil
}

// Register makes a C function handle the CPU's custom calls to name, through XLA's foreign function interface.
// Registering the same function again changes nothing.
func (d *Device) Register(name string, handler unsafe.Pointer) error {
	cPlugin := C.CString(d.plugin.Path)
	defer C.free(unsafe.Pointer(cPlugin))
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))

	if !C.pjrt_register_handler(cPlugin, cName, handler) {
		return fmt.Errorf("the plugin %s does not take custom calls of XLA's FFI 0.1", d.plugin.Path)
	}
	return nil
}
