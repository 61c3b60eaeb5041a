// Package moment keeps a time that goroutines share without a lock.
package moment

import (
	"sync/atomic"
	"time"
)

// origin carries the monotonic clock, so that setting the system's moves no Moment.
var origin = time.Now()

// Moment is when something last happened. The zero value is never.
type Moment struct{ sinceOrigin atomic.Int64 }

// Set records that it happened at t.
func (m *Moment) Set(t time.Time) { m.sinceOrigin.Store(int64(t.Sub(origin)) | 1) }

// After reports whether it has happened, and later than t.
func (m *Moment) After(t time.Time) bool {
	at := m.sinceOrigin.Load()
	return at != 0 && at > int64(t.Sub(origin))|1
}

// Within reports whether it happened less than d before now.
func (m *Moment) Within(d time.Duration, now time.Time) bool { return m.After(now.Add(-d)) }
