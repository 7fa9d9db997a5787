package safetensors

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWhatIsWrittenIsReadAndAnyCutIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w.safetensors")
	tensors := map[string]Tensor{"a": FromFloats([]float32{1, -2, 3, 4, 5, 6}, 2, 3), "b": FromFloats([]float32{7}, 1)}
	var written bytes.Buffer
	data := func(name string) ([]byte, error) { return tensors[name].Data, nil }
	if err := Write(&written, map[string][]int{"a": {2, 3}, "b": {1}}, data); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, written.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	file, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for name, want := range tensors {
		got := file.Tensors[name]
		got.Release()
		if !slices.Equal(got.Dims, want.Dims) || !slices.Equal(got.Floats(), want.Floats()) {
			t.Errorf("%s is %v", name, got)
		}
	}
	for size := range len(file.mapped) {
		if err := os.WriteFile(path+".cut", file.mapped[:size], 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(path + ".cut"); err == nil || !strings.Contains(err.Error(), path) {
			t.Fatalf("cut to %d bytes: got %v", size, err)
		}
	}
}

func TestDamagedHeadersAreRefused(t *testing.T) {
	for header, want := range map[string]string{
		`[`: "damaged header",
		`{"a":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}}`:                     "8 bytes for F32[3]",
		`{"a":{"dtype":"F32","shape":[-1,-2],"data_offsets":[0,8]}}`:                 "8 bytes",
		`{"a":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}}`: "0 bytes",
		`{"a":{"dtype":"F32","shape":[2],"data_offsets":[-8,0]}}`:                    "past its end",
	} {
		file := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+"12345678"...)
		if _, err := parse(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", header, err)
		}
	}
	if _, err := parse([]byte("version 1 of a pointer")); err == nil || !strings.Contains(err.Error(), "git lfs pull") {
		t.Errorf("got %v", err)
	}
}

func TestHalfPrecisionIsReadExactlyAndRoundedToEven(t *testing.T) {
	infinity := float32(math.Inf(1))
	halves, _ := binary.Append(nil, binary.LittleEndian, []uint16{0x3C00, 0xC000, 0x7BFF, 0x0001, 0x7C00})
	got := Tensor{DType: "F16", Data: halves}.Floats()
	if !slices.Equal(got, []float32{1, -2, 65504, 0x1p-24, infinity}) {
		t.Errorf("from float16: %v", got)
	}
	nan := math.Float32frombits(0x7F80_0001)
	rounded := FromFloats([]float32{1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1.1p-8, math.MaxFloat32, nan}).AppendAs(nil, "BF16")
	got = Tensor{DType: "BF16", Data: rounded}.Floats()
	if !slices.Equal(got[:4], []float32{1, 1 + 0x1p-6, 1 + 0x1p-7, infinity}) || !math.IsNaN(float64(got[4])) {
		t.Errorf("to the nearest bfloat16, ties to even: %v", got)
	}
}
