package session

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/routing"
)

// maxTextBytes bounds client-chosen text in the cache and in logs.
const maxTextBytes = 256

func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.Clone(text[:maxTextBytes])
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
	return sh.keepClient(&client{key: key, since: sh.Now()})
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

// ClientStatus is one source address and client.id. ID and Software are the
// client's own text, cut to a bounded length.
type ClientStatus struct {
	Addr     netip.Addr
	ID       string
	Software string
	Zone     string
	Source   routing.Source
	Since    time.Time
	Savings  stats.Savings
}

// Costliest gives the n cached clients with the most cross-zone bytes, most first.
func (sh *Shared) Costliest(n int) []ClientStatus {
	type ranked struct {
		*client
		avoided, remaining uint64
	}
	var all []ranked
	for _, c := range sh.clients.Values() {
		c.mu.Lock()
		avoided, remaining := c.savings.Sums()
		c.mu.Unlock()
		all = append(all, ranked{c, avoided, remaining})
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.remaining, a.remaining), cmp.Compare(b.avoided, a.avoided))
	})
	top := make([]ClientStatus, min(len(all), n))
	for i := range top {
		c := all[i]
		c.mu.Lock()
		top[i] = ClientStatus{
			Addr: c.key.addr, ID: c.key.id, Software: c.software,
			Zone: c.where.Zone, Source: c.where.Source, Since: c.since, Savings: c.savings.Savings(),
		}
		c.mu.Unlock()
	}
	return top
}
