package adapter

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// An exported adapter gets published, so it names a local base model by a relative path only.
// A link in the user's cache, named after the adapter's weights, finds the model from any working folder.

// LinkBase notes that the adapter in dir belongs to the model in the folder base.
func LinkBase(dir, base string) error {
	link, err := baseLink(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
		return err
	}
	_ = os.Remove(link) // if an old link stays, Symlink says so
	return os.Symlink(base, link)
}

// linkedBase is empty if no link leads to a model for the adapter in dir.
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
	cache := os.Getenv("RLPIPE_CACHE")
	if cache == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		cache = filepath.Join(user, "rlpipe")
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
