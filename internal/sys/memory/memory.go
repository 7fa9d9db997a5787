// Package memory finds out how much of the host's memory this process may use. That is less than the machine has
// if a control group limits it, as under Slurm or Docker.
package memory

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
)

// Limit returns the bytes that this job may use in all, or 0 if that is not known.
func Limit() int64 { return limit(os.DirFS("/")) }

// Free returns the bytes that this job could still take, or 0 if that is not known. The page cache counts as free.
func Free() int64 { return free(os.DirFS("/")) }

func limit(root fs.FS) int64 {
	bytes := machine(root, "MemTotal:")
	for _, group := range limitingGroups(root) {
		bytes = min(bytes, group.limit)
	}
	return bytes
}

func free(root fs.FS) int64 {
	bytes := machine(root, "MemAvailable:")
	for _, group := range limitingGroups(root) {
		bytes = min(bytes, group.limit-group.used)
	}
	return max(0, bytes)
}

// machine returns one of the machine's figures in bytes.
func machine(root fs.FS, name string) int64 { return readField(root, "proc/meminfo", name) << 10 }

// A group is a control group with a limit on memory.
type group struct {
	limit int64
	used  int64 // without the page cache
}

// groupFiles says where one version of control groups has a group's figures.
type groupFiles struct {
	limit, usage string
	cacheFields  []string // in memory.stat
}

// filesOf is keyed by the name of the controller, which is empty in version 2.
var filesOf = map[string]groupFiles{
	"":       {"memory.max", "memory.current", []string{"active_file", "inactive_file"}},
	"memory": {"memory.limit_in_bytes", "memory.usage_in_bytes", []string{"total_active_file", "total_inactive_file"}},
}

// limitingGroups returns those of the process's control groups, and of their parents, that have a limit.
func limitingGroups(root fs.FS) []group {
	var groups []group
	lines, _ := fs.ReadFile(root, "proc/self/cgroup") // without this file there is no limit to find
	for line := range strings.Lines(string(lines)) {
		// A line is ID:CONTROLLER:GROUP.
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, name, _ := strings.Cut(rest, ":")
		files, isAboutMemory := filesOf[controller]
		if !isAboutMemory {
			continue
		}
		for name = path.Join("/", name); ; name = path.Dir(name) {
			if g, hasLimit := files.read(root, path.Join("sys/fs/cgroup", controller, name)); hasLimit {
				groups = append(groups, g)
			}
			if name == "/" {
				break
			}
		}
	}
	return groups
}

func (files groupFiles) read(root fs.FS, dir string) (g group, hasLimit bool) {
	g.limit, hasLimit = readNumber(root, path.Join(dir, files.limit)) // mostly it is missing, or holds "max"
	if !hasLimit {
		return group{}, false
	}
	g.used, _ = readNumber(root, path.Join(dir, files.usage))
	for _, field := range files.cacheFields {
		g.used -= readField(root, path.Join(dir, "memory.stat"), field)
	}
	g.used = max(0, g.used) // the files were read at different moments
	return g, true
}

func readNumber(root fs.FS, file string) (n int64, found bool) {
	text, _ := fs.ReadFile(root, file)
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return n, err == nil
}

// readField returns the number after name, in a file with a name and a number on each line, or 0.
func readField(root fs.FS, file, name string) int64 {
	text, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) >= 2 && fields[0] == name {
			n, _ := strconv.ParseInt(fields[1], 10, 64)
			return n
		}
	}
	return 0
}
