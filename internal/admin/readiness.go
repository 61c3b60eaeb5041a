package admin

import (
	"errors"
	"sync"
	"time"
)

// readyWithin keeps the page live while a check waits for brokers that drop packets.
const readyWithin = time.Second

var errNoAnswerYet = errors.New("no broker has answered yet")

// readiness runs one check at a time, and has the last result for whoever cannot wait.
type readiness struct {
	mu   sync.Mutex
	last error
	// running is nil between checks, and is closed when one ends.
	running chan struct{}
}

func (r *readiness) await(check func() error) error {
	select {
	case <-r.start(check):
	case <-time.After(readyWithin):
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

func (r *readiness) start(check func() error) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil {
		r.running = make(chan struct{})
		go func() {
			err := check()
			r.mu.Lock()
			defer r.mu.Unlock()
			close(r.running)
			r.last, r.running = err, nil
		}()
	}
	return r.running
}
