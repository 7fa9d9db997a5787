package run

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	chunkSize      = 4 << 20
	chunksInFlight = 4 // on their way to the disk
)

// uncached returns a writer to file that holds only a few megabytes of the page cache at a time.
// Gigabytes that nobody reads would push out what others need, and count towards the job's memory.
// On a virtual machine it also takes longer to get that memory than the disk takes to write it.
func uncached(file *os.File) io.Writer { return &uncachedWriter{file: file} }

type uncachedWriter struct {
	file *os.File
	size int64 // written so far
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

// sendChunk starts the newest chunk on its way to the disk, and frees the oldest once it is there.
func (w *uncachedWriter) sendChunk() error {
	fd := int(w.file.Fd())
	newest := w.size - chunkSize
	oldest := w.size - chunksInFlight*chunkSize
	// A file system or a sandbox may not offer this call. A failure of the disk shows in the wait, or in fsync.
	isOffered := unix.SyncFileRange(fd, newest, chunkSize, unix.SYNC_FILE_RANGE_WRITE) == nil
	if !isOffered || oldest < 0 {
		return nil
	}
	if err := unix.SyncFileRange(fd, oldest, chunkSize, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); err != nil {
		return err
	}
	_ = unix.Fadvise(fd, oldest, chunkSize, unix.FADV_DONTNEED) // only a hint
	return nil
}
