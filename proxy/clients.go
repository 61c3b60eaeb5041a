package proxy

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/zoneproxy/zoneproxy/routing"
)

const (
	// maxTextBytes bounds client-chosen text in the cache and in logs.
	maxTextBytes = 256
	// metadataMaxAge is how long clients keep Metadata by default.
	metadataMaxAge = 5 * time.Minute
	// A client is turned away for turnAwayFor, which takes in the connections that
	// it opens together, and then not again for turnAwayEvery.
	turnAwayFor, turnAwayEvery = 250 * time.Millisecond, time.Minute
	// newFor is how long a new process may take to show how it writes.
	newFor = 4 * time.Second
)

func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.Clone(text[:maxTextBytes])
}

// habit is a set of things that a client was seen to do.
type habit uint8

const (
	consumes habit = 1 << iota
	produces
	// producesBlind: with acks=0, so that it cannot learn of a lost write.
	producesBlind
	// producesInHaste: with a timeout that a few seconds' wait could pass.
	producesInHaste
	// fetches: it has sent a Fetch, which names its rack if it has one.
	fetches
	namesRack
	// bootstraps: it asks for Metadata at the bootstrap address, as each new process does.
	bootstraps
)

type clientKey struct {
	addr netip.Addr
	id   string
}

// client is what this replica remembers of a source address and client.id. Many
// real clients may share one, and it may be evicted, so progress never depends on it.
type client struct {
	key      clientKey
	since    time.Time
	keyless  routing.Keyless
	activity routing.Activity
	// aliasedUnder is the settings under which its leaders were last aliased.
	aliasedUnder atomic.Pointer[settings]

	mu                sync.Mutex
	software, version string
	habits            habit
	where             routing.Resolution
	// shown lists the brokers in its last Metadata response, and ports is the plan that it followed.
	shown      []int32
	ports      *portPlan
	turnedAway time.Time
	// arrived is when a process that may be new last asked for Metadata.
	arrived         time.Time
	strays          strayCloses
	news            blindNews
	heldBackNoticed bool
	savings         tally
}

type clients struct {
	cache  *lru.Cache[clientKey, *client]
	totals *totals
}

func newClients(limit int, t *totals) *clients {
	cache, _ := lru.New[clientKey, *client](max(limit, 1))
	return &clients{cache, t}
}

func (cs *clients) get(addr netip.Addr, id string) *client {
	key := clientKey{addr, clip(id)}
	if known, ok := cs.cache.Get(key); ok {
		return known
	}
	return cs.keep(&client{key: key, since: time.Now()})
}

// keep caches c unless another has its key, and gives the one cached.
func (cs *clients) keep(c *client) *client {
	known, found, evicted := cs.cache.PeekOrAdd(c.key, c)
	if evicted {
		cs.totals.events[EventClientEvicted].Add(1)
	}
	if found {
		return known
	}
	return c
}

// note records a habit. After the first time it costs a bit test.
func (c *conn) note(who *identity, h habit) {
	if c.noted&h == h {
		return
	}
	c.noted |= h
	who.client.note(h)
}

func (c *client) note(h habit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.habits |= h
}

func (c *client) does(h habit) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.habits&h != 0
}

// arrive notes a first Metadata request at the bootstrap address.
func (c *client) arrive(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.strays.last) > redialsWithin {
		c.arrived = now
	}
}

// hearsErrors reports whether the client has shown that it would learn of a refusal, and no new process may share its name.
func (c *client) hearsErrors(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.habits&(consumes|produces) != 0 && c.habits&producesBlind == 0 && now.Sub(c.arrived) > newFor
}

func (c *client) claimHeldBackNotice() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := !c.heldBackNoticed
	c.heldBackNoticed = true
	return first
}

func (c *client) resolved(where routing.Resolution) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Only some of a client's connections carry its rack.
	if c.where.Source != routing.SourceRack || where.Source != routing.SourceNone && where.Source != routing.SourceProxy {
		c.where = where
	}
}

func (c *client) setSoftware(name, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.software, c.version = clip(name), clip(version)
}

func (c *client) show(brokers []int32, ports *portPlan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shown, c.ports, c.news.asked = brokers, ports, time.Now()
}

func (c *client) shownPorts() *portPlan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ports
}

// wasShown reports whether the client's Metadata is sure to list b.
func (c *client) wasShown(b routing.Broker, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.Since.IsZero() {
		return c.shown == nil || slices.Contains(c.shown, b.ID)
	}
	return slices.Contains(c.shown, b.ID) || now.Sub(b.Since) > metadataMaxAge
}

// claimTurnAway reports whether to close a new connection before its login, so that the client
// asks for Metadata. It may do that at another replica, so one that comes back is served.
func (c *client) claimTurnAway(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.turnedAway) > turnAwayEvery {
		c.turnedAway = now
	}
	return now.Sub(c.turnedAway) < turnAwayFor
}
