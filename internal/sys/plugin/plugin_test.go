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

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeFile writes an executable file with its folders, and returns its path.
func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(content), 0o777))
	return path
}

// useEmptyMachine hides all plugins, toolkits and drivers. Creating the file that it returns makes a driver appear.
func useEmptyMachine(t *testing.T) (driverFile string) {
	t.Helper()
	t.Setenv("RLPIPE_CACHE", t.TempDir())
	t.Setenv("RLPIPE_PLUGIN", "")
	t.Setenv("CUDA_HOME", "")
	t.Setenv("PATH", t.TempDir())
	drivers, toolkit := driverFiles, systemToolkit
	t.Cleanup(func() { driverFiles, systemToolkit = drivers, toolkit })
	systemToolkit = t.TempDir()
	driverFile = filepath.Join(t.TempDir(), "version")
	driverFiles = []string{driverFile}
	return driverFile
}

func installDir(t *testing.T, kind Kind) string {
	t.Helper()
	dir, err := kind.installDir()
	check(t, err)
	return dir
}

func wantOneLineError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q", err, want)
	}
}

func wantFound(t *testing.T, device string, want Plugin) {
	t.Helper()
	got, err := Find(device)
	if err != nil || got != want {
		t.Errorf("%s gives %+v, %v; want %+v", device, got, err, want)
	}
}

func wantNotFound(t *testing.T, device, message string) {
	t.Helper()
	_, err := Find(device)
	wantOneLineError(t, err, message)
}

func TestFindSaysHowToInstallAMissingPlugin(t *testing.T) {
	useEmptyMachine(t)
	wantNotFound(t, "auto", "run `rlpipe setup`")
	wantNotFound(t, "cuda:1", "run `rlpipe setup --cuda`")
}

func TestFindRefusesUnknownDevices(t *testing.T) {
	for _, device := range []string{"gpu", "cuda:", "cuda:-1", "cpu:0"} {
		wantNotFound(t, device, "use auto, cpu, cuda or cuda:N")
	}
}

func TestAutoChoosesCUDAOnlyWithItsPluginAndADriver(t *testing.T) {
	driverFile := useEmptyMachine(t)
	cpu := Plugin{Path: writeFile(t, filepath.Join(installDir(t, CPU), CPU.library), "")}
	writeFile(t, driverFile, "")
	wantFound(t, "auto", cpu)

	cuda := Plugin{
		Path:    writeFile(t, filepath.Join(installDir(t, CUDA), CUDA.library), ""),
		CUDA:    true,
		DataDir: filepath.Join(installDir(t, CUDA), "nvidia/cu13"),
	}
	writeToolkit(t, cuda.DataDir)
	wantFound(t, "auto", cuda)
	wantFound(t, "cpu", cpu)

	check(t, os.Remove(driverFile))
	wantFound(t, "auto", cpu)
	cuda.Index = 3
	wantFound(t, "cuda:3", cuda)
}

func TestUsersPluginTakesPrecedence(t *testing.T) {
	useEmptyMachine(t)
	installed := writeFile(t, filepath.Join(installDir(t, CPU), CPU.library), "")
	t.Chdir(t.TempDir())
	t.Setenv("RLPIPE_PLUGIN", "own.so")
	wantNotFound(t, "auto", "RLPIPE_PLUGIN names")

	own, err := filepath.Abs(writeFile(t, "own.so", ""))
	check(t, err)
	wantFound(t, "auto", Plugin{Path: own})
	wantFound(t, "cuda:1", Plugin{Path: own, CUDA: true, Index: 1})

	t.Setenv("RLPIPE_PLUGIN", installed)
	wantNotFound(t, "cuda", "not for the device cuda")
}

// fakePip "downloads" the file $WHEEL as the package fake==1.0.
const fakePip = `#!/bin/sh
if [ "$1" = --version ]; then
  exit
fi
if [ ! -f "$WHEEL" ]; then
  printf 'Retrying\nERROR: No matching distribution\n' >&2
  exit 1
fi
while [ "$1" != --dest ]; do
  shift
done
[ "$3" = fake==1.0 ] && mkdir "$2" && cp "$WHEEL" "$2"
`

