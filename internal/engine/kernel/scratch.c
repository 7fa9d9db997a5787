// Runs one kernel at a time, with scratch memory that is kept from call to call.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#include "kernel.h"

enum { LINE = 64 };

// A block's memory follows its first cache line.
typedef struct block {
	struct block *older;
	size_t size, used, before; // before is what the older blocks had given when this one began
} block;

static block *newest;
static jmp_buf out_of_memory;

size_t scratch_mark(void) { return newest ? newest->before + newest->used : 0; }

void scratch_release(size_t mark) {
	if (newest) newest->used = mark > newest->before ? mark - newest->before : 0;
}

void *scratch(size_t bytes) {
	bytes = (bytes + LINE - 1) / LINE * LINE;
	if (!newest || newest->used + bytes > newest->size) {
		size_t size = 2 * (bytes + (newest ? newest->size : 1 << 20));
		block *larger = aligned_alloc(LINE, LINE + size);
		if (!larger) longjmp(out_of_memory, 1);
		*larger = (block){newest, size, 0, scratch_mark()};
		newest = larger;
	}
	newest->used += bytes;
	return (char *)newest + LINE + newest->used - bytes;
}

// The newest block is larger than all the others together, so it alone is kept.
static void release(void) {
	if (!newest) return;
	for (block *older; (older = newest->older); free(older)) newest->older = older->older;
	newest->used = newest->before = 0;
}

bool run_kernel(const kernel *k, const call *c) {
	static pthread_mutex_t running = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&running);
	bool finished = false;
	if (!setjmp(out_of_memory)) {
		k->run(c);
		finished = true;
	}
	release();
	pthread_mutex_unlock(&running);
	return finished;
}
