package run

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	chunkSize      = 4 << 20
	chunksInFlight = 4 // chunks that may be in the page cache while they are written to disk
)

// uncached returns a writer to file that uses only a few megabytes of the page cache at a time. Caching gigabytes that
// nobody reads would evict other data, and count towards the job's memory. On a virtual machine, allocating that cache
// also takes longer than writing to the disk.
func uncached(file *os.File) io.Writer { return &uncachedWriter{file: file} }

type uncachedWriter struct {
	file *os.File
	size int64 // bytes written so far
}

func (w *uncachedWriter) Write(data []byte) (int, error) {
	written := 0
	for written < len(data) {
		roomInChunk := chunkSize - int(w.size%chunkSize)
		n, err := w.file.Write(data[written:min(len(data), written+roomInChunk)])
		written += n
		w.size += int64(n)
		if err != nil {
			return written, err
		}
		if w.size%chunkSize == 0 {
			if err := w.sendChunk(); err != nil {
				return written, &os.PathError{Op: "write", Path: w.file.Name(), Err: err}
			}
		}
	}
	return written, nil
}

// sendChunk starts writing the newest chunk to disk. Then it waits until the oldest chunk in flight is written, and
// drops that chunk from the page cache.
func (w *uncachedWriter) sendChunk() error {
	fd := int(w.file.Fd())
	newest := w.size - chunkSize
	oldest := w.size - chunksInFlight*chunkSize
	// A file system or a sandbox may not support this call. A disk error shows in the next call, or in fsync.
	isSupported := unix.SyncFileRange(fd, newest, chunkSize, unix.SYNC_FILE_RANGE_WRITE) == nil
	if !isSupported || oldest < 0 {
		return nil
	}
	if err := unix.SyncFileRange(fd, oldest, chunkSize, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); err != nil {
		return err
	}
	_ = unix.Fadvise(fd, oldest, chunkSize, unix.FADV_DONTNEED) // only a hint
	return nil
}
