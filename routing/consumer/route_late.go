package consumer

import (
	"sync"
	"time"
)

// A connection's first routed fetch waits for a survey, a dial and a login. A client that gives a fetch little
// more than its wait, as kafka-go does, may hang up first, and would do so again on each new connection.

// impatience keeps such a client on its leaders for a hold.
type impatience struct {
	mu   sync.Mutex
	hold backoff
}

func (i *impatience) lasts(now time.Time) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.hold.lasts(now)
}

// Elapse notes how long the latest request has been with the proxy, and gives what is left of its wait.
func (r *Router) Elapse(now time.Time) (left time.Duration) {
	wait := r.c.request.MaxWait
	left = wait - now.Sub(r.c.fetched)
	r.late = wait > 0 && left < -wait/4
	return max(left, 0)
}

// HungUp notes the end of the client's connection.
func (r *Router) HungUp(now time.Time) {
	if r == nil || !r.late {
		return
	}
	i := &r.c.situation.Activity.impatience
	i.mu.Lock()
	defer i.mu.Unlock()
	i.hold.begin(now)
}
