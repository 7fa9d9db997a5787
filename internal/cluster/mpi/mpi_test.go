package mpi

import (
	"strings"
	"testing"
)

// make test-slurm runs the collectives.
func TestALibraryThatIsMissingOrIsNotMPIIsNamed(t *testing.T) {
	err := load([]string{"libabsent.so.12", "libm.so.6"})
	for _, want := range []string{"need MPICH", "libabsent.so.12", "MPI_Init_thread"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %s", err, want)
		}
	}
}
