package xla

// This file lets the plugins of several processes find each other, through a key-value store that the caller supplies.

/*
#include "pjrt.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/cgo"
	"time"
	"unsafe"

	"github.com/gomlx/gopjrt/pjrt"
)

// A Store is the key-value store through which the ranks' plugins find each other and exchange NCCL's ids.
// It is called from several threads at once. Keys may hold any bytes, and one store serves one launch of the ranks.
type Store interface {
	Put(key string, value []byte) error
	TryGet(key string) (value []byte, found bool, err error)
}

// A Rank is a process's place among Count processes that run programs together.
type Rank struct {
	Index, Count int
	Store        Store
}

func (r Rank) check() error {
	switch {
	case r.Index < 0 || r.Index >= r.Count:
		return fmt.Errorf("there is no rank %d among %d", r.Index, r.Count)
	case r.Count > 1 && r.Store == nil:
		return errors.New("several ranks need a store")
	}
	return nil
}

// newClientWithStore creates a client that can reach store.
// gopjrt takes a plugin as a table of functions, so it is given a table whose constructor adds the callbacks.
func newClientWithStore(api *C.pjrt_api, options pjrt.NamedValuesMap, store Store) (*pjrt.Client, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	table := C.pjrt_api_with_store(api, C.uintptr_t(cgo.NewHandle(store))) // the client keeps the handle for good
	if table == nil {
		return nil, errors.New("the host is out of memory")
	}
	library, err := registerPlugin(uintptr(unsafe.Pointer(table)))
	if err != nil {
		return nil, err
	}
	return library.NewClient(options)
}

// These are the values of PJRT_Error_Code that the callbacks return.
const (
	codeOK               = 0
	codeDeadlineExceeded = 4
	codeNotFound         = 5
	codeUnavailable      = 14
)

// Each of the three callbacks sets *answer to the value, or to the error's text, in memory that the caller frees.

//export storePut
func storePut(store C.uintptr_t, key, value C.pjrt_bytes, answer *C.pjrt_bytes) C.int {
	if err := storeOf(store).Put(string(goBytes(key)), goBytes(value)); err != nil {
		return reply(answer, codeUnavailable, []byte(err.Error()))
	}
	return codeOK
}

//export storeTryGet
func storeTryGet(store C.uintptr_t, key C.pjrt_bytes, answer *C.pjrt_bytes) C.int {
	code, value := tryGet(storeOf(store), string(goBytes(key)))
	return reply(answer, code, value)
}

//export storeGet
func storeGet(store C.uintptr_t, key C.pjrt_bytes, timeoutMilliseconds C.int, answer *C.pjrt_bytes) C.int {
	code, value := get(storeOf(store), string(goBytes(key)), time.Duration(timeoutMilliseconds)*time.Millisecond)
	return reply(answer, code, value)
}

func storeOf(handle C.uintptr_t) Store {
	store, _ := cgo.Handle(handle).Value().(Store)
	return store
}

func reply(answer *C.pjrt_bytes, code int, value []byte) C.int {
	*answer = C.pjrt_bytes{data: (*C.char)(C.CBytes(value)), length: C.size_t(len(value))}
	return C.int(code)
}

func tryGet(store Store, key string) (code int, valueOrError []byte) {
	value, found, err := store.TryGet(key)
	switch {
	case err != nil:
		return codeUnavailable, []byte(err.Error())
	case !found:
		return codeNotFound, fmt.Appendf(nil, "no rank has set %q", key)
	}
	return codeOK, value
}

// get waits until another rank has set key. A negative timeout is what is left of XLA's infinity in a C int.
func get(store Store, key string, timeout time.Duration) (code int, valueOrError []byte) {
	const longestPause = 100 * time.Millisecond
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		code, valueOrError = tryGet(store, key)
		if code != codeNotFound {
			return code, valueOrError
		}
		if timeout >= 0 && time.Since(start) >= timeout {
			return codeDeadlineExceeded, fmt.Appendf(nil, "no rank has set %q within %s", key, timeout)
		}
		time.Sleep(pause)
	}
}
