package dataset

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// A Fingerprint is a hash of a data set, by which a resumed run checks that its data has not changed.
// It covers the order of the rows and every column, because any column may bear on the reward.
type Fingerprint struct {
	rows   int
	hash   hash.Hash
	buffer []byte // reused for each row
}

// NewFingerprint returns the fingerprint of no rows.
func NewFingerprint() *Fingerprint { return &Fingerprint{hash: sha256.New()} }

// Add appends rows. Nulls and the order of the columns make no difference, as they vary between file formats.
func (f *Fingerprint) Add(rows *format.Batch) {
	f.rows += rows.Len()
	names := slices.Sorted(slices.Values(rows.Names()))
	for i := range rows.Len() {
		f.buffer = f.buffer[:0]
		for _, name := range names {
			value := rows.Value(name, i)
			if value == nil {
				continue
			}
			f.buffer = append(f.buffer, name...)
			f.buffer = format.AppendJSON(f.buffer, value)
			f.buffer = append(f.buffer, '\n')
		}
		f.hash.Write(f.buffer)
	}
}

// String returns the text that a run records. It follows the word "data" in a message.
func (f *Fingerprint) String() string {
	return fmt.Sprintf("of %d rows with the fingerprint %.8x", f.rows, f.hash.Sum(nil))
}
