package routing

import (
	"sync/atomic"
	"time"
)

// quotaLasts is how long a client stays on the leaders after it was last throttled.
const quotaLasts = 5 * time.Minute

// Quota remembers that a consumer was throttled. Quotas are per broker, so on one
// follower it would get a fraction of what its leaders give together. The zero
// value is ready, and safe for concurrent use.
type Quota struct{ throttled moment }

// Throttled notes a Fetch response with a throttle time.
func (q *Quota) Throttled(now time.Time) { q.throttled.set(now) }

// Tight reports whether the client is to read from the leaders.
func (q *Quota) Tight(now time.Time) bool { return q.throttled.within(quotaLasts, now) }

// moment is when something last happened, for any goroutine.
type moment struct{ unixNano atomic.Int64 }

func (m *moment) set(now time.Time) { m.unixNano.Store(now.UnixNano()) }

func (m *moment) within(d time.Duration, now time.Time) bool {
	at := m.unixNano.Load()
	return at != 0 && now.UnixNano()-at < int64(d)
}
