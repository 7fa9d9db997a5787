// Runs one kernel at a time, and gives it scratch memory from an arena that is kept from call to call.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#include "kernel.h"

enum { INITIAL_SIZE = 1 << 20 };

// The arena is a list of blocks. A block's header takes one cache line, and its memory follows.
typedef struct block {
	struct block *older;
	size_t size;
	size_t used;
	size_t used_before; // what the older blocks had given out when this one was made
} block;

static block *newest;

// scratch jumps here if it fails, so that no kernel has to check its result.
static jmp_buf out_of_memory;

size_t scratch_mark(void) { return newest ? newest->used_before + newest->used : 0; }

void scratch_release(size_t mark) {
	if (!newest) return;
	newest->used = mark > newest->used_before ? mark - newest->used_before : 0;
}

void *scratch(size_t bytes) {
	bytes = (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
	if (!newest || newest->used + bytes > newest->size) {
		size_t size = 2 * (bytes + (newest ? newest->size : INITIAL_SIZE));
		block *larger = aligned_alloc(CACHE_LINE, CACHE_LINE + size);
		if (!larger) longjmp(out_of_memory, 1);
		*larger = (block){.older = newest, .size = size, .used_before = scratch_mark()};
		newest = larger;
	}
	newest->used += bytes;
	return (char *)newest + CACHE_LINE + newest->used - bytes;
}

// reset_arena keeps only the newest block, which is larger than all the others together.
static void reset_arena(void) {
	if (!newest) return;
	while (newest->older) {
		block *older = newest->older;
		newest->older = older->older;
		free(older);
	}
	newest->used_before = 0;
	newest->used = 0;
}

bool run_kernel(const kernel *k, const call *c) {
	static pthread_mutex_t running = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&running);
	bool finished = false;
	if (!setjmp(out_of_memory)) {
		k->run(c);
		finished = true;
	}
	reset_arena();
	pthread_mutex_unlock(&running);
	return finished;
}
