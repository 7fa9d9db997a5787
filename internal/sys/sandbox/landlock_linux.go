//go:build amd64 || arm64

package sandbox

// This file limits the files that a program can reach, with Landlock.

import (
	"errors"
	"fmt"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readOnlyAccess = llsyscall.AccessFSExecute | llsyscall.AccessFSReadFile | llsyscall.AccessFSReadDir

	// readWriteAccess leaves out executing files, and making links, devices, pipes and sockets.
	readWriteAccess = llsyscall.AccessFSReadFile | llsyscall.AccessFSReadDir |
		llsyscall.AccessFSWriteFile | llsyscall.AccessFSTruncate | llsyscall.AccessFSRefer |
		llsyscall.AccessFSMakeReg | llsyscall.AccessFSMakeDir |
		llsyscall.AccessFSRemoveFile | llsyscall.AccessFSRemoveDir

	// fileAccess is all that Landlock lets a rule grant on a path that is not a folder.
	fileAccess = llsyscall.AccessFSExecute | llsyscall.AccessFSReadFile |
		llsyscall.AccessFSWriteFile | llsyscall.AccessFSTruncate
)

// landlockConfig returns the kinds of access that this kernel can deny, up to version 3 of Landlock.
// Later versions add sockets, signals and ioctl, which the seccomp filter denies on every kernel alike.
//
// It does not use go-landlock's BestEffort, which restricts nothing at all on version 1
// if a rule allows moving files between folders.
func landlockConfig() (landlock.Config, error) {
	version, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return landlock.Config{}, fmt.Errorf("this kernel offers no Landlock, which came with Linux 5.13 (%w)", err)
	}
	switch version {
	case 1:
		return landlock.V1, nil
	case 2:
		return landlock.V2, nil
	default:
		return landlock.V3, nil
	}
}

// restrictFiles denies the calling thread every file except its working folder and the given paths.
// It leaves the other threads alone, because the exec that follows ends them.
func restrictFiles(config landlock.Config, readable, writable []string) error {
	readRules, err := pathRules(config, readOnlyAccess, append([]string{"/dev/urandom"}, readable...))
	if err != nil {
		return err
	}
	writeRules, err := pathRules(config, readWriteAccess, append([]string{".", os.DevNull}, writable...))
	if err != nil {
		return err
	}
	ruleset, flags, err := config.NewRulesetFD(append(readRules, writeRules...)...)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	return llsyscall.LandlockRestrictSelf(ruleset, flags)
}

// pathRules returns rules that grant access to paths. It skips the paths that this user cannot reach anyway.
func pathRules(config landlock.Config, access landlock.AccessFSSet, paths []string) ([]landlock.Rule, error) {
	var rules []landlock.Rule
	for _, path := range paths {
		info, err := os.Stat(path)
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) {
			continue
		}
		if err != nil {
			return nil, err
		}
		granted := access & config.HandledAccessFS
		if !info.IsDir() {
			granted &= fileAccess
		}
		rules = append(rules, landlock.PathAccess(granted, path).IgnoreIfMissing())
	}
	return rules, nil
}
