package dataset

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// A Fingerprint sums up data in order, with every column, as any may bear on the reward.
type Fingerprint struct {
	rows int
	hash hash.Hash
	line []byte
}

// Add takes in more rows.
func (f *Fingerprint) Add(rows *format.Batch) {
	if f.rows += rows.Len(); f.hash == nil {
		f.hash = sha256.New()
	}
	names := slices.Sorted(slices.Values(rows.Names()))
	for i := range rows.Len() {
		f.line = f.line[:0]
		for _, name := range names {
			if value := rows.Value(name, i); value != nil {
				f.line = append(format.AppendJSON(append(f.line, name...), value), '\n')
			}
		}
		f.hash.Write(f.line)
	}
}

func (f *Fingerprint) String() string {
	return fmt.Sprintf("of %d rows with the fingerprint %.8x", f.rows, f.hash.Sum(nil))
}
