package xla

// This file describes the devices that train one model together, which may belong to several processes.

import (
	"errors"
	"fmt"
)

// A Mesh is the devices of all ranks. Each device is a replica, and the replicas are numbered rank by rank.
//
// Every rank must call a mesh's collectives in the same order, with tensors of the same names and shapes.
// XLA carries them out, on GPUs with NCCL. Its CPU plugin cannot reach another process, so there a [HostGroup] does.
type Mesh struct{ device *Device }

// A HostGroup has collectives on the memory of the ranks' hosts, as MPI does.
type HostGroup interface {
	messenger
	// Rank returns this process's number, and the number of ranks.
	Rank() (index, count int)
	// ReduceScatter sums whole over the ranks, cuts the sum into equal parts, and writes this rank's to part.
	ReduceScatter(whole, part []float32) error
	// AllReduce replaces values by their sums over the ranks.
	AllReduce(values []float32) error
}

// rankState is what a platform knows of the other ranks, besides what its plugin does.
type rankState struct {
	host      HostGroup // nil if XLA reaches every replica
	abandoned error
}

// Mesh returns the mesh that the device is part of. A device that was opened alone is a mesh of one.
func (d *Device) Mesh() Mesh { return Mesh{device: d.peers[0]} }

// JoinHosts makes a CPU device one replica of a mesh, in which each rank of the group has one.
func (d *Device) JoinHosts(group HostGroup) error {
	if !d.isCPU || len(d.peers) > 1 {
		return errors.New("ranks on CPUs have one device each")
	}
	d.ranks.host = group
	return nil
}

func (m Mesh) host() HostGroup { return m.device.ranks.host }

// Local returns this rank's devices.
func (m Mesh) Local() []*Device { return m.device.peers }

// Rank returns this process's number, and the number of ranks.
func (m Mesh) Rank() (index, count int) {
	if m.host() != nil {
		return m.host().Rank()
	}
	first, total := m.device.Replicas()
	return first / len(m.Local()), total / len(m.Local())
}

// Ranks returns the number of ranks.
func (m Mesh) Ranks() int {
	_, count := m.Rank()
	return count
}

// Size returns the number of replicas.
func (m Mesh) Size() int { return m.Ranks() * len(m.Local()) }

// FirstLocal returns the replica number of this rank's first device.
func (m Mesh) FirstLocal() int {
	index, _ := m.Rank()
	return index * len(m.Local())
}

// Leads reports whether this process is rank 0.
func (m Mesh) Leads() bool { return m.FirstLocal() == 0 }

// Abandon makes every later collective fail. A rank calls it after a failure that the others do not know of.
// They are then waiting in another collective than its next one, and would never answer, or answer with other data.
func (m Mesh) Abandon(cause error) {
	if m.Ranks() > 1 && m.Err() == nil {
		m.device.ranks.abandoned = fmt.Errorf("the ranks cannot go on together: %w", cause)
	}
}

// Err returns an error once the mesh has been abandoned.
func (m Mesh) Err() error { return m.device.ranks.abandoned }
