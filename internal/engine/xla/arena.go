package xla

import (
	"reflect"
	"runtime"
	"sync"
	"unsafe"

	"github.com/gomlx/gopjrt/pjrt"
)

// freeDroppedArenas closes a leak in gopjrt v0.10.0. It keeps C memory in sync.Pools, and frees none
// of what the garbage collector drops from them. So each arena gets a finalizer as it is made.
func freeDroppedArenas(library *pjrt.Plugin) {
	field := reflect.ValueOf(library).Elem().FieldByName("arenaPools")
	theirs, empty := reflect.NewAt(field.Type().Elem(), field.UnsafePointer()), reflect.New(field.Type().Elem())
	poolsOf := func(v reflect.Value) *[]sync.Pool {
		return (*[]sync.Pool)(unsafe.Pointer(v.Elem().FieldByName("pools").UnsafeAddr()))
	}
	pools, smallest := *poolsOf(theirs), 1<<theirs.Elem().FieldByName("minShift").Int()
	// Only gopjrt can make an arena, which it does when asked for one from pools that have none.
	empty.Elem().Set(theirs.Elem())
	*poolsOf(empty) = make([]sync.Pool, len(pools))
	for i := range pools {
		pools[i].New = func() any {
			arena := empty.MethodByName("Get").Call([]reflect.Value{reflect.ValueOf(smallest << i)})[0].Interface()
			runtime.SetFinalizer(arena, func(dropped interface{ Free() }) { dropped.Free() })
			return arena
		}
	}
}
