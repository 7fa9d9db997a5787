// Package format reads and writes the stream of rows that rlpipe's stages pass to each other.
// docs/format.md describes the stream itself.
//
// A stage takes a [Batch] from a [Reader], reads the columns that it needs, sets those that it adds, and gives
// the result to a [Writer]. Columns that it does not touch pass through. A [StepReader] regroups the rows into
// whole training steps.
//
// Each column of the stream has a typed descriptor, such as [Reward] or [Tokens], and a [Scanner] reads
// several of them with one check for errors. [NewColumn] describes a column of your own.
//
// Values are converted when a descriptor reads them, and not before. So a data set that uses one of
// the stream's names for something else can still be read, with [Batch.Value] or [Batch.Row].
package format

// A guide to the files:
//
//	schema.go                     the columns
//	batch.go, cell.go             rows in memory
//	column.go, scanner.go         typed reading and setting; convert.go has the values that each type accepts
//	reader.go, writer.go          detecting the input's format, and choosing an encoder
//	layout.go, extra.go           fitting rows to the fixed columns of Arrow, Parquet and CSV
//	arrow_*, parquet_*, json_*, csv_*, table.go   one format each
