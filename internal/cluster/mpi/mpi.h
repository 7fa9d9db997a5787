// The few functions of MPI that rlpipe calls. Each but mpi_load returns MPI's error code, which is 0 for success.

// mpi_load opens a library with MPICH's binary interface. It returns NULL, or the reason why it cannot.
const char *mpi_load(const char *name);

// mpi_join starts MPI. The first ranks tasks form the group that the collectives reach, and the others stay out.
int mpi_join(int ranks, int *task, int *tasks);

// mpi_leave waits for every task, and ends MPI.
int mpi_leave(void);

// mpi_await returns once every rank has called it.
int mpi_await(void);

int mpi_broadcast(void *data, int bytes);
int mpi_all_gather(const void *part, void *whole, int part_bytes);
int mpi_reduce_scatter(const float *whole, float *part, int part_length);
int mpi_all_reduce(float *values, int length);

enum { MPI_MESSAGE_SIZE = 512 };

// mpi_describe writes the message of an error code, and returns its length.
int mpi_describe(int code, char message[MPI_MESSAGE_SIZE]);
