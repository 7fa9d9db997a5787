package xla

// This file keeps track of the programs that a device has been given and may not have finished.

import (
	"cmp"
	"sync"
)

// gpuQueueLength is how many programs the host may be ahead of a GPU. Each holds its uploads until it has run.
const gpuQueueLength = 32

// A queue holds the events of a device's latest programs, oldest first.
type queue struct {
	mu     sync.Mutex
	events []event
}

// enqueue records a program that has been started, and waits if the host is too far ahead.
// It returns the failure of an earlier program, which would go unnoticed if nothing read that program's results.
//
// The host is never ahead of a CPU, where the error is that of the program itself: the C kernels of all programs
// share their threads, and [Buffer.Data] lends out memory that the next program may overwrite.
func (d *Device) enqueue(finished event) error {
	if d.isCPU {
		return d.await(finished)
	}
	d.queue.mu.Lock()
	defer d.queue.mu.Unlock()
	d.queue.events = append(d.queue.events, finished)
	return d.shortenQueue(gpuQueueLength)
}

// shortenQueue waits for all but the latest programs, and returns the first failure among them.
func (d *Device) shortenQueue(length int) (failed error) {
	q := &d.queue
	for len(q.events) > length {
		failed = cmp.Or(failed, d.await(q.events[0]))
		q.events = q.events[1:]
	}
	return failed
}

// Wait waits until the device and its peers have finished their programs, as a timing must.
// It returns the first failure that has not yet been reported, by Run, by Wait or by reading a buffer.
func (d *Device) Wait() error {
	var failed error
	for _, peer := range d.peers {
		failed = cmp.Or(failed, peer.drainQueue())
	}
	if failed != nil {
		return d.failure(failed)
	}
	return nil
}

func (d *Device) drainQueue() error {
	d.queue.mu.Lock()
	defer d.queue.mu.Unlock()
	return d.shortenQueue(0)
}
