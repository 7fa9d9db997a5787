//go:build amd64 || arm64

package sandbox

// This file is the list of system calls that a sandboxed program may make.

import (
	"slices"

	"golang.org/x/sys/unix"
)

// An execKey is a random secret that the launcher passes in two arguments which execve ignores.
// The filter allows execve only with the key, so the launcher can start the program, and the program can start nothing.
type execKey [2]uint32

// syscallRules returns the whole policy for the process pid. A system call that has no rule fails with ENOSYS.
// Landlock, and not this policy, decides which files the allowed calls can reach.
func syscallRules(pid uint32, key execKey) []rule {
	return slices.Concat(fakedSyscalls(), harmlessSyscalls(), restrictedSyscalls(pid, key), legacySyscalls())
}

// fakedSyscalls returns the calls that would reach outside the sandbox, but that ordinary programs cannot do without.
// The filter answers them itself, and the kernel does nothing.
func fakedSyscalls() []rule {
	return slices.Concat(
		// Python's Path.touch first asks to set a file's times to now, and creates the file only if that fails.
		fake(unix.ENOENT, allowIf(unix.SYS_UTIMENSAT, argIsOneOf(2, 0))),

		// Landlock does not govern modes, owners and times, so a program could change them on any file. These calls
		// report success, because shutil.copy gives up if they fail.
		fake(success, allow(
			unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
			unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR, unix.SYS_FLISTXATTR,
		)...),

		// A real lock on a library's file would hold up other processes. But SQLite needs its locks to succeed.
		fake(success, allow(unix.SYS_FLOCK)...),
		fake(success, allowIf(unix.SYS_FCNTL, argIsOneOf(1, unix.F_SETLK, unix.F_SETLKW))),
	)
}

// harmlessSyscalls returns the calls that are allowed with any arguments.
func harmlessSyscalls() []rule {
	return allow(
		// Memory.
		unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE,
		unix.SYS_MSYNC,

		// Descriptors that are already open.
		unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64,
		unix.SYS_LSEEK, unix.SYS_CLOSE, unix.SYS_DUP, unix.SYS_DUP3, unix.SYS_PIPE2, unix.SYS_FSTAT,
		unix.SYS_FTRUNCATE, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_GETDENTS64,
		unix.SYS_PPOLL, unix.SYS_PSELECT6, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT,

		// Paths.
		unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT,
		unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR, unix.SYS_UMASK, unix.SYS_STATFS, unix.SYS_FSTATFS,
		unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2,

		// The program's own threads and signals.
		unix.SYS_FUTEX, unix.SYS_SET_TID_ADDRESS, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ, unix.SYS_SCHED_YIELD,
		unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGSUSPEND,
		unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,

		// Clocks, and facts about the process and the machine.
		unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_NANOSLEEP,
		unix.SYS_GETTIMEOFDAY, unix.SYS_GETITIMER, unix.SYS_SETITIMER, unix.SYS_TIMES, unix.SYS_GETRUSAGE,
		unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID,
		unix.SYS_GETEGID, unix.SYS_UNAME, unix.SYS_SYSINFO, unix.SYS_GETRANDOM, unix.SYS_SCHED_GETAFFINITY,
		unix.SYS_GETRLIMIT, unix.SYS_SETRLIMIT,

		// Python's asyncio wakes itself through a socket pair, which is the only socket that a program can make.
		unix.SYS_SENDTO, unix.SYS_RECVFROM, unix.SYS_GETSOCKNAME,
	)
}

// These are constants of Linux that package unix does not name.
const (
	socketTypeMask = 0xf // the other bits of a socket's type are flags, such as SOCK_CLOEXEC
	ioctlFIONBIO   = 0x5421
	ioctlFIONCLEX  = 0x5450
	ioctlFIOCLEX   = 0x5451
)

// restrictedSyscalls returns the calls that are allowed only with certain arguments.
func restrictedSyscalls(pid uint32, key execKey) []rule {
	// A thread must share the table of descriptors, or it could hide files from the count of disk use.
	const threadFlags = unix.CLONE_THREAD | unix.CLONE_FILES
	return []rule{
		// Unlike a datagram socket, a connected stream socket cannot be pointed at another address.
		allowIf(unix.SYS_SOCKETPAIR, argIsOneOf(0, unix.AF_UNIX), argBitsAre(1, socketTypeMask, unix.SOCK_STREAM)),
		allowIf(unix.SYS_OPENAT, truncatesOnlyToWrite(2)),
		allowIf(unix.SYS_CLONE, argBitsAre(0, threadFlags, threadFlags)),
		allowIf(unix.SYS_EXECVE, argIsOneOf(3, key[0]), argIsOneOf(4, key[1])),
		allowIf(unix.SYS_KILL, argIsOneOf(0, pid)),
		allowIf(unix.SYS_TGKILL, argIsOneOf(0, pid)),
		allowIf(unix.SYS_PRLIMIT64, argIsOneOf(0, 0, pid)),
		// F_SETOWN is left out, because it sends signals to other processes.
		allowIf(unix.SYS_FCNTL, argIsOneOf(1,
			unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL, unix.F_GETLK,
		)),
		allowIf(unix.SYS_IOCTL, argIsOneOf(1, unix.TCGETS, unix.TIOCGWINSZ, ioctlFIONBIO, ioctlFIONCLEX, ioctlFIOCLEX)),
	}
}

// truncatesOnlyToWrite allows O_TRUNC only when a file is opened for writing. Index is the position of open's flags
// among its arguments. Before Linux 6.2, Landlock lets O_TRUNC empty a file that is opened only for reading.
func truncatesOnlyToWrite(index uint32) condition {
	return argBitsAre(index, unix.O_ACCMODE|unix.O_TRUNC,
		unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_WRONLY|unix.O_TRUNC, unix.O_RDWR|unix.O_TRUNC)
}
