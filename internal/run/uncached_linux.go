package run

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	uncachedChunk = 4 << 20
	chunksOnWay   = 4
)

// uncached writes a file through a few megabytes of the page cache, which it uses again and again.
// Gigabytes that nobody reads would push out what others need, count towards the job's memory, and
// on a virtual machine take longer to get than the disk takes to write them.
func uncached(f *os.File) io.Writer { return &uncachedWriter{file: f} }

type uncachedWriter struct {
	file *os.File
	size int64
}

func (w *uncachedWriter) Write(data []byte) (written int, err error) {
	for written < len(data) {
		n, err := w.file.Write(data[written:min(len(data), written+uncachedChunk-int(w.size%uncachedChunk))])
		if written, w.size = written+n, w.size+int64(n); err != nil {
			return written, err
		}
		if w.size%uncachedChunk == 0 {
			if err := w.sendChunk(); err != nil {
				return written, &os.PathError{Op: "write", Path: w.file.Name(), Err: err}
			}
		}
	}
	return written, nil
}

// sendChunk starts the newest chunk on its way to the disk, and frees the oldest once it is there.
func (w *uncachedWriter) sendChunk() error {
	fd, oldest := int(w.file.Fd()), w.size-chunksOnWay*uncachedChunk
	// A file system or a sandbox may not offer this. A failure of the disk shows in the wait, or in fsync.
	if unix.SyncFileRange(fd, w.size-uncachedChunk, uncachedChunk, unix.SYNC_FILE_RANGE_WRITE) == nil && oldest >= 0 {
		if err := unix.SyncFileRange(fd, oldest, uncachedChunk, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); err != nil {
			return err
		}
		_ = unix.Fadvise(fd, oldest, uncachedChunk, unix.FADV_DONTNEED) // only a hint
	}
	return nil
}
