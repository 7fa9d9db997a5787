// Package xla compiles the programs of package graph and runs them on a CPU or a GPU.
// It is the only package that talks to PJRT, which is the C interface of an XLA plugin.
//
// Tensors live on a [Device] as [Buffer]s, in maps of type [Values]. A [Program] looks its arguments up there by name.
package xla

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/gomlx/gopjrt/pjrt"
	"golang.org/x/sys/cpu"

	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// A Device is one CPU or GPU. Its peers are the devices that were opened with it.
// Only one goroutine may run programs on a device at a time, but different peers may be used concurrently.
type Device struct {
	*platform
	number  int            // the device's index in peers
	cDevice unsafe.Pointer // a PJRT_Device
	queue   queue
	offline *offlineGPU // set in place of client for a device from OpenOffline

	isJoined bool // see Joined; if it is set, the fields above are not
}

// A platform is what the devices that were opened together share.
type platform struct {
	plugin  plugin.Plugin
	api     pluginAPI
	client  *pjrt.Client
	cClient unsafe.Pointer // the PJRT_Client inside client
	peers   []*Device
	joined  *Device // see Device.Joined
	model   string  // such as "NVIDIA H100 80GB HBM3"
	memory  int     // each device's memory in bytes, or 0 before Memory is first called
	share   share   // of a GPU's memory
	isCPU   bool
	timer   ProgramTimer

	firstReplica int   // see Device.Replicas
	replicas     int   // likewise
	replicaIDs   []int // XLA's id for the device of each replica

	ranks rankState // see Mesh

	topology unsafe.Pointer // a PJRT_TopologyDescription, which offline devices have in place of client
	observer Observer

	programsMu sync.Mutex // guards the fields below
	programs   map[programKey]*Program
	cache      programCache
}

// addDevices gives a new platform its devices, and returns the first.
func (p *platform) addDevices(count int) *Device {
	p.programs = map[programKey]*Program{}
	for number := range count {
		p.peers = append(p.peers, &Device{platform: p, number: number})
	}
	p.joined = &Device{platform: p, isJoined: true}
	return p.peers[0]
}

// Open starts count devices, and returns the first. Name is a value of --device, such as "cuda:1",
// and names the first.
func Open(name string, count int) (*Device, error) { return OpenRank(name, count, Rank{Count: 1}) }

// OpenRank is like Open for one of several processes, whose GPUs XLA joins with NCCL. It waits for the other ranks,
// which must open as many devices. The CPU plugin cannot join processes, so there the rank is ignored.
func OpenRank(name string, count int, rank Rank) (*Device, error) { return open(name, count, rank, 0) }

// OpenReserving is like Open, but takes reserve bytes of each GPU at once, and never more.
// If that is 0, or more than is free, it takes memory as Open does: when it is needed, up to what is free now.
func OpenReserving(name string, count, reserve int) (*Device, error) {
	return open(name, count, Rank{Count: 1}, reserve)
}

func open(name string, count int, rank Rank, reserve int) (*Device, error) {
	if err := rank.check(); err != nil {
		return nil, err
	}
	found, err := plugin.Find(name)
	if err != nil {
		return nil, err
	}
	if !found.CUDA || rank.Count == 1 {
		rank = Rank{Count: 1}
	}
	var memory share
	if found.CUDA {
		memory, err = chooseShare(found.Index, count, reserve)
	} else {
		tuneMalloc()
	}
	if err != nil {
		return nil, err
	}
	setEnvironment(found)

	api, err := loadAPI(found.Path)
	if err != nil {
		return nil, err
	}
	client, err := newClient(api, clientOptions(found, count, rank, memory), rank.Store)
	if err != nil {
		return nil, fmt.Errorf("the plugin %s found no device (%w); run `rlpipe doctor`", found.Path, firstLine(err))
	}
	if client.NumDevices() < count {
		return nil, fmt.Errorf("%d devices are wanted, and the plugin %s finds %d",
			count, found.Path, client.NumDevices())
	}

	p := &platform{
		plugin:  found,
		api:     api,
		client:  client,
		share:   memory,
		cClient: cPointer(client, "client", "c"),
		isCPU:   strings.EqualFold(client.Platform(), "cpu"),
	}
	first := p.addDevices(count)
	for _, d := range p.peers {
		d.cDevice = cPointer(d.pjrtDevice(), "cDevice")
	}
	if err := p.findReplicas(rank); err != nil {
		return nil, err
	}
	p.openCache()
	return first, nil
}

