package adapter

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// An exported adapter may be published, so its config names a local base model only by a relative path.
// To find that model from any working folder, rlpipe keeps a symlink to it in the user's cache.
// The symlink's name is a hash of the adapter's weights.

// LinkBase records in the cache that the base model of the adapter in dir is the folder base.
func LinkBase(dir, base string) error {
	link, err := baseLink(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
		return err
	}
	_ = os.Remove(link) // if the old link cannot be removed, Symlink returns an error
	return os.Symlink(base, link)
}

// linkedBase returns the folder that LinkBase recorded for the adapter in dir, or "" if the link or the folder is gone.
func linkedBase(dir string) string {
	link, err := baseLink(dir)
	if err != nil {
		return ""
	}
	if _, err := os.Stat(link); err != nil {
		return ""
	}
	base, _ := os.Readlink(link)
	return base
}

func baseLink(dir string) (string, error) {
	cache, err := plugin.CacheRoot()
	if err != nil {
		return "", err
	}
	weights, err := os.Open(filepath.Join(dir, WeightsFile))
	if err != nil {
		return "", err
	}
	defer weights.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, weights); err != nil {
		return "", err
	}
	return filepath.Join(cache, "bases", fmt.Sprintf("%.16x", hash.Sum(nil))), nil
}
