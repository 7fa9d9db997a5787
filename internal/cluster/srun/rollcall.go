package srun

// This file tells the two meanings of Slurm's SIGTERM apart.
//
// Slurm sends it to all the tasks when the job is pre-empted, and they should then save together. It also sends it to
// the others when one has died, and kills them only half a minute later. They would spend that time waiting for it.

import (
	"fmt"
	"time"
)

// RollCall is for a task that has got SIGTERM. It marks the task as present, and waits for the first count tasks to
// do the same. It returns an error that names the first of them that has not done so after patience.
func (s Store) RollCall(task, count int, patience time.Duration) error {
	const pause = 100 * time.Millisecond
	keyOf := func(task int) string { return fmt.Sprint("present ", task) }
	deadline := time.Now().Add(patience)
	if err := s.Put(keyOf(task), nil); err != nil {
		return err
	}
	for other := 0; other < count; {
		_, present, err := s.TryGet(keyOf(other))
		switch {
		case err != nil:
			return err
		case present:
			other++
		case time.Now().After(deadline):
			return fmt.Errorf("rank %d does not answer", other)
		default:
			time.Sleep(pause)
		}
	}
	return nil
}
