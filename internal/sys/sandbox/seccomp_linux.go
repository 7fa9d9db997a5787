//go:build amd64 || arm64

package sandbox

// This file compiles rules about system calls to a seccomp filter, which is a program in classic BPF.
//
// github.com/elastic/go-seccomp-bpf v1.6.0 cannot express the policy in syscalls_linux.go:
//
//   - Its default action cannot be ENOSYS, and it turns a faked success (errno 0) into EPERM.
//   - It gives the calls of a foreign architecture the default action, where we kill the process.
//   - After a condition fails, it compares the argument, and not the call's number, with the rules that follow.
//     A call can then be allowed by another call's rule.

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A rule decides one system call.
//
// An ordinary rule allows the call if its arguments meet all the conditions, and otherwise fails it with EPERM.
// A faked rule returns errno without making the call if the arguments meet the conditions, and otherwise leaves the
// call to later rules.
type rule struct {
	syscall    uint32
	conditions []condition
	faked      bool
	errno      unix.Errno
}

// success is the errno of a faked call that seems to have worked.
const success unix.Errno = 0

// A condition holds if the low 32 bits of an argument, after masking, equal one of the values.
type condition struct {
	index  uint32 // the argument's position, counted from 0
	mask   uint32
	values []uint32
}

func argIsOneOf(index uint32, values ...uint32) condition {
	return argBitsAre(index, math.MaxUint32, values...)
}

func argBitsAre(index, mask uint32, values ...uint32) condition {
	return condition{index: index, mask: mask, values: values}
}

// allow returns rules that allow the calls with any arguments.
func allow(syscalls ...uint32) []rule {
	rules := make([]rule, len(syscalls))
	for i, syscall := range syscalls {
		rules[i].syscall = syscall
	}
	return rules
}

func allowIf(syscall uint32, conditions ...condition) rule {
	return rule{syscall: syscall, conditions: conditions}
}

// fake changes rules so that they return errno wherever they would have allowed the call.
func fake(errno unix.Errno, rules ...rule) []rule {
	for i := range rules {
		rules[i].faked = true
		rules[i].errno = errno
	}
	return rules
}

// These are the offsets in the kernel's struct seccomp_data, on a little-endian machine.
const (
	syscallOffset      = 0
	architectureOffset = 4
	argumentsOffset    = 16
	argumentSize       = 8
)

// compileFilter returns the BPF program for rules.
//
// A call without a rule gets ENOSYS. The C library then falls back from a new call, such as clone3,
// to an older call whose arguments a filter can see.
func compileFilter(rules []rule) []unix.SockFilter {
	// Another architecture numbers its calls differently, so no rule would mean what it says.
	filter := []unix.SockFilter{
		bpfLoad(architectureOffset),
		bpfSkipIfEqual(nativeArchitecture, 1),
		bpfReturn(unix.SECCOMP_RET_KILL_PROCESS),
	}
	for _, r := range rules {
		body := r.compile()
		filter = append(filter, bpfLoad(syscallOffset), bpfSkipUnlessEqual(r.syscall, len(body)))
		filter = append(filter, body...)
	}
	return append(filter, bpfReturnErrno(unix.ENOSYS))
}

// compile returns the instructions that run once the call's number has matched. It builds them from the end,
// so that each condition knows how far it is to the next rule.
func (r rule) compile() []unix.SockFilter {
	body := []unix.SockFilter{bpfReturn(unix.SECCOMP_RET_ALLOW)}
	if r.faked {
		body[0] = bpfReturnErrno(r.errno)
	}
	for _, c := range slices.Backward(r.conditions) {
		test := []unix.SockFilter{bpfLoad(argumentsOffset + argumentSize*c.index), bpfAnd(c.mask)}
		for i, value := range c.values {
			// A match skips the other values, and the instruction for a mismatch.
			test = append(test, bpfSkipIfEqual(value, len(c.values)-i))
		}
		mismatch := bpfReturnErrno(unix.EPERM)
		if r.faked {
			mismatch = bpfSkip(len(body))
		}
		body = slices.Concat(test, []unix.SockFilter{mismatch}, body)
	}
	return body
}

// These functions make the instructions. BPF has one accumulator, and jumps forward by a count of instructions.

func bpfLoad(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func bpfAnd(mask uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask}
}

func bpfSkip(count int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(count)}
}

func bpfSkipIfEqual(value uint32, count int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(count)}
}

func bpfSkipUnlessEqual(value uint32, count int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: uint8(count)}
}

func bpfReturn(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

func bpfReturnErrno(errno unix.Errno) unix.SockFilter {
	return bpfReturn(unix.SECCOMP_RET_ERRNO | uint32(errno))
}

// installFilter applies a filter to the calling thread, irreversibly. Flags are those of seccomp(2).
func installFilter(filter []unix.SockFilter, flags uintptr) error {
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return errno
	}
	return nil
}

// checkSeccomp returns an error if the kernel has no seccomp filters. It passes a null pointer as the filter. Only a
// kernel that supports filters tries to read the pointer, and fails with EFAULT.
func checkSeccomp() error {
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, 0)
	if errno != unix.EFAULT {
		return fmt.Errorf("this kernel offers no seccomp filters (%w)", errno)
	}
	return nil
}
