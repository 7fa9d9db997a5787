package sandbox

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// deletedMark ends the path of a file without a name, in /proc.
const deletedMark = " (deleted)"

// diskUse returns the bytes in a folder, and in the files that a process has deleted there but still holds.
// A pid of 0 means that the process has ended. No file is larger than maxFileSize.
func diskUse(folder string, pid int, maxFileSize int64) int64 {
	sizes := map[uint64]int64{} // by inode, so that a file that is deleted meanwhile counts once
	if addNamedFiles(sizes, folder) != nil {
		return math.MaxInt64 // a folder that cannot be read, or has too many files, may hold anything
	}
	if pid != 0 {
		addDeletedFiles(sizes, folder, pid, maxFileSize)
	}
	var total int64
	for _, size := range sizes {
		total += size
	}
	return total
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func addNamedFiles(sizes map[uint64]int64, folder string) error {
	files := 0
	return filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		files++
		if files > maxFiles {
			return syscall.ENOSPC
		}
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			info, err = entry.Info()
			if err == nil {
				sizes[inode(info)] = info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// addDeletedFiles adds the files that only a descriptor or a mapping keeps on the disk.
func addDeletedFiles(sizes map[uint64]int64, folder string, pid int, maxFileSize int64) {
	thread, mapped := mappedFiles(folder, pid)
	descriptors, _ := filepath.Glob(thread + "/fd/*") // the pattern is well formed
	for _, descriptor := range descriptors {
		info, err := os.Stat(descriptor)
		if err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 0 {
			sizes[inode(info)] = info.Size()
		}
	}
	if len(mapped) == 0 {
		return
	}
	// Only root can ask for the size of a file that has nothing but a mapping, so it counts as the largest.
	// A file that was closed and unmapped a moment ago is gone from the second look.
	_, stillMapped := mappedFiles(folder, pid)
	for file := range mapped {
		_, measured := sizes[file]
		if !measured && stillMapped[file] {
			sizes[file] = maxFileSize
		}
	}
}

// mappedFiles returns the inodes of a folder's deleted files that a process has mapped, and the place in /proc
// of a thread that still runs. All threads share their files, but one that has ended shows none.
func mappedFiles(folder string, pid int) (thread string, inodes map[uint64]bool) {
	const inodeField = 4 // as in proc_pid_maps(5)
	process := "/proc/" + strconv.Itoa(pid)
	threads, _ := filepath.Glob(process + "/task/*") // the pattern is well formed
	for _, thread := range threads {
		maps, _ := os.ReadFile(thread + "/maps")
		if len(maps) == 0 {
			continue
		}
		inodes = map[uint64]bool{}
		for line := range strings.Lines(string(maps)) {
			if strings.HasSuffix(line, deletedMark+"\n") && strings.Contains(line, folder+"/") {
				number, _ := strconv.ParseUint(strings.Fields(line)[inodeField], 10, 64)
				inodes[number] = true
			}
		}
		return thread, inodes
	}
	return process, nil
}
