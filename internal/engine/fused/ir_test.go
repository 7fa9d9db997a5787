//go:build triton

package fused_test

import (
	"os"
	"os/exec"
	"testing"
)

func TestTheIRIsThatOfTheSources(t *testing.T) {
	fresh := t.TempDir()
	for _, command := range [][]string{
		{os.Getenv("RLPIPE_TEST_TRITON"), "-B", "triton/make_ir.py", fresh},
		{"diff", "--brief", "ir", fresh},
	} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v; run make kernels\n%s", err, output)
		}
	}
}