// findReplicas numbers the devices of all ranks, in the order of the ranks.
func (p *platform) findReplicas(rank Rank) error {
	count := len(p.peers)
	p.firstReplica = rank.Index * count
	p.replicas = rank.Count * count
	devices := p.client.AddressableDevices()[:count]
	if rank.Count > 1 {
		all, err := p.client.AllDevices()
		if err != nil {
			return firstLine(err)
		}
		if len(all) != p.replicas || cPointer(all[p.firstReplica], "cDevice") != p.peers[0].cDevice {
			return fmt.Errorf("the %d ranks have %d devices in all, and each must have %d", rank.Count, len(all), count)
		}
		devices = all
	}
	for replica, device := range devices {
		id, model, err := describe(p.api, device)
		if err != nil {
			return err
		}
		p.replicaIDs = append(p.replicaIDs, id)
		if replica == p.firstReplica {
			p.model = model
		}
	}
	return nil
}

// Replicas returns the replica number of the first peer, and the number of devices, over all ranks,
// that [Device.RunTogether] runs on and that XLA's collectives reach.
func (d *Device) Replicas() (first, total int) { return d.firstReplica, d.replicas }

func clientOptions(p plugin.Plugin, count int, rank Rank, memory share) pjrt.NamedValuesMap {
	if !p.CUDA {
		return pjrt.NamedValuesMap{"cpu_device_count": int64(count)}
	}
	var visible []int64
	for i := range count {
		visible = append(visible, int64(p.Index+i))
	}
	return pjrt.NamedValuesMap{
		"visible_devices": visible,
		"node_id":         int64(rank.Index),
		"num_nodes":       int64(rank.Count),
		"preallocate":     memory.reserved,
		"memory_fraction": float32(memory.fraction),
	}
}

// addedFlags is what setEnvironment has put in front of XLA_FLAGS. Another plugin would abort on those flags.
var (
	addedFlags   string
	addedFlagsMu sync.Mutex
)

// setEnvironment sets the variables that the plugin reads when it loads. The user's own settings stay in force.
func setEnvironment(p plugin.Plugin) {
	setDefault("TF_CPP_MIN_LOG_LEVEL", "3") // XLA need not log errors, since it also returns them
	if p.CUDA {
		setDefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID") // so that cuda:N is the GPU that nvidia-smi calls N
	}

	addedFlagsMu.Lock()
	defer addedFlagsMu.Unlock()
	userFlags := strings.TrimSpace(strings.TrimPrefix(os.Getenv("XLA_FLAGS"), addedFlags))
	namesAFile := userFlags != "" && !strings.HasPrefix(userFlags, "-")
	if !namesAFile {
		addedFlags = xlaFlags(p)
		flags := strings.TrimSpace(addedFlags + " " + userFlags) // of two values for one flag, XLA takes the last
		_ = os.Setenv("XLA_FLAGS", flags)
	}
}

func xlaFlags(p plugin.Plugin) string {
	if p.DataDir != "" {
		return fmt.Sprintf("--xla_gpu_cuda_data_dir=%q", p.DataDir)
	}
	// XLA aborts on a flag that it does not know, so only the plugin version that rlpipe pins gets these flags.
	pinned, _ := plugin.CPU.Path()
	if p.Path == pinned {
		// Together they halve the time to compile.
		return "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
	}
	return ""
}

func setDefault(variable, value string) {
	if _, isSet := os.LookupEnv(variable); !isSet {
		_ = os.Setenv(variable, value) // this fails only for a malformed name
	}
}

// firstLine shortens an error from XLA, which may go on to quote a whole program.
func firstLine(err error) error {
	const maxLength = 500
	if err == nil {
		return errors.New("no reason given")
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(line[:min(len(line), maxLength)])
}

// failure returns the error to report for one from compiling or running a program.
func (p *platform) failure(err error) error { return fmt.Errorf("XLA: %w", p.share.explain(err)) }

func (d *Device) pjrtDevice() *pjrt.Device { return d.client.AddressableDevices()[d.number] }

// IsCPU reports whether the device is the host's processor.
func (d *Device) IsCPU() bool { return d.isCPU }

// HasBF16 reports whether the device multiplies bfloat16 matrices in hardware.
func (d *Device) HasBF16() bool { return !d.IsCPU() || cpu.X86.HasAVX512BF16 }

// String names the device for messages, together with its peers if it has any.
func (d *Device) String() string {
	kind := "cuda"
	if !d.plugin.CUDA {
		kind = strings.ToLower(d.client.Platform())
	}
	switch {
	case len(d.peers) > 1:
		return fmt.Sprintf("%d %s devices", len(d.peers), kind)
	case d.plugin.CUDA:
		return fmt.Sprintf("cuda:%d", d.plugin.Index)
	}
	return kind
}
