package plugin

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o777); err != nil {
		t.Fatal(err)
	}
	return path
}

// emptyMachine has no plugin, and no driver until the returned file exists.
func emptyMachine(t *testing.T) (driver string) {
	t.Helper()
	t.Setenv("RLPIPE_CACHE", t.TempDir())
	t.Setenv("RLPIPE_PLUGIN", "")
	saved := driverFiles
	t.Cleanup(func() { driverFiles = saved })
	driverFiles = []string{filepath.Join(t.TempDir(), "version")}
	return driverFiles[0]
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q", err, want)
	}
}

func TestFind(t *testing.T) {
	driver := emptyMachine(t)
	finds := func(device string, want Plugin) {
		t.Helper()
		if got, err := Find(device); err != nil || got != want {
			t.Errorf("%s gives %+v, %v; want %+v", device, got, err, want)
		}
	}
	fails := func(device, want string) {
		t.Helper()
		_, err := Find(device)
		wantError(t, err, want)
	}
	fails("auto", "run `rlpipe setup`")
	fails("cuda:1", "run `rlpipe setup --cuda`")
	for _, device := range []string{"gpu", "cuda:", "cuda:-1", "cpu:0"} {
		fails(device, "use auto, cpu, cuda or cuda:N")
	}

	cpuDir, _ := CPU.dir()
	cpu := Plugin{Path: write(t, filepath.Join(cpuDir, CPU.library), "")}
	write(t, driver, "")
	finds("auto", cpu)

	cudaDir, _ := CUDA.dir()
	cuda := Plugin{Path: write(t, filepath.Join(cudaDir, CUDA.library), ""), CUDA: true, DataDir: filepath.Join(cudaDir, "nvidia/cu13")}
	write(t, filepath.Join(cuda.DataDir, "bin/ptxas"), "")
	finds("auto", cuda)
	finds("cpu", cpu)
	os.Remove(driver)
	finds("auto", cpu)
	cuda.Index = 3
	finds("cuda:3", cuda)

	t.Chdir(t.TempDir())
	t.Setenv("RLPIPE_PLUGIN", "own.so")
	fails("auto", "RLPIPE_PLUGIN names")
	own, _ := filepath.Abs(write(t, "own.so", ""))
	finds("auto", Plugin{Path: own})
	finds("cuda:1", Plugin{Path: own, CUDA: true, Index: 1})
	t.Setenv("RLPIPE_PLUGIN", cpu.Path)
	fails("cuda", "not for the device cuda")
}

// servedByFakePip returns a plugin whose wheel holds files, and makes pip3 fetch that wheel.
func servedByFakePip(t *testing.T, files map[string]fs.FileMode) Kind {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, mode := range files {
		header := &zip.FileHeader{Name: name}
		header.SetMode(mode)
		entry, err := w.CreateHeader(header)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(entry, "content of ", name)
	}
	w.Close()
	bin := t.TempDir()
	t.Setenv("WHEEL", write(t, filepath.Join(bin, "fake.whl"), archive.String()))
	write(t, filepath.Join(bin, "pip"), "#!/bin/sh\nexit 127\n")
	write(t, filepath.Join(bin, "pip3"), `#!/bin/sh
[ "$1" = --version ] && exit
[ -f "$WHEEL" ] || { printf 'Retrying\nERROR: No matching distribution\n' >&2; exit 1; }
while [ "$1" != --dest ]; do shift; done
[ "$3" = fake==1.0 ] && mkdir "$2" && cp "$WHEEL" "$2"
`)
	t.Setenv("PATH", bin+":/usr/bin:/bin")
	sum := fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
	return Kind{"fake", []wheel{{"fake", "1.0", sum, sum}}, "lib/plugin.so", "rlpipe setup"}
}

func quiet(string) {}

func cacheEntries() []string {
	entries, _ := filepath.Glob(filepath.Join(os.Getenv("RLPIPE_CACHE"), "plugins/*"))
	return entries
}

func TestInstall(t *testing.T) {
	emptyMachine(t)
	kind := servedByFakePip(t, map[string]fs.FileMode{"lib/plugin.so": 0o644, "bin/ptxas": 0o755})
	install := func() {
		path, err := kind.Install(t.Context(), quiet)
		if content, _ := os.ReadFile(path); err != nil || string(content) != "content of lib/plugin.so" {
			t.Errorf("installed %q, %v", content, err)
		}
	}
	var group sync.WaitGroup
	for range 3 {
		group.Go(install)
	}
	group.Wait()
	dir, _ := kind.dir()
	if info, err := os.Stat(filepath.Join(dir, "bin/ptxas")); err != nil || info.Mode()&0o100 == 0 || len(cacheEntries()) != 1 {
		t.Errorf("ptxas is %v, %v; the cache holds %v", info, err, cacheEntries())
	}

	os.Remove(filepath.Join(dir, kind.library))
	install()
	t.Setenv("PATH", "") // what is installed needs no pip
	install()
}

func TestFailedInstallLeavesNothing(t *testing.T) {
	good := map[string]fs.FileMode{"lib/plugin.so": 0o644}
	for _, c := range []struct {
		want  string
		files map[string]fs.FileMode
		spoil func()
	}{
		{"not the pinned", good, func() { write(t, os.Getenv("WHEEL"), "another wheel") }},
		{`pip failed with "ERROR: No matching distribution"`, good, func() { t.Setenv("WHEEL", "") }},
		{"install pip", good, func() { t.Setenv("PATH", "") }},
		{`unsafe file "../../escape"`, map[string]fs.FileMode{"../../escape": 0o644}, func() {}},
		{`unsafe file "link"`, map[string]fs.FileMode{"link": fs.ModeSymlink | 0o777}, func() {}},
		{"holds no lib/plugin.so", map[string]fs.FileMode{"other": 0o644}, func() {}},
	} {
		emptyMachine(t)
		kind := servedByFakePip(t, c.files)
		c.spoil()
		_, err := kind.Install(t.Context(), quiet)
		wantError(t, err, c.want)
		if left := cacheEntries(); len(left) != 0 {
			t.Errorf("%s: left %v", c.want, left)
		}
	}
}
