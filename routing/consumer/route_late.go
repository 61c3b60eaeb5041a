package consumer

import (
	"sync"
	"time"
)

// A connection's first routed fetch waits for a dial and a login. A client that gives a fetch little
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

// WaitedForDial notes, once the latest request has been served, that it needed a new side connection.
// Only then can it be late by the proxy's doing.
func (r *Router) WaitedForDial(now time.Time) {
	wait := r.c.request.MaxWait
	r.late = wait > 0 && now.Sub(r.c.fetched) > wait+wait/4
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
