// A thread pool for jobs that last microseconds. XLA's own pool takes longer than that to wake up.
#define _GNU_SOURCE
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "kernel.h"

#ifdef __x86_64__
#include <xmmintrin.h>

// flush_denormals makes this thread treat denormal numbers as zero, and returns its previous mode.
// They are slow, and every thread must treat them alike, or a result would depend on which thread computed it.
static unsigned flush_denormals(void) {
	enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
	unsigned previous = _mm_getcsr();
	_mm_setcsr(previous | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
	return previous;
}
#define restore_denormals _mm_setcsr
#define spin_pause _mm_pause
#else
#define flush_denormals() 0
#define restore_denormals (void)
#define spin_pause()
#endif

enum {
	MAX_THREADS = 256,
	// A thread that finds no work for this long goes to sleep. It is enough to span the gap between two tokens.
	SPIN_NANOSECONDS = 1000000,
	SPINS_PER_YIELD = 256,
	// Values that different threads write are kept this far apart, since processors fetch cache lines in pairs.
	NO_FALSE_SHARING = 2 * CACHE_LINE,
};

// Each thread has a queue of consecutive tasks. It empties its own, and then steals from the others.
// Nobody waits for a thread that has taken no task, so a busy machine slows a job down but does not stall it.
static struct {
	// The low 32 bits are the next task, and the high 32 bits are the end. One atomic operation thus sees both.
	_Alignas(NO_FALSE_SHARING) _Atomic uint64_t range;
} queues[MAX_THREADS];

static struct {
	_Alignas(NO_FALSE_SHARING) task *run;
	const void *job;
	_Atomic uint32_t generation; // counts the jobs, and is the futex on which threads sleep
	_Alignas(NO_FALSE_SHARING) atomic_int unfinished_tasks;
	_Alignas(NO_FALSE_SHARING) atomic_int sleeping_threads;
} pool;

int thread_count = 1;

static void run_tasks(int thread) {
	int finished = 0;
	for (int i = 0; i < thread_count; i++) {
		_Atomic uint64_t *queue = &queues[(thread + i) % thread_count].range;
		uint64_t range = *queue;
		while ((uint32_t)range < range >> 32) {
			// If another thread was quicker, this fails and reloads range.
			if (!atomic_compare_exchange_weak(queue, &range, range + 1)) continue;
			// The job cannot change while one of its tasks is unfinished.
			pool.run(pool.job, (uint32_t)range, thread);
			finished++;
			range = *queue;
		}
	}
	if (finished) pool.unfinished_tasks -= finished;
}

static int64_t nanoseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

// wait_for_job returns when there is a job after last_generation. It spins at first, and then sleeps.
static void wait_for_job(uint32_t last_generation) {
	int64_t idle_since = 0;
	for (unsigned spins = 1; pool.generation == last_generation; spins++) {
		spin_pause();
		if (spins % SPINS_PER_YIELD) continue;
		if (!idle_since) idle_since = nanoseconds();
		if (nanoseconds() - idle_since < SPIN_NANOSECONDS) {
			sched_yield();
			continue;
		}
		pool.sleeping_threads++;
		syscall(SYS_futex, &pool.generation, FUTEX_WAIT_PRIVATE, last_generation, NULL, NULL, 0);
		pool.sleeping_threads--;
	}
}

static void *worker(void *thread) {
	(void)flush_denormals();
	uint32_t last_generation = 0;
	for (;;) {
		wait_for_job(last_generation);
		last_generation = pool.generation;
		run_tasks((intptr_t)thread);
	}
	return NULL;
}

// The thread that calls parallel_for is number 0, so this starts one thread fewer than count.
void start_threads(int count) {
	// The workers inherit a mask that blocks all signals, which are for Go's threads to handle.
	sigset_t all, previous;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	while (thread_count < count && thread_count < MAX_THREADS) {
		pthread_t id;
		if (pthread_create(&id, NULL, worker, (void *)(intptr_t)thread_count) != 0) break;
		thread_count++;
	}
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void parallel_for(task *run, const void *job, int task_count) {
	unsigned previous_mode = flush_denormals();
	if (task_count == 1) {
		run(job, 0, 0);
	} else if (task_count > 1) {
		pool.run = run;
		pool.job = job;
		pool.unfinished_tasks = task_count;
		const uint64_t threads = thread_count;
		for (uint64_t thread = 0; thread < threads; thread++) {
			const uint64_t end = (thread + 1) * task_count / threads;
			const uint64_t first = thread * task_count / threads;
			atomic_store_explicit(&queues[thread].range, end << 32 | first, memory_order_release);
		}
		pool.generation++;
		if (pool.sleeping_threads) syscall(SYS_futex, &pool.generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);

		run_tasks(0);
		for (unsigned spins = 1; pool.unfinished_tasks; spins++) {
			spin_pause();
			if (spins % SPINS_PER_YIELD == 0) sched_yield();
		}
	}
	restore_denormals(previous_mode);
}
