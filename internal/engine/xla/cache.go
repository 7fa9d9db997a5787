package xla

// This file keeps executables on disk, so that a second start compiles nothing.
// Offline devices have no cache: what they compile was not tuned on a card, and must never run on one.

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/sys/diskcache"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// CacheVariable is the environment variable that names the cache's folder, or is CacheOff.
const (
	CacheVariable = "RLPIPE_PROGRAM_CACHE"
	CacheOff      = "off"
)

const (
	maxCacheBytes   = 2 << 30
	maxCacheEntries = 10_000 // a cluster's home folders often have a quota of files
)

// A programCache holds the executables of one compiler for one model of device.
type programCache struct {
	entries  *diskcache.Cache // nil if the cache is off
	compiler []byte           // describes all that an executable depends on, besides its text and options

	compiled, loaded int // see Device.ProgramCounts
}

// openCache must be called once the platform's client has been created.
func (p *platform) openCache() {
	dir := cacheDir()
	flags := readXLAFlags()
	wantsDumps := strings.Contains(flags, "--xla_dump_to") // XLA writes them only when it compiles
	if dir == "" || wantsDumps {
		return
	}
	p.cache.entries = &diskcache.Cache{Dir: dir, MaxBytes: maxCacheBytes, MaxEntries: maxCacheEntries}
	facts := []string{identifyFile(p.plugin.Path), p.client.Platform(), p.client.PlatformVersion(), p.model, flags}
	if p.isCPU {
		facts = append(facts, describeHost(len(p.peers))...)
	} else {
		facts = append(facts, describeCUDA(p.plugin)...)
	}
	p.cache.compiler = fmt.Appendf(nil, "%q", facts)
}

// cacheDir returns the cache's folder, or "" for none.
func cacheDir() string {
	dir := os.Getenv(CacheVariable)
	if dir == CacheOff || dir == "" && testing.Testing() { // a test must not fill the user's own cache
		return ""
	}
	if dir != "" {
		return dir
	}
	root, err := plugin.CacheRoot()
	if err != nil {
		return ""
	}
	return filepath.Join(root, "programs")
}

// readXLAFlags returns the flags that XLA_FLAGS holds, or those in the file that it names.
func readXLAFlags() string {
	flags := os.Getenv("XLA_FLAGS")
	text, err := os.ReadFile(flags)
	if err != nil {
		return flags
	}
	return string(text)
}

// identifyFile returns a text that changes when a file is replaced. A plugin is too large to hash at every start.
func identifyFile(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return path
	}
	return fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano())
}

// describeHost lists what the CPU's compiler looks at. The machines of a cluster may differ and share one cache.
func describeHost(devices int) []string {
	// XLA divides loops among its threads when it compiles.
	facts := []string{runtime.GOARCH, fmt.Sprint(runtime.NumCPU(), devices), os.Getenv("PJRT_NPROC")}

	fields := []string{"vendor_id", "cpu family", "model", "flags", "CPU implementer", "CPU part", "Features"}
	info, _ := os.ReadFile("/proc/cpuinfo")
	firstCore, _, _ := strings.Cut(string(info), "\n\n")
	for line := range strings.Lines(firstCore) {
		field, _, _ := strings.Cut(line, ":")
		if slices.Contains(fields, strings.TrimSpace(field)) {
			facts = append(facts, line)
		}
	}
	return facts
}

// describeCUDA lists what a GPU's compiler uses besides the plugin.
func describeCUDA(p plugin.Plugin) []string {
	driver, _ := os.ReadFile("/proc/driver/nvidia/version")
	return []string{
		string(driver),
		identifyFile(filepath.Join(p.DataDir, "bin", "ptxas")),
		os.Getenv("NVIDIA_TF32_OVERRIDE"),
	}
}

// executableFor loads a program from the cache, or else compiles it and stores it there. The caller holds programsMu.
func (p *platform) executableFor(stablehlo string, options compileOptions) (*executable, error) {
	encoded, err := options.encode()
	if err != nil {
		return nil, err
	}
	cache := &p.cache
	key := diskcache.KeyOf(cache.compiler, encoded, []byte(stablehlo))
	if serialized, found := cache.get(key); found {
		e, err := p.loadExecutable(serialized, encoded, options.portable)
		if err == nil { // an entry that the plugin refuses is made again, as a damaged one is
			cache.loaded++
			return e, nil
		}
	}
	e, err := p.compileExecutable(stablehlo, encoded, options.portable)
	if err != nil {
		return nil, err
	}
	cache.compiled++
	cache.put(key, e)
	return e, nil
}

func (c *programCache) get(key diskcache.Key) (serialized []byte, found bool) {
	if c.entries == nil {
		return nil, false
	}
	return c.entries.Get(key)
}

func (c *programCache) put(key diskcache.Key, e *executable) {
	if c.entries == nil {
		return
	}
	serialized, err := e.serialize()
	if err == nil { // not every plugin can serialize
		c.entries.Put(key, serialized)
	}
}

// ProgramCounts returns how many programs the device and its peers have compiled, and how many came from the disk.
func (d *Device) ProgramCounts() (compiled, loaded int) {
	d.programsMu.Lock()
	defer d.programsMu.Unlock()
	return d.cache.compiled, d.cache.loaded
}
