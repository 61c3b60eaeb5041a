package session

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/endpoint"
	"github.com/zoneproxy/zoneproxy/internal/moment"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
	"github.com/zoneproxy/zoneproxy/routing/producer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// metadataMaxAge is how long clients keep Metadata by default.
	metadataMaxAge = 5 * time.Minute
	// A client is turned away for turnAwayFor, which takes in the connections that
	// it opens together, and then not again for turnAwayEvery.
	turnAwayFor, turnAwayEvery = 250 * time.Millisecond, time.Minute
	// newFor is how long a new process may take to show how it writes.
	newFor = 4 * time.Second
)

// habit is a set of things that a client was seen to do.
type habit uint16

const (
	consumes habit = 1 << iota
	produces
	// producesBlind: with acks=0, so that it cannot learn of a lost write.
	producesBlind
	// producesInHaste: with a timeout that a few seconds' wait could pass.
	producesInHaste
	// coordinates: it is a group's member, or has a transaction.
	coordinates
	// fetches: it has sent a Fetch, which names its rack if it has one.
	fetches
	namesRack
	// bootstraps: it asks for Metadata at the bootstrap address, as each new process does.
	bootstraps
	// namesKeyless: it has asked about a topic that is listed as keyless.
	namesKeyless
	// mayKeepWritesLocal: its library's keyless writes can be steered.
	mayKeepWritesLocal
)

// client is what this replica remembers of a source address and client.id. Many
// real clients may share one, and it may be evicted, so progress never depends on it.
type client struct {
	key      clientKey
	keyless  producer.Keyless
	activity consumer.Activity
	bill     bill
	// aliasedUnder is the settings under which its leaders were last aliased.
	aliasedUnder    atomic.Pointer[Settings]
	heldBackNoticed atomic.Bool
	// fetchDrained is when one of its connections that fetch was last seen draining.
	fetchDrained moment.Moment

	mu       sync.Mutex
	software string
	habits   habit
	where    routing.Resolution
	// shown lists the brokers in its last Metadata response, and plan is the one that it followed.
	shown      []int32
	plan       *endpoint.Plan
	turnedAway time.Time
	// arrived is when a process that may be new last asked for Metadata.
	arrived time.Time
	strays  strayCloses
	news    blindNews
}

func (c *client) shows(h habit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.habits |= h
}

// does reports whether it has any of these habits.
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

func (c *client) resolved(where routing.Resolution, rack string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if rack != "" {
		c.habits |= namesRack
	}
	// Only some of a client's connections carry its rack.
	where.OptedOut = where.OptedOut || c.where.OptedOut && rack == "" && c.habits&namesRack != 0
	if c.where.Source != routing.SourceRack || where.Source != routing.SourceNone && where.Source != routing.SourceProxy {
		c.where = where
	}
}

func (c *client) setSoftware(name, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.software = strings.TrimSpace(clip(name) + " " + clip(version))
}

// sawMetadata notes a response with these brokers.
func (c *client) sawMetadata(brokers []int32, plan *endpoint.Plan, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shown, c.plan, c.news.asked = brokers, plan, now
}

// mayMistake reports whether the client may take an endpoint for another broker's than it now leads to.
func (c *client) mayMistake(e endpoint.Endpoint, plan *endpoint.Plan, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return now.Sub(plan.Made) <= metadataMaxAge && plan.MovedSince(c.plan, e)
}

// wasShown reports whether the client's Metadata is sure to list b.
func (c *client) wasShown(b topology.Broker, now time.Time) bool {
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
