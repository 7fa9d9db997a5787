package hlo_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/scripts/gpucompile/hlo"
)

const program = `HloModule main, is_scheduled=true

%lookup (table: bf16[1000,8], ids: s32[4]) -> f32[4,8] {
  %table = bf16[1000,8]{1,0} parameter(0)
  %ids = s32[4]{0} parameter(1)
  %gather = bf16[4,8]{1,0} gather(%table, %ids), slice_sizes={1,8}
  ROOT %convert = f32[4,8]{1,0} convert(%gather)
}

%store (cache: f32[500,8], slots: s32[4], values: f32[4,8]) -> f32[500,8] {
  %cache = f32[500,8]{1,0} parameter(0)
  %slots = s32[4]{0} parameter(1)
  %values = f32[4,8]{1,0} parameter(2)
  ROOT %scatter = f32[500,8]{1,0} scatter(%cache, %slots, %values), to_apply=%second
}

%body (state: (bf16[1000,8], s32[4], f32[500,8])) -> (bf16[1000,8], s32[4], f32[500,8]) {
  %state = (bf16[1000,8]{1,0}, s32[4]{0}, /*index=2*/f32[500,8]{1,0}) parameter(0)
  %embed = f32[4,8]{1,0} fusion(%state#0, %state#1), kind=kLoop, calls=%lookup, metadata={a=1}
  %write = f32[500,8]{1,0} fusion(%state#2, %state#1, %embed), kind=kInput, calls=%store
  %own = pred[4]{0} custom-call(%state#1), target="__gpu$xla.gpu.triton", config={ir = "f(x)", name = "draw_12"}
  ROOT %next = (bf16[1000,8]{1,0}, s32[4]{0}, f32[500,8]{1,0}) tuple(%state#0, %state#1, %write)
}

ENTRY %main (first: (bf16[1000,8], s32[4], f32[500,8])) -> f32[500,8] {
  %first = (bf16[1000,8]{1,0}, s32[4]{0}, f32[500,8]{1,0}) parameter(0)
  %loop = (bf16[1000,8]{1,0}, s32[4]{0}, f32[500,8]{1,0}) while(%first), body=%body, {"known_trip_count":{"n":"2"}}
  ROOT %copy = f32[500,8]{1,0} copy(%loop#2)
}
`

func kernelsOf(text string) ([]hlo.Kernel, error) {
	module, err := hlo.Parse(text)
	if err != nil {
		return nil, err
	}
	return module.Kernels(0)
}

func TestKernelsCountOnlyWhatIsTouched(t *testing.T) {
	step := []hlo.Kernel{
		{Name: "embed", Bytes: 4*8*2 + 4*4 + 4*8*4},
		{Name: "write", Bytes: 4*4 + 3*4*8*4},
		{Name: "own", Bytes: 4*4 + 4, Symbol: "draw_12"},
	}
	want := append(slices.Repeat(step, 2), hlo.Kernel{Name: "copy", Bytes: 2 * 500 * 8 * 4})
	if got, err := kernelsOf(program); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestALoopOfVariableLengthIsCountedAsTold(t *testing.T) {
	module, err := hlo.Parse(strings.Replace(program, "known_trip_count", "", 1))
	if err != nil {
		t.Fatal(err)
	}
	if kernels, err := module.Kernels(5); err != nil || len(kernels) != 5*3+1 {
		t.Errorf("got %v, %v", kernels, err)
	}
}

func TestWhatCannotBeCountedIsAnError(t *testing.T) {
	for _, lost := range []string{"known_trip_count", "ENTRY ", " = f32[4,8]{1,0} fusion"} {
		if kernels, err := kernelsOf(strings.Replace(program, lost, "", 1)); err == nil {
			t.Errorf("without %q: %v", lost, kernels)
		}
	}
}

func TestResultBytesLooksInsideEveryComputation(t *testing.T) {
	module, err := hlo.Parse(program)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := module.ResultBytes("fusion"), 4*8*4+500*8*4; got != want {
		t.Errorf("got %d bytes, want %d", got, want)
	}
}
