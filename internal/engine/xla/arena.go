package xla

import (
	"reflect"
	"runtime"
	"sync"
	"unsafe"

	"github.com/gomlx/gopjrt/pjrt"
)

// fixArenaLeak works around a memory leak in gopjrt v0.10.0.
//
// That library keeps arenas of C memory in sync.Pools, one for each power of two. It never frees an arena that
// the garbage collector drops from a pool. This function gives each pool a New that adds a finalizer to its arenas.
// The pools are not exported, so it reaches them by reflection.
func fixArenaLeak(library *pjrt.Plugin) {
	field := reflect.ValueOf(library).Elem().FieldByName("arenaPools")
	allocatorType := field.Type().Elem()
	allocator := reflect.NewAt(allocatorType, field.UnsafePointer())
	pools := *poolsOf(allocator)
	smallestSize := 1 << allocator.Elem().FieldByName("minShift").Int()

	// Only gopjrt can make an arena, which it does when its pool is empty. So New asks a copy with empty pools.
	factory := reflect.New(allocatorType)
	factory.Elem().Set(allocator.Elem())
	*poolsOf(factory) = make([]sync.Pool, len(pools))

	for i := range pools {
		size := reflect.ValueOf(smallestSize << i)
		pools[i].New = func() any {
			arena := factory.MethodByName("Get").Call([]reflect.Value{size})[0].Interface()
			runtime.SetFinalizer(arena, func(dropped interface{ Free() }) { dropped.Free() })
			return arena
		}
	}
}

func poolsOf(allocator reflect.Value) *[]sync.Pool {
	return (*[]sync.Pool)(unsafe.Pointer(allocator.Elem().FieldByName("pools").UnsafeAddr()))
}
