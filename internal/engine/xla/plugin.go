package xla

// This file loads a plugin, and joins gopjrt to the C code here.
//
// gopjrt holds the plugin, the client and the buffers. It cannot save an executable, pass it options or start it
// without waiting, so executables are handled in C. That code needs the C pointers inside gopjrt's objects.

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "pjrt.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unsafe"

	"github.com/gomlx/gopjrt/pjrt"
)

// pluginAPI is a plugin's table of functions.
type pluginAPI = *C.pjrt_api

// loadAPI returns an error of one line if path is not a PJRT plugin. gopjrt would log several lines.
func loadAPI(path string) (pluginAPI, error) {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	var api pluginAPI
	if err := takeError(C.pjrt_load(cPath, &api)); err != nil { //nolint:gocritic // it reads cgo's pointer check
		reason := strings.TrimPrefix(err.Error(), path+": ")
		return nil, fmt.Errorf("%s does not load as a PJRT plugin (%s); run `rlpipe doctor`", path, reason)
	}
	return api, nil
}

// registryMu guards gopjrt's list of plugins.
var registryMu sync.Mutex

// registerPlugin hands a table of functions to gopjrt, which initialises the plugin.
func registerPlugin(table uintptr) (*pjrt.Plugin, error) {
	registryMu.Lock()
	defer registryMu.Unlock()
	name := fmt.Sprintf("table-%x", table)
	if err := pjrt.RegisterPreloadedPlugin(name, table); err != nil {
		return nil, err
	}
	library, err := pjrt.GetPlugin(name)
	if err != nil {
		return nil, err
	}
	fixArenaLeak(library)
	return library, nil
}

// newClient starts the plugin's devices. Store may be nil.
func newClient(api pluginAPI, options pjrt.NamedValuesMap, store Store) (*pjrt.Client, error) {
	if store != nil {
		return newClientWithStore(api, options, store)
	}
	library, err := registerPlugin(uintptr(unsafe.Pointer(api)))
	if err != nil {
		return nil, err
	}
	return library.NewClient(options)
}

// describe returns a device's number among the devices of all ranks, and the name of its model.
func describe(api pluginAPI, device *pjrt.Device) (id int, model string, err error) {
	var cID C.int
	var cModel C.pjrt_bytes
	err = takeError(C.pjrt_describe(api, cPointer(device, "cDevice"), &cID, &cModel)) //nolint:gocritic // as above
	return int(cID), string(goBytes(cModel)), err
}

// Register makes a C function handle the CPU's custom calls to name, through XLA's foreign function interface.
// Registering the same function again changes nothing.
func (d *Device) Register(name string, handler unsafe.Pointer) error {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	if !C.pjrt_register_handler(d.api, cName, handler) {
		return fmt.Errorf("the plugin %s does not take custom calls of XLA's FFI 0.1", d.plugin.Path)
	}
	return nil
}

// cPointer returns the C pointer inside one of gopjrt's objects. Fields is the path to it.
func cPointer(object any, fields ...string) unsafe.Pointer {
	value := reflect.ValueOf(object)
	for _, field := range fields {
		value = value.Elem().FieldByName(field)
	}
	return value.UnsafePointer()
}

// adoptBuffer makes gopjrt the owner of a PJRT_Buffer that the C code here created.
//
//go:linkname adoptBuffer github.com/gomlx/gopjrt/pjrt.newBuffer
func adoptBuffer(client *pjrt.Client, buffer unsafe.Pointer) *pjrt.Buffer

// takeError turns a message from C into an error, and frees it. A null message is no error.
func takeError(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(message))
	return firstLine(errors.New(C.GoString(message)))
}

// cBytes lends data to C for the length of one call.
func cBytes(data []byte) C.pjrt_bytes {
	return C.pjrt_bytes{data: (*C.char)(unsafe.Pointer(unsafe.SliceData(data))), length: C.size_t(len(data))}
}

// goBytes copies data from C.
func goBytes(data C.pjrt_bytes) []byte {
	return append([]byte{}, unsafe.Slice((*byte)(unsafe.Pointer(data.data)), data.length)...)
}
