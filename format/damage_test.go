package format_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

// binarySamples returns the same rows in each binary format and compression.
func binarySamples(t *testing.T) map[string][]byte {
	b := read(t, rollouts)
	stream := write(t, format.Options{}, b.Slice(0, 1), b.Slice(1, 2))
	return map[string][]byte{
		"stream":     stream,
		"compressed": write(t, format.Options{File: true}, b),
		"parquet":    write(t, format.Options{Format: format.Parquet}, b),
		"gzip":       gzipped(t, []byte(rollouts)),
		"zstd":       zstded(t, stream),
	}
}

func TestAnInputCutAtAnyByteIsNoticed(t *testing.T) {
	samples := binarySamples(t)
	samples["array"] = []byte("[" + strings.Replace(strings.TrimSpace(rollouts), "\n", ",", 1) + "]")
	samples["line"] = []byte(`{"a":[1.5,true,"x\n"],"b":12}`)
	for name, data := range samples {
		for n := 1; n < len(data); n++ {
			if n < 4 && (name == "parquet" || name == "zstd" || name == "gzip") {
				continue // part of a magic number is not yet a format
			}
			if _, err := tryRead(data[:n]); !errors.Is(err, format.ErrCut) {
				t.Fatalf("%s cut to %d of %d bytes: got %v", name, n, len(data), err)
			}
		}
	}
}

func TestAnAbortedOutputReadsAsCut(t *testing.T) {
	for _, f := range []format.Format{format.Arrow, format.JSONL, format.CSV} {
		var out bytes.Buffer
		format.NewWriter(&out, format.Options{Format: f}).Abort()
		equal(t, out.Len(), 0)

		w := format.NewWriter(&out, format.Options{Format: f})
		check(t, w.Write(read(t, rollouts)))
		w.Abort()
		wantError(t, w.Close(), "closed")
		b, err := tryRead(out.Bytes())
		if b.Len() != 2 || !errors.Is(err, format.ErrCut) {
			t.Errorf("%s: got %d rows and %v", f, b.Len(), err)
		}
		// A whole output joined to it does not hide the cut.
		if _, err := tryRead(append(out.Bytes(), write(t, format.Options{Format: f}, b)...)); err == nil {
			t.Errorf("%s: no error", f)
		}
	}
}

func TestDamagedInputIsSafeToRead(t *testing.T) {
	for _, data := range binarySamples(t) {
		checkDamage(t, data)
	}
}

// checkDamage overwrites bytes, often with a huge length. The damage may go
// unseen, but whatever the reader returns must be safe to use.
func checkDamage(t *testing.T, sound []byte) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, uint64(len(sound))))
	refused := 0
	allowedBytes := uint64(1 << 30)
	if bytes.HasPrefix(sound, []byte("PAR1")) {
		allowedBytes += 4 << 30 // the library reserves what a compressed page claims, a number of 32 bits
	}
	for range damageRounds {
		at := random.IntN(len(sound))
		patches := [][]byte{{byte(random.Uint32())}, {0x7f}, {0xff, 0xff, 0xff, 0x7f}, {0xfe, 0xff, 0xff, 0xff, 0x07}, {0}}
		patch := patches[random.IntN(len(patches))]
		data := bytes.Clone(sound)
		copy(data[at:], patch)

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		b, err := tryRead(data)
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if allocated > allowedBytes {
			t.Errorf("% x at %d of %d: reading allocated %d MiB (%v)", patch, at, len(data), allocated>>20, err)
		}
		if err != nil {
			refused++
		}
		w := format.NewWriter(io.Discard, format.Options{Format: format.JSONL})
		if err := w.Write(b); err != nil {
			t.Errorf("% x at %d of %d: %v", patch, at, len(data), err)
		}
	}
	if refused == 0 {
		t.Errorf("no damage was noticed")
	}
}

const damageRounds = 150