// fakeKind returns a plugin whose wheel holds files. It puts a broken pip on PATH, and a pip3 that serves the wheel.
func fakeKind(t *testing.T, files map[string]fs.FileMode) Kind {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, mode := range files {
		header := &zip.FileHeader{Name: name}
		header.SetMode(mode)
		entry, err := w.CreateHeader(header)
		check(t, err)
		fmt.Fprint(entry, "content of ", name)
	}
	check(t, w.Close())

	bin := t.TempDir()
	t.Setenv("WHEEL", writeFile(t, filepath.Join(bin, "fake.whl"), archive.String()))
	writeFile(t, filepath.Join(bin, "pip"), "#!/bin/sh\nexit 127\n")
	writeFile(t, filepath.Join(bin, "pip3"), fakePip)
	t.Setenv("PATH", bin+":/usr/bin:/bin")

	sum := fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
	return Kind{
		name:         "fake",
		wheels:       []wheel{{name: "fake", version: "1.0", sha256AMD64: sum, sha256ARM64: sum}},
		library:      "lib/plugin.so",
		setupCommand: "rlpipe setup",
	}
}

func ignoreProgress(string) {}

func cacheEntries() []string {
	entries, _ := filepath.Glob(filepath.Join(os.Getenv("RLPIPE_CACHE"), "plugins/*"))
	return entries
}

func TestInstallCanRunConcurrentlyAndAgain(t *testing.T) {
	useEmptyMachine(t)
	kind := fakeKind(t, map[string]fs.FileMode{"lib/plugin.so": 0o644, "bin/ptxas": 0o755})
	install := func() {
		path, err := kind.Install(t.Context(), ignoreProgress)
		content, _ := os.ReadFile(path)
		if err != nil || string(content) != "content of lib/plugin.so" {
			t.Errorf("installed %q, %v", content, err)
		}
	}
	var installs sync.WaitGroup
	for range 3 {
		installs.Go(install)
	}
	installs.Wait()

	ptxas, err := os.Stat(filepath.Join(installDir(t, kind), "bin/ptxas"))
	check(t, err)
	if ptxas.Mode()&0o100 == 0 || len(cacheEntries()) != 1 {
		t.Errorf("ptxas has the mode %v, and the cache holds %v", ptxas.Mode(), cacheEntries())
	}

	// A damaged plugin is installed again.
	check(t, os.Remove(filepath.Join(installDir(t, kind), kind.library)))
	install()

	// An installed plugin needs no pip.
	t.Setenv("PATH", "")
	install()
}

func TestFailedInstallLeavesNothing(t *testing.T) {
	goodFiles := map[string]fs.FileMode{"lib/plugin.so": 0o644}
	for _, c := range []struct {
		want  string
		files map[string]fs.FileMode
		spoil func()
	}{
		{
			want:  "not the pinned",
			files: goodFiles,
			spoil: func() { writeFile(t, os.Getenv("WHEEL"), "another wheel") },
		},
		{
			want:  `pip failed with "ERROR: No matching distribution"`,
			files: goodFiles,
			spoil: func() { t.Setenv("WHEEL", "") },
		},
		{want: "install pip", files: goodFiles, spoil: func() { t.Setenv("PATH", "") }},
		{want: `unsafe file "../../escape"`, files: map[string]fs.FileMode{"../../escape": 0o644}},
		{want: `unsafe file "link"`, files: map[string]fs.FileMode{"link": fs.ModeSymlink | 0o777}},
		{want: "holds no lib/plugin.so", files: map[string]fs.FileMode{"other": 0o644}},
	} {
		useEmptyMachine(t)
		kind := fakeKind(t, c.files)
		if c.spoil != nil {
			c.spoil()
		}
		_, err := kind.Install(t.Context(), ignoreProgress)
		wantOneLineError(t, err, c.want)
		if len(cacheEntries()) != 0 {
			t.Errorf("%s: the cache holds %v", c.want, cacheEntries())
		}
	}
}
