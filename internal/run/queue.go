package run

// A writeQueue runs writes one after another, and none after one that has failed. Only one goroutine may use it.
type writeQueue struct {
	// explain turns the first failure into the error that the queue returns from then on.
	// It may be replaced only while the queue is empty.
	explain func(error) error

	done chan struct{} // is closed when the newest background write has ended; nil if there has been none
	err  error
}

// later runs write in the background, after the writes before it.
func (q *writeQueue) later(write func() error) {
	previous := q.done
	done := make(chan struct{})
	q.done = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		q.run(write)
	}()
}

// now waits for the writes before, and runs write on the caller's goroutine.
func (q *writeQueue) now(write func() error) error {
	if q.wait() == nil {
		q.run(write)
	}
	return q.err
}

// wait returns when the queue is empty.
func (q *writeQueue) wait() error {
	if q.done != nil {
		<-q.done
	}
	return q.err
}

func (q *writeQueue) run(write func() error) {
	if q.err != nil {
		return
	}
	if err := write(); err != nil {
		q.err = q.explain(err)
	}
}
