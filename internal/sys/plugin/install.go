package plugin

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Install puts the plugin into the user's cache, unless it is there, and returns its library.
// Its folder appears whole or not at all, so several processes may install at once.
func (k Kind) Install(ctx context.Context, progress func(line string)) (string, error) {
	if path, err := k.Path(); err == nil {
		return path, nil
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return "", fmt.Errorf("XLA's plugins are built for Linux on x86-64 and AArch64, not %s/%s: name your own with RLPIPE_PLUGIN", runtime.GOOS, runtime.GOARCH)
	}
	pip, err := Pip(ctx)
	if err != nil {
		return "", err
	}
	dir, err := k.dir()
	if err != nil {
		return "", err
	}
	work, err := workDir(dir)
	if err != nil {
		return "", fmt.Errorf("%w: RLPIPE_CACHE moves the cache", err)
	}
	defer os.RemoveAll(work)
	staged := filepath.Join(work, "unpacked")
	for i, w := range k.wheels {
		progress(fmt.Sprintf("downloading %s %s with pip (%d of %d)", w.name, w.version, i+1, len(k.wheels)))
		if err := w.install(ctx, pip, filepath.Join(work, "download"), staged); err != nil {
			return "", fmt.Errorf("%s %s: %w", w.name, w.version, cmp.Or(ctx.Err(), err))
		}
	}
	if !isFile(filepath.Join(staged, k.library)) {
		return "", fmt.Errorf("%s holds no %s", k.wheels[0].name, k.library)
	}
	// A folder in the way is another process's finished work, or has lost its library.
	if os.Rename(staged, dir) != nil && !isFile(filepath.Join(dir, k.library)) {
		if err := cmp.Or(os.RemoveAll(dir), os.Rename(staged, dir)); err != nil {
			return "", err
		}
	}
	return k.Path()
}

// workDir makes a folder beside dir, and clears those that a killed install left a day or more ago.
func workDir(dir string) (string, error) {
	parent, prefix := filepath.Dir(dir), filepath.Base(dir)+".partial-"
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), prefix) && time.Since(info.ModTime()) > 24*time.Hour {
			os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
	return os.MkdirTemp(parent, prefix)
}

// Pip returns the first command that runs pip here.
func Pip(ctx context.Context) ([]string, error) {
	for _, pip := range [][]string{{"pip"}, {"pip3"}, {"python3", "-m", "pip"}} {
		if exec.CommandContext(ctx, pip[0], append(pip[1:], "--version")...).Run() == nil {
			return pip, nil
		}
	}
	return nil, cmp.Or(ctx.Err(), errors.New("found no working pip, pip3 or python3 -m pip: install pip (python3-pip on Debian), or name a plugin with RLPIPE_PLUGIN"))
}

func (w wheel) install(ctx context.Context, pip []string, scratch, into string) error {
	defer os.RemoveAll(scratch)
	args := slices.Concat(pip[1:], []string{"download", "--quiet", "--disable-pip-version-check", "--no-input",
		"--no-deps", "--only-binary", ":all:", "--dest", scratch, w.name + "==" + w.version})
	command := exec.CommandContext(ctx, pip[0], args...)
	command.WaitDelay = time.Second
	if output, err := command.CombinedOutput(); err != nil {
		lastLine := bytes.TrimSpace(output)
		lastLine = lastLine[bytes.LastIndexByte(lastLine, '\n')+1:]
		return fmt.Errorf("pip failed with %q: check the network and pip's index settings", cmp.Or(string(lastLine), err.Error()))
	}
	files, _ := os.ReadDir(scratch)
	if len(files) != 1 {
		return fmt.Errorf("pip fetched %d files instead of one", len(files))
	}
	f, err := os.Open(filepath.Join(scratch, files[0].Name()))
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, f)
	if err != nil {
		return err
	}
	got, want := hex.EncodeToString(hash.Sum(nil)), w.amd64
	if runtime.GOARCH == "arm64" {
		want = w.arm64
	}
	if got != want {
		return fmt.Errorf("%s has the SHA-256 %s, not the pinned %s, so nothing was installed: check pip's index settings", files[0].Name(), got, want)
	}
	return unpack(ctx, f, size, into)
}

func unpack(ctx context.Context, file io.ReaderAt, size int64, into string) error {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		if entry.Mode().IsDir() {
			continue
		}
		if !filepath.IsLocal(entry.Name) || !entry.Mode().IsRegular() {
			return fmt.Errorf("the wheel holds the unsafe file %q", entry.Name)
		}
		if err := cmp.Or(ctx.Err(), unpackFile(entry, filepath.Join(into, entry.Name))); err != nil {
			return err
		}
	}
	return nil
}

func unpackFile(entry *zip.File, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	in, err := entry.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666|entry.Mode()&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return cmp.Or(err, out.Sync(), out.Close())
}
