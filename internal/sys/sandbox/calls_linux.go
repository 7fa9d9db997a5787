//go:build amd64 || arm64

package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

// An execKey goes into two arguments that execve ignores. Only the launcher knows it, so its exec is the last.
type execKey [2]uint32

// allowedCalls lists all that a program may ask of the kernel. Landlock decides which files those reach.
func allowedCalls(pid uint32, key execKey) []rule {
	return slices.Concat(
		// Path.touch first asks to set a file's times to now, and creates the file only if that fails.
		pretend(unix.ENOENT, when(unix.SYS_UTIMENSAT, oneOf(2, 0))),
		// Landlock does not govern modes, owners and times, so a program could change those of any file.
		// But shutil.copy gives up if it cannot set them.
		pretend(0, always(
			unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
			unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR, unix.SYS_FLISTXATTR,
		)...),
		// A real lock on a library's file would hold up other processes. SQLite needs its locks to succeed.
		pretend(0, when(unix.SYS_FLOCK), when(unix.SYS_FCNTL, oneOf(1, unix.F_SETLK, unix.F_SETLKW))),
		always( // memory
			unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE,
			unix.SYS_MSYNC,
		),
		always( // open descriptors
			unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64,
			unix.SYS_LSEEK, unix.SYS_CLOSE, unix.SYS_DUP, unix.SYS_DUP3, unix.SYS_PIPE2, unix.SYS_FSTAT,
			unix.SYS_FTRUNCATE, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_GETDENTS64,
			unix.SYS_PPOLL, unix.SYS_PSELECT6, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT,
		),
		always( // paths
			unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT,
			unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR, unix.SYS_UMASK, unix.SYS_STATFS, unix.SYS_FSTATFS,
			unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2,
		),
		always( // its own threads and signals
			unix.SYS_FUTEX, unix.SYS_SET_TID_ADDRESS, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ, unix.SYS_SCHED_YIELD,
			unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGSUSPEND,
			unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
		),
		always( // clocks and plain facts
			unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_NANOSLEEP,
			unix.SYS_GETTIMEOFDAY, unix.SYS_GETITIMER, unix.SYS_SETITIMER, unix.SYS_TIMES, unix.SYS_GETRUSAGE,
			unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID,
			unix.SYS_GETEGID, unix.SYS_UNAME, unix.SYS_SYSINFO, unix.SYS_GETRANDOM, unix.SYS_SCHED_GETAFFINITY,
			unix.SYS_GETRLIMIT, unix.SYS_SETRLIMIT,
		),
		// asyncio wakes itself through a pair of stream sockets, which can be pointed at nothing else.
		always(unix.SYS_SENDTO, unix.SYS_RECVFROM, unix.SYS_GETSOCKNAME),
		[]rule{
			when(unix.SYS_SOCKETPAIR, oneOf(0, unix.AF_UNIX), condition{1, 0xf, []uint32{unix.SOCK_STREAM}}),
			when(unix.SYS_OPENAT, truncatesOnlyToWrite(2)),
			when(unix.SYS_CLONE, condition{0, threadFlags, []uint32{threadFlags}}),
			when(unix.SYS_EXECVE, oneOf(3, key[0]), oneOf(4, key[1])),
			when(unix.SYS_KILL, oneOf(0, pid)),
			when(unix.SYS_TGKILL, oneOf(0, pid)),
			when(unix.SYS_PRLIMIT64, oneOf(0, 0, pid)),
			// Not F_SETOWN, which sends signals.
			when(unix.SYS_FCNTL, oneOf(1,
				unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL, unix.F_GETLK,
			)),
			when(unix.SYS_IOCTL, oneOf(1, unix.TCGETS, unix.TIOCGWINSZ, fionbio, fionclex, fioclex)),
		},
		olderCalls(),
	)
}

// A thread with descriptors of its own could hide files from the count of disk use.
const threadFlags = unix.CLONE_THREAD | unix.CLONE_FILES

const fionbio, fionclex, fioclex = 0x5421, 0x5450, 0x5451

// Before Linux 6.2, Landlock lets O_TRUNC empty a file that is not opened for writing.
func truncatesOnlyToWrite(flags uint32) condition {
	return condition{flags, unix.O_ACCMODE | unix.O_TRUNC, []uint32{
		unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_WRONLY | unix.O_TRUNC, unix.O_RDWR | unix.O_TRUNC,
	}}
}
