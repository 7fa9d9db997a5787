// A pool of threads for jobs that last microseconds. XLA's own pool takes longer than that to wake.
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
// Denormal numbers are slow, and every thread must treat them alike.
static unsigned flush_denormals(void) {
	unsigned before = _mm_getcsr();
	_mm_setcsr(before | 0x8040);
	return before;
}
#define restore_denormals _mm_setcsr
#define relax _mm_pause
#else
#define flush_denormals() 0
#define restore_denormals (void)
#define relax()
#endif

enum {
	MAX_THREADS = 256,
	// A thread that finds no work for this long sleeps. It spans the gap between two tokens.
	SPIN_NANOSECONDS = 1000000,
	SPINS_PER_YIELD = 256,
};

// Each thread starts on its own stretch of tasks, and then helps with the others'. Nobody waits for
// a thread that has taken none, so a busy machine slows a job but does not stall it.
static struct {
	_Alignas(128) _Atomic uint64_t left; // the end in the high half, the next task in the low
} stretches[MAX_THREADS];

static struct {
	_Alignas(128) task *run;
	const void *job;
	_Atomic uint32_t number;
	_Alignas(128) atomic_int unfinished;
	_Alignas(128) atomic_int sleepers;
} current;

int threads = 1;

static void work(int thread) {
	int done = 0;
	for (int i = 0; i < threads; i++) {
		_Atomic uint64_t *left = &stretches[(thread + i) % threads].left;
		for (uint64_t seen = *left; (uint32_t)seen < seen >> 32;) {
			if (!atomic_compare_exchange_weak(left, &seen, seen + 1)) continue;
			// The job cannot change while one of its tasks is taken.
			current.run(current.job, (uint32_t)seen, thread);
			done++;
			seen = *left;
		}
	}
	if (done) current.unfinished -= done;
}

static int64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000 + t.tv_nsec;
}

static void await_job(uint32_t last) {
	int64_t since = 0;
	for (unsigned spins = 1; current.number == last; spins++) {
		relax();
		if (spins % SPINS_PER_YIELD) continue;
		if (!since) since = now();
		if (now() - since < SPIN_NANOSECONDS) {
			sched_yield();
			continue;
		}
		current.sleepers++;
		syscall(SYS_futex, &current.number, FUTEX_WAIT_PRIVATE, last, NULL, NULL, 0);
		current.sleepers--;
	}
}

static void *serve(void *thread) {
	(void)flush_denormals();
	for (uint32_t last = 0;;) {
		await_job(last);
		last = current.number;
		work((intptr_t)thread);
	}
	return NULL;
}

void start_threads(int count) {
	sigset_t all, before; // signals are for Go's threads
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (pthread_t id; threads < count && threads < MAX_THREADS; threads++)
		if (pthread_create(&id, NULL, serve, (void *)(intptr_t)threads)) break;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void in_parallel(task *run, const void *job, int tasks) {
	unsigned before = flush_denormals();
	if (tasks == 1) {
		run(job, 0, 0);
	} else if (tasks > 1) {
		current.run = run, current.job = job, current.unfinished = tasks;
		for (uint64_t t = 0, n = threads; t < n; t++)
			atomic_store_explicit(&stretches[t].left, (t + 1) * tasks / n << 32 | t * tasks / n, memory_order_release);
		current.number++;
		if (current.sleepers) syscall(SYS_futex, &current.number, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
		work(0);
		for (unsigned spins = 1; current.unfinished; spins++) {
			relax();
			if (spins % SPINS_PER_YIELD == 0) sched_yield();
		}
	}
	restore_denormals(before);
}
