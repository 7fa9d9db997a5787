package format

import (
	"errors"
	"fmt"
	"io"
)

// The limits on input. Each is far above real use.
const (
	maxRowBytes     = 64 << 20 // the size of one row of JSON or CSV
	maxMessageBytes = 2 << 30  // the size of one Arrow batch, once decompressed
	maxDepth        = 60       // levels of nesting; Arrow's IPC format allows 64
	maxColumns      = 10_000
	maxLayers       = 4 // layers of compression
)

var (
	// ErrEmpty is the error for an input of zero bytes.
	ErrEmpty = errors.New("the input is empty")
	// ErrCut is the error for an input that is truncated.
	ErrCut = errors.New("the input is cut short: the stage that wrote it failed, or the file is incomplete")

	errUnknownFormat = errors.New("this is not Arrow, Parquet, JSON Lines, a JSON array, CSV or TSV")
	errRowTooLarge   = fmt.Errorf("the row is larger than the limit of %d MiB", maxRowBytes>>20)
	errTooDeep       = fmt.Errorf("values are nested deeper than the limit of %d levels", maxDepth)
	errTooWide       = fmt.Errorf("there are more columns than the limit of %d", maxColumns)

	// errNotUTF8 is the error for text in any other encoding. The reader does not guess an encoding, since one stray
	// byte would then change how every accented letter of the file is read.
	errNotUTF8 = errors.New("the text is not UTF-8; if the whole file is in another encoding, convert it, " +
		"as with iconv -f WINDOWS-1252 -t UTF-8 (or -f UTF-16LE), and else mend this line")
)

// damaged returns the error for a binary input that breaks the rules of its format.
func damaged(reason string) error {
	const maxReason = 200 // the libraries' reasons may quote any amount of the input
	return fmt.Errorf("the input is damaged: %s", clip(reason, maxReason))
}

// cutIfEOF turns an end of input into ErrCut. It is for reads at places where the input must not end.
func cutIfEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCut
	}
	return err
}
