package sandbox

import "golang.org/x/sys/unix"

const nativeArchitecture = unix.AUDIT_ARCH_AARCH64

// legacySyscalls returns nothing, because AArch64 never had the older forms of the allowed calls.
func legacySyscalls() []rule { return nil }
