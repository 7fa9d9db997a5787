package train

// This file takes micro-batches through the model on several devices at once.
//
// Each trained weight lives on one device, with its gradient and its moments.
// A program on another device makes a temporary copy of the weight for each run.

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// A parallelBatch has one micro-batch for each device, or fewer at the end.
type parallelBatch []*microBatch

// eachParallelBatch uploads one parallel batch at a time, passes the batch to work, and then frees it.
func eachParallelBatch(
	m *model.Model,
	microBatches [][]*Example,
	optionsFor func(examples []*Example) programOptions,
	work func(parallelBatch) error,
) error {
	devices := m.Device.Peers()
	for chunk := range slices.Chunk(microBatches, len(devices)) {
		var batch parallelBatch
		for i, examples := range chunk {
			batch = append(batch, newMicroBatch(m, devices[i], examples, optionsFor(examples)))
		}
		err := work(batch)
		for _, b := range batch {
			b.free()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// onEachDevice runs work for all the micro-batches at once.
func (p parallelBatch) onEachDevice(work func(i int, b *microBatch) error) error {
	if len(p) == 1 {
		return work(0, p[0])
	}
	var all errgroup.Group
	for i, b := range p {
		all.Go(func() error { return work(i, b) })
	}
	return all.Wait()
}
