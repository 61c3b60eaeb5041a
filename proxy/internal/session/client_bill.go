package session

import (
	"sync"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/stats"
)

// groupLasts is many of any library's heartbeats.
const groupLasts = time.Minute

// bill is one client's bytes, and whose they are.
type bill struct {
	mu          sync.Mutex
	meter       stats.Meter
	connections int
	user, group string
	// joined is when group was last named, and mixed when another was named soon after.
	joined, mixed time.Time
}

func (b *bill) add(e *stats.Entry, user string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.meter.Add(e); user != "" {
		b.user = user
	}
}

func (b *bill) countConnections(more int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.connections += more
}

func (b *bill) joins(group string, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if group != b.group && now.Sub(b.joined) < groupLasts {
		b.mixed = now
	}
	b.group, b.joined = group, now
}

// groupAt gives stats.OtherName while members of several share the address and client.id, since a Fetch names none.
func (b *bill) groupAt(now time.Time) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.mixed) < groupLasts {
		return stats.OtherName
	}
	return b.group
}
