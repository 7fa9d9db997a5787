// Package xla compiles and runs graphs on a device, through a PJRT plugin.
package xla

/*
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

// A goroutine moves between threads, and each would otherwise keep a heap of its own.
// This must run before Go starts any.
__attribute__((constructor)) static void use_one_heap(void) { mallopt(M_ARENA_MAX, 1); }

// XLA allocates and frees its buffers on every call. By default glibc hands large ones back to
// the kernel, and faulting them in again can cost as much as the arithmetic.
static void keep_freed_memory(size_t expected) {
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, -1);
	// The heap grows once, to ask for huge pages. What is never touched takes no memory.
	void *volatile heap = malloc(expected);
	if (heap) madvise((void *)((uintptr_t)heap & ~(uintptr_t)0xFFFF) + 0x10000, expected - 0x10000, MADV_HUGEPAGE);
	free(heap);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/gomlx/gopjrt/pjrt"
	"golang.org/x/sys/cpu"

	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// Device is one processor or GPU. It is for one goroutine at a time, but each of its peers may have another.
type Device struct {
	*platform
	number  int
	offline *Offline // in place of client
}

// A platform is what devices that were opened together share.
type platform struct {
	client *pjrt.Client
	plugin plugin.Plugin
	peers  []*Device
	memory int // of each
	cpu    bool

	compiling sync.Mutex
	programs  map[any]*Program
}

func (p *platform) devices(count int) *Device {
	p.programs = map[any]*Program{}
	for number := range count {
		p.peers = append(p.peers, &Device{platform: p, number: number})
	}
	return p.peers[0]
}

// Open starts count devices of the kind that --device names, and returns the first.
func Open(name string, count int) (*Device, error) {
	found, err := plugin.Find(name)
	if err != nil {
		return nil, err
	}
	if !found.CUDA {
		tuneMalloc()
	}
	setEnvironment(found)
	options := pjrt.NamedValuesMap{"cpu_device_count": int64(count)}
	if found.CUDA {
		if count > 1 && found.Index > 0 {
			return nil, errors.New("several devices start at cuda:0; choose them with CUDA_VISIBLE_DEVICES")
		}
		var visible []int64
		for i := range count {
			visible = append(visible, int64(found.Index+i))
		}
		// Two stages share the card, so neither may take most of it in advance.
		options = pjrt.NamedValuesMap{"preallocate": false, "memory_fraction": float32(0.95), "visible_devices": visible}
	}
	var library *pjrt.Plugin
	if err = checkLibrary(found.Path); err == nil {
		library, err = pjrt.GetPlugin(found.Path)
	}
	if err != nil || library == nil {
		return nil, fmt.Errorf("%s does not load as a PJRT plugin (%w); run `rlpipe doctor`", found.Path, oneLine(err))
	}
	freeDroppedArenas(library)
	client, err := library.NewClient(options)
	if err != nil {
		return nil, fmt.Errorf("the plugin %s found no device (%w); run `rlpipe doctor`", found.Path, oneLine(err))
	}
	if client.NumDevices() < count {
		return nil, fmt.Errorf("%d devices are wanted, and the plugin %s finds %d", count, found.Path, client.NumDevices())
	}
	return (&platform{client: client, plugin: found, cpu: strings.EqualFold(client.Platform(), "cpu")}).devices(count), nil
}

var tuneMalloc = sync.OnceFunc(func() { C.keep_freed_memory(C.size_t(hostMemory(cgroupList, cgroupRoot) / 2)) })

// setEnvironment leaves the user's own settings in force: the last of XLA_FLAGS wins.
func setEnvironment(p plugin.Plugin) {
	setDefault("TF_CPP_MIN_LOG_LEVEL", "3") // XLA's errors reach us as values
	setDefault("GOPJRT_CUDA_CHECKS", "0")   // its guess at the CUDA folder misses pip's layout
	flags := ""
	if p.DataDir != "" {
		flags = fmt.Sprintf("--xla_gpu_cuda_data_dir=%q", p.DataDir)
	} else if pinned, _ := plugin.CPU.Path(); p.Path == pinned { // another version may die of a flag that it lacks
		flags = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1" // both halve the time to compile
	}
	if given := os.Getenv("XLA_FLAGS"); !strings.Contains(given, flags) && (given == "" || strings.HasPrefix(given, "-")) { // else it names a file
		_ = os.Setenv("XLA_FLAGS", flags+" "+given)
	}
}

func setDefault(variable, value string) {
	if _, set := os.LookupEnv(variable); !set {
		_ = os.Setenv(variable, value) // fails only for a malformed name
	}
}

// oneLine keeps the start of an error from XLA, which may go on with a whole program.
func oneLine(err error) error {
	if err == nil {
		return errors.New("no reason given")
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(line[:min(len(line), 500)])
}

// IsCPU reports whether the device is the host's processor.
func (d *Device) IsCPU() bool { return d.cpu }

// HasBF16 reports whether the device multiplies bfloat16 matrices in hardware.
func (d *Device) HasBF16() bool { return !d.IsCPU() || cpu.X86.HasAVX512BF16 }

func (d *Device) String() string {
	name := "cuda"
	if !d.plugin.CUDA {
		name = strings.ToLower(d.client.Platform())
	}
	switch {
	case len(d.peers) > 1:
		return fmt.Sprintf("%d %s devices", len(d.peers), name)
	case d.plugin.CUDA:
		return fmt.Sprintf("cuda:%d", d.plugin.Index)
	}
	return name
}
