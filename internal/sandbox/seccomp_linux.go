//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A rule allows a system call whose arguments meet all its conditions.
type rule struct {
	call       uint32
	conditions []condition
}

// A condition wants the low 32 bits of an argument, masked, to be one of some values.
type condition struct {
	argument, mask uint32
	values         []uint32
}

func oneOf(argument uint32, values ...uint32) condition {
	return condition{argument, ^uint32(0), values}
}

func when(call uint32, conditions ...condition) rule { return rule{call, conditions} }

func always(calls ...uint32) []rule {
	rules := make([]rule, len(calls))
	for i, call := range calls {
		rules[i].call = call
	}
	return rules
}

// Places in struct seccomp_data, on a little-endian machine.
const callAt, architectureAt, argumentsAt = 0, 4, 16

func load(at uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: at}
}

func skip(value uint32, ifEqual, otherwise int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(ifEqual), Jf: uint8(otherwise)}
}

func decide(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

func refuse(errno unix.Errno) unix.SockFilter { return decide(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// compileFilter returns a BPF program. A call without a rule gets ENOSYS, on which the C library falls
// back from a new call, such as clone3, to an old one whose arguments a filter can see.
func compileFilter(rules []rule) []unix.SockFilter {
	filter := []unix.SockFilter{
		load(architectureAt), skip(architecture, 1, 0), decide(unix.SECCOMP_RET_KILL_PROCESS), load(callAt),
	}
	for _, r := range rules {
		var body []unix.SockFilter
		for _, c := range r.conditions {
			body = append(body, load(argumentsAt+8*c.argument), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: c.mask})
			for i, value := range c.values {
				body = append(body, skip(value, len(c.values)-i, 0))
			}
			body = append(body, refuse(unix.EPERM))
		}
		body = append(body, decide(unix.SECCOMP_RET_ALLOW))
		filter = append(append(filter, skip(r.call, 0, len(body))), body...)
	}
	return append(filter, refuse(unix.ENOSYS))
}

func installFilter(filter []unix.SockFilter, flags uintptr) error {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// seccompAvailable offers a null filter, which a kernel that has filters tries to read.
func seccompAvailable() error {
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, 0); errno != unix.EFAULT {
		return fmt.Errorf("this kernel offers no seccomp filters (%w)", errno)
	}
	return nil
}
