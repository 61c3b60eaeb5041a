package session

import (
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/routing"
)

// maxTextBytes bounds client-chosen text in the cache and in logs.
const maxTextBytes = 256

func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	end := maxTextBytes
	for end > maxTextBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strings.Clone(text[:end])
}

type clientKey struct {
	addr netip.Addr
	id   string
}

// clientAt finds a client in the cache, or adds it.
func (sh *Shared) clientAt(addr netip.Addr, id string) *client {
	key := clientKey{addr, clip(id)}
	if known, ok := sh.clients.Get(key); ok {
		return known
	}
	return sh.keepClient(&client{key: key})
}

// keepClient caches c unless another has its key, and gives the one cached.
func (sh *Shared) keepClient(c *client) *client {
	known, found, evicted := sh.clients.PeekOrAdd(c.key, c)
	if evicted {
		sh.Counters.Count(stats.ClientEvicted)
	}
	if found {
		return known
	}
	return c
}

// ClientStatus is one source address and client.id. ID, Software, User and Group are the
// client's own text, cut to a bounded length.
type ClientStatus struct {
	Addr                      netip.Addr
	ID, Software, User, Group string
	routing.Resolution
	Connections int
	stats.Reading
	Writes Writes
}

// Writes says what can be done, and has been, to keep a producer's keyless records in its zone.
type Writes struct {
	// Steerable is set if its library allows it, and Listed if it has used a topic that is listed as keyless.
	Steerable, Listed bool
}

// Clients gives the cached clients that are connected, or had bytes counted within so long, in no order.
func (sh *Shared) Clients(within time.Duration) []ClientStatus {
	now, cached := sh.Now(), sh.clients.Values()
	list := make([]ClientStatus, 0, len(cached))
	for _, c := range cached {
		if status := c.status(now); status.Connections > 0 || now.Sub(status.Last) <= within {
			list = append(list, status)
		}
	}
	return list
}

func (c *client) status(now time.Time) ClientStatus {
	status := ClientStatus{Addr: c.key.addr, ID: c.key.id, Group: c.bill.groupAt(now)}
	c.mu.Lock()
	status.Software, status.Resolution = c.software, c.where
	status.Writes = Writes{Steerable: c.habits&mayKeepWritesLocal != 0, Listed: c.habits&namesKeyless != 0}
	c.mu.Unlock()
	c.bill.mu.Lock()
	defer c.bill.mu.Unlock()
	status.User, status.Connections, status.Reading = c.bill.user, c.bill.connections, c.bill.meter.Read(now)
	return status
}
