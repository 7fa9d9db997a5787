//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A rule allows a system call whose arguments meet all its conditions.
type rule struct {
	call       uint32
	conditions []condition
	// pretend answers the call with errno, which may be 0, and does not make it. Where the conditions
	// are not met, later rules decide.
	pretend bool
	errno   unix.Errno
}

// A condition wants the low 32 bits of an argument, masked, to be one of some values.
type condition struct {
	argument, mask uint32
	values         []uint32
}

func oneOf(argument uint32, values ...uint32) condition {
	return condition{argument, ^uint32(0), values}
}

func when(call uint32, conditions ...condition) rule {
	return rule{call: call, conditions: conditions}
}

func always(calls ...uint32) []rule {
	rules := make([]rule, len(calls))
	for i, call := range calls {
		rules[i].call = call
	}
	return rules
}

func pretend(errno unix.Errno, rules ...rule) []rule {
	for i := range rules {
		rules[i].pretend = true
		rules[i].errno = errno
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
	filter := []unix.SockFilter{load(architectureAt), skip(architecture, 1, 0), decide(unix.SECCOMP_RET_KILL_PROCESS)}
	for _, r := range rules {
		body := r.compile()
		filter = append(filter, load(callAt), skip(r.call, 0, len(body)))
		filter = append(filter, body...)
	}
	return append(filter, refuse(unix.ENOSYS))
}

// compile returns the instructions for a call that the rule names. They are built from the end, so that
// a condition knows how far to jump to reach the next rule.
func (r rule) compile() []unix.SockFilter {
	body := []unix.SockFilter{decide(unix.SECCOMP_RET_ALLOW)}
	if r.pretend {
		body[0] = refuse(r.errno)
	}
	for _, c := range slices.Backward(r.conditions) {
		test := []unix.SockFilter{
			load(argumentsAt + 8*c.argument),
			{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: c.mask},
		}
		for i, value := range c.values {
			test = append(test, skip(value, len(c.values)-i, 0))
		}
		unmet := refuse(unix.EPERM)
		if r.pretend {
			unmet = unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(body))}
		}
		body = slices.Concat(test, []unix.SockFilter{unmet}, body)
	}
	return body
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
