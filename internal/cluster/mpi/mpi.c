#include "mpi.h"

#include <dlfcn.h>
#include <stddef.h>
#include <unistd.h>

// MPICH's binary interface fixes these values, and makes every handle an int.
enum {
	COMM_WORLD = 0x44000000,
	TYPE_BYTE = 0x4c00010d,
	TYPE_FLOAT = 0x4c00040a,
	OP_SUM = 0x58000003,
	ERRORS_RETURN = 0x54000001,
	THREAD_SERIALIZED = 2,
};
#define IN_PLACE ((void *)-1)
#define STATUS_IGNORE ((void *)1)

static struct {
	int (*Init_thread)(int *argc, char ***argv, int required, int *provided);
	int (*Finalize)(void);
	int (*Comm_set_errhandler)(int comm, int handler);
	int (*Comm_rank)(int comm, int *rank);
	int (*Comm_size)(int comm, int *size);
	int (*Comm_split)(int comm, int color, int key, int *part);
	int (*Ibarrier)(int comm, int *request);
	int (*Test)(int *request, int *done, void *status);
	int (*Bcast)(void *data, int count, int type, int root, int comm);
	int (*Allgather)(const void *in, int in_count, int in_type, void *out, int out_count, int out_type, int comm);
	int (*Reduce_scatter_block)(const void *in, void *out, int out_count, int type, int op, int comm);
	int (*Allreduce)(const void *in, void *out, int count, int type, int op, int comm);
	int (*Error_string)(int code, char *message, int *length);
} mpi;

static int group; // the communicator of the ranks

#define FIND(name) if (!(mpi.name = dlsym(library, "MPI_" #name))) return dlerror()
#define TRY(call) do { int code = (call); if (code) return code; } while (0)

const char *mpi_load(const char *name) {
	void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL); // MPI's own plugins look for its symbols
	if (!library) return dlerror();
	// Open MPI 1.10 has one of MPICH's file names, and would crash on these handles.
	if (dlsym(library, "ompi_mpi_comm_world")) return "the library is Open MPI";
	FIND(Init_thread);
	FIND(Finalize);
	FIND(Comm_set_errhandler);
	FIND(Comm_rank);
	FIND(Comm_size);
	FIND(Comm_split);
	FIND(Ibarrier);
	FIND(Test);
	FIND(Bcast);
	FIND(Allgather);
	FIND(Reduce_scatter_block);
	FIND(Allreduce);
	FIND(Error_string);
	return NULL;
}

int mpi_join(int ranks, int *task, int *tasks) {
	int provided;
	TRY(mpi.Init_thread(NULL, NULL, THREAD_SERIALIZED, &provided)); // a goroutine moves between threads
	TRY(mpi.Comm_set_errhandler(COMM_WORLD, ERRORS_RETURN));
	TRY(mpi.Comm_rank(COMM_WORLD, task));
	TRY(mpi.Comm_size(COMM_WORLD, tasks));
	return mpi.Comm_split(COMM_WORLD, *task < ranks, *task, &group);
}

// barrier sleeps while it waits. MPI's own barrier would spin, and take a processor from the samplers for minutes.
static int barrier(int comm) {
	enum { TRIES_WITHOUT_SLEEP = 100, LONGEST_SLEEP_MICROSECONDS = 20000 };
	int request;
	TRY(mpi.Ibarrier(comm, &request));
	for (long tries = 0;; tries++) {
		int done;
		TRY(mpi.Test(&request, &done, STATUS_IGNORE));
		if (done) return 0;
		if (tries > TRIES_WITHOUT_SLEEP) usleep(tries < LONGEST_SLEEP_MICROSECONDS ? tries : LONGEST_SLEEP_MICROSECONDS);
	}
}

int mpi_leave(void) {
	TRY(barrier(COMM_WORLD));
	return mpi.Finalize();
}

int mpi_await(void) { return barrier(group); }

int mpi_broadcast(void *data, int bytes) { return mpi.Bcast(data, bytes, TYPE_BYTE, 0, group); }

int mpi_all_gather(const void *part, void *whole, int part_bytes) {
	return mpi.Allgather(part, part_bytes, TYPE_BYTE, whole, part_bytes, TYPE_BYTE, group);
}

int mpi_reduce_scatter(const float *whole, float *part, int part_length) {
	return mpi.Reduce_scatter_block(whole, part, part_length, TYPE_FLOAT, OP_SUM, group);
}

int mpi_all_reduce(float *values, int length) {
	return mpi.Allreduce(IN_PLACE, values, length, TYPE_FLOAT, OP_SUM, group);
}

int mpi_describe(int code, char message[MPI_MESSAGE_SIZE]) {
	int length = 0;
	mpi.Error_string(code, message, &length);
	return length;
}
