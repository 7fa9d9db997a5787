package sandbox

// This file measures and removes what a program has put on the disk.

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

const (
	// maxFiles is the most files and folders that a program may have.
	maxFiles = 1024
	// noProcess is passed in place of a pid once the program has ended.
	noProcess = 0
)

// fileSizes maps inodes to bytes. With inodes as keys, a file counts once even if it is found in the folder and then
// again among the deleted files.
type fileSizes map[uint64]int64

// diskUse returns the bytes in a folder, plus those of the files that the process has deleted but still holds.
// MaxFileSize is the size to assume for a file that cannot be measured.
func diskUse(folder string, pid int, maxFileSize int64) int64 {
	sizes := fileSizes{}
	if err := sizes.addFolder(folder); err != nil {
		// A folder that cannot be read, or has too many files, may hold any amount.
		return math.MaxInt64
	}
	if pid != noProcess {
		sizes.addDeletedFiles(folder, pid, maxFileSize)
	}
	var total int64
	for _, size := range sizes {
		total += size
	}
	return total
}

func (s fileSizes) add(info fs.FileInfo) { s[info.Sys().(*syscall.Stat_t).Ino] = info.Size() }

// addFolder adds the files under folder. The program may be deleting some of them meanwhile.
func (s fileSizes) addFolder(folder string) error {
	files := 0
	return filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		files++
		if files > maxFiles {
			return syscall.ENOSPC
		}
		if err != nil || entry.IsDir() {
			return ignoreNotExist(err)
		}
		info, err := entry.Info()
		if err != nil {
			return ignoreNotExist(err)
		}
		s.add(info)
		return nil
	})
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// addDeletedFiles adds the files that only a descriptor or a memory mapping keeps on the disk.
func (s fileSizes) addDeletedFiles(folder string, pid int, maxFileSize int64) {
	threadDir, mapped := mappedDeletedFiles(folder, pid)
	descriptors, _ := filepath.Glob(threadDir + "/fd/*") // the pattern is well formed
	for _, descriptor := range descriptors {
		info, err := os.Stat(descriptor)
		if err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 0 {
			s.add(info)
		}
	}
	if len(mapped) == 0 {
		return
	}

	// Only root can get the size of a deleted file that is mapped but not open, so such a file counts as maxFileSize.
	// Reading the mappings again rules out the files that were just being closed and unmapped.
	_, stillMapped := mappedDeletedFiles(folder, pid)
	for inode := range mapped {
		_, measured := s[inode]
		if !measured && stillMapped[inode] {
			s[inode] = maxFileSize
		}
	}
}

// mappedDeletedFiles returns the inodes of the folder's deleted files that a process has mapped.
// It also returns the folder in /proc of a thread that still runs: all threads share their files,
// but /proc lists no files for a thread that has ended.
func mappedDeletedFiles(folder string, pid int) (threadDir string, inodes map[uint64]bool) {
	const inodeField = 4 // the inode's index in a line of proc_pid_maps(5)

	processDir := "/proc/" + strconv.Itoa(pid)
	threadDirs, _ := filepath.Glob(processDir + "/task/*") // the pattern is well formed
	for _, threadDir := range threadDirs {
		mappings, _ := os.ReadFile(threadDir + "/maps")
		if len(mappings) == 0 {
			continue
		}
		inodes = map[uint64]bool{}
		for line := range strings.Lines(string(mappings)) {
			if strings.HasSuffix(line, " (deleted)\n") && strings.Contains(line, folder+"/") {
				inode, _ := strconv.ParseUint(strings.Fields(line)[inodeField], 10, 64)
				inodes[inode] = true
			}
		}
		return threadDir, inodes
	}
	return processDir, nil
}

// removeFolder removes a program's folder, even if the program made folders in it without permissions.
func removeFolder(folder string) {
	if err := os.RemoveAll(folder); err == nil {
		return
	}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(folder) // leftover files change no result
}
