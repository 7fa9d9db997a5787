// Package mpi calls the collectives of an MPI library that it finds at run time, so that a build needs no MPI.
// The library must have MPICH's binary interface, as MPICH, Intel MPI, MVAPICH and Cray's MPI do.
package mpi

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "mpi.h"
*/
import "C"

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"unsafe"
)

// libraries are the file names that MPICH's interface goes by.
var libraries = []string{"libmpich.so.12", "libmpi.so.12"}

// A Group is the ranks of a job. Every rank must make the same calls in the same order, one call at a time.
type Group struct{ rank, ranks int }

// Join starts MPI in one of the tasks of an srun, all of which must call it. The first tasks are the ranks.
// Any other task may only call [Group.Leave].
func Join(task, tasks, ranks int) (*Group, error) {
	// UCX, which MPICH sends its data with, would take over signals that Go's runtime needs.
	_ = os.Setenv("UCX_ERROR_SIGNALS", "")
	_ = os.Setenv("UCX_DEBUG_SIGNO", "0")
	if err := load(libraries); err != nil {
		return nil, err
	}
	var mpiTask, mpiTasks C.int
	if err := check(C.mpi_join(C.int(ranks), &mpiTask, &mpiTasks)); err != nil {
		return nil, err
	}
	if int(mpiTask) != task || int(mpiTasks) != tasks {
		return nil, fmt.Errorf("MPI takes task %d of %d for task %d of %d, so it does not understand srun; "+
			"set SLURM_MPI_TYPE to the one of `srun --mpi=list` that your MPI was built for",
			task, tasks, mpiTask, mpiTasks)
	}
	return &Group{rank: task, ranks: ranks}, nil
}

// load opens the first of the named libraries that can be used.
func load(names []string) error {
	// dlerror's message is thread-local, so stay on this thread until it is copied.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var reasons []string
	for _, name := range names {
		cName := C.CString(name)
		reason := C.mpi_load(cName)
		C.free(unsafe.Pointer(cName))
		if reason == nil {
			return nil
		}
		reasons = append(reasons, C.GoString(reason))
	}
	return fmt.Errorf("ranks on CPUs need MPICH, or an MPI with its interface, which Open MPI lacks; "+
		"install it, or add its folder to LD_LIBRARY_PATH (%s)", strings.Join(reasons, "; "))
}

func check(code C.int) error {
	if code == 0 {
		return nil
	}
	var message [C.MPI_MESSAGE_SIZE]C.char
	length := C.mpi_describe(code, &message[0])
	line, _, _ := strings.Cut(C.GoStringN(&message[0], length), "\n")
	return fmt.Errorf("MPI: %s", line)
}

// Rank returns this process's number, and the number of ranks.
func (g *Group) Rank() (index, count int) { return g.rank, g.ranks }

// Leave waits until every task has called it, and ends MPI.
func (*Group) Leave() error { return check(C.mpi_leave()) }

// Broadcast overwrites data with that of rank 0.
func (*Group) Broadcast(data []byte) error {
	return collective(len(data), func(count C.int) C.int { return C.mpi_broadcast(start(data), count) })
}

// AllGather fills whole with every rank's part, in the order of the ranks. The parts have equal lengths.
func (*Group) AllGather(part, whole []byte) error {
	return collective(len(part), func(count C.int) C.int { return C.mpi_all_gather(start(part), start(whole), count) })
}

// ReduceScatter sums whole over the ranks, cuts the sum into equal parts, and writes this rank's to part.
func (*Group) ReduceScatter(whole, part []float32) error {
	return collective(len(part), func(count C.int) C.int {
		return C.mpi_reduce_scatter((*C.float)(start(whole)), (*C.float)(start(part)), count)
	})
}

// AllReduce replaces values by their sums over the ranks.
func (*Group) AllReduce(values []float32) error {
	return collective(len(values), func(count C.int) C.int { return C.mpi_all_reduce((*C.float)(start(values)), count) })
}

// collective waits for the other ranks without spinning, and then makes a call on count elements.
func collective(count int, call func(count C.int) C.int) error {
	if count > math.MaxInt32 {
		return fmt.Errorf("MPI cannot send %d elements at once; use more ranks, or a smaller model", count)
	}
	if err := check(C.mpi_await()); err != nil {
		return err
	}
	return check(call(C.int(count)))
}

func start[T any](values []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(values)) }
