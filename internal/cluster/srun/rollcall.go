package srun

import (
	"fmt"
	"time"
)

// RollCall marks a task as present at an event, and waits for the first count tasks to do the same.
// It returns an error that names the first of them that has not done so after patience.
func (s Store) RollCall(event string, task, count int, patience time.Duration) error {
	const pause = 100 * time.Millisecond
	keyOf := func(task int) string { return fmt.Sprint(event, " ", task) }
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
