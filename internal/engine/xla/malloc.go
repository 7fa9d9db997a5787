package xla

// This file tunes glibc's allocator, from which XLA's CPU plugin takes all its buffers.

/*
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

// A goroutine moves between threads, and each thread would otherwise keep a heap of its own.
// This is a constructor because it must run before Go starts any thread.
__attribute__((constructor)) static void use_one_heap(void) { mallopt(M_ARENA_MAX, 1); }

// XLA allocates and frees its buffers on every call. By default glibc hands large ones back to the kernel,
// and faulting them in again can cost as much as the arithmetic.
static void keep_freed_memory(size_t expected_bytes) {
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, -1);

	// The heap is grown once, in order to ask for huge pages. What is never touched takes no memory.
	const uintptr_t largest_page = 0x10000; // madvise needs an address at the start of a page
	void *volatile heap = malloc(expected_bytes);
	if (heap) {
		uintptr_t start = ((uintptr_t)heap & ~(largest_page - 1)) + largest_page;
		madvise((void *)start, expected_bytes - largest_page, MADV_HUGEPAGE);
	}
	free(heap);
}
*/
import "C"

import "sync"

var tuneMalloc = sync.OnceFunc(func() {
	expectedBytes := hostMemory() / 2
	C.keep_freed_memory(C.size_t(expectedBytes))
})
