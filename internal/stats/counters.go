// Package stats counts what a proxy has done, and works out what that saved.
package stats

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/routing"
)

// MaxZones bounds the distinct zone names in Totals.Traffic.
const MaxZones = 32

// OtherZone stands for zones past MaxZones.
const OtherZone = "other"

// Counters are one server's. The zero value is ready, and safe for concurrent use.
type Counters struct {
	sources  [routing.NumSources]atomic.Uint64
	events   [NumEvents]atomic.Uint64
	failures [ending.NumCauses]atomic.Uint64
	closes   [ending.NumReasons]atomic.Uint64
	latency  [NumKinds]histogram

	mu      sync.Mutex
	names   []string
	traffic map[Zones]*Traffic
	savings crossings
	// estimated is the best that the estimate has been, since a counter may not fall.
	estimated uint64
	by        [NumDimensions]*breakdown
}

// CountBy splits the savings by a dimension, under at most limit names. It must come before the first Add.
func (c *Counters) CountBy(d Dimension, limit int) { c.by[d] = newBreakdown(limit) }

// Totals is a copy of Counters, which run from the start and never fall. The maps
// have an entry for every name that docs/metrics.md lists.
type Totals struct {
	Traffic []Traffic
	Savings Savings
	// By splits Savings by name, for each dimension that is counted.
	By map[Dimension]map[string]Named
	// ZoneSources counts connections by what gave them their zone.
	ZoneSources map[string]uint64
	// Events counts what the proxy did.
	Events map[string]uint64
	// Failures counts the connections that were refused or ended early, by cause.
	Failures map[string]uint64
	// Closes counts the connections that the proxy chose to end, by reason.
	Closes map[string]uint64
	// Latency holds a sample of the time from a request to its response, by kind of request.
	Latency map[string]Histogram
}

// Traffic counts frame bytes on one path between zones. An unknown zone is "".
type Traffic struct {
	ClientZone, ProxyZone, BrokerZone string
	ToBroker, ToClient                uint64
}

// Count adds one event.
func (c *Counters) Count(e Event) { c.events[e].Add(1) }

// CountConnection adds one connection whose zone came from this source.
func (c *Counters) CountConnection(source routing.Source) { c.sources[source].Add(1) }

// CountFailure adds one connection that was refused or ended early.
func (c *Counters) CountFailure(cause ending.Cause) { c.failures[cause].Add(1) }

// CountClose adds one connection that the proxy chose to end.
func (c *Counters) CountClose(reason ending.Reason) { c.closes[reason].Add(1) }

// Time adds a sample of latency.
func (c *Counters) Time(kind Kind, d time.Duration) { c.latency[kind].observe(d) }

// Add takes in what a Ledger gave.
func (c *Counters) Add(e *Entry, names Names) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path := Zones{c.label(e.Client), c.label(e.Proxy), c.label(e.Broker)}
	if c.traffic == nil {
		c.traffic = map[Zones]*Traffic{}
	}
	if c.traffic[path] == nil {
		c.traffic[path] = &Traffic{ClientZone: path.Client, ProxyZone: path.Proxy, BrokerZone: path.Broker}
	}
	c.traffic[path].ToBroker += e.toBroker
	c.traffic[path].ToClient += e.toClient
	c.addSavings(e, names)
}

func (c *Counters) addSavings(e *Entry, names Names) {
	if e.crossings == (crossings{}) {
		return
	}
	c.savings.add(&e.crossings)
	for d, b := range c.by {
		if b != nil && !b.add(names[d], e) {
			c.Count(NameOverflow)
		}
	}
}

// AddOwn takes in an exchange on one of the proxy's own connections.
func (c *Counters) AddOwn(path Zones, bytes int, now time.Time) {
	if path.ownCrossing() == routing.OwnRequests {
		e := Entry{From: now, To: now}
		e.remaining[routing.OwnRequests] = uint64(bytes)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.addSavings(&e, Names{})
	}
}

func (c *Counters) label(zone string) string {
	switch {
	case zone == "" || slices.Contains(c.names, zone):
	case len(c.names) < MaxZones:
		c.names = append(c.names, zone)
	default:
		c.Count(ZoneOverflow)
		return OtherZone
	}
	return zone
}

// Totals copies the counters.
func (c *Counters) Totals(now time.Time) Totals {
	t := Totals{
		ZoneSources: byName[routing.Source](c.sources[:]), Events: byName[Event](c.events[:]),
		Failures: byName[ending.Cause](c.failures[:]), Closes: byName[ending.Reason](c.closes[:]),
		Latency: map[string]Histogram{}, By: map[Dimension]map[string]Named{},
	}
	for kind := range NumKinds {
		t.Latency[kind.String()] = c.latency[kind].read()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.estimated = max(c.estimated, c.savings.gain())
	t.Savings = c.savings.savings(c.estimated)
	for d, b := range c.by {
		if b != nil {
			b.credit(c.estimated)
			t.By[Dimension(d)] = b.read(now)
		}
	}
	for _, path := range c.traffic {
		t.Traffic = append(t.Traffic, *path)
	}
	slices.SortFunc(t.Traffic, func(a, b Traffic) int {
		return cmp.Or(cmp.Compare(a.ClientZone, b.ClientZone), cmp.Compare(a.ProxyZone, b.ProxyZone), cmp.Compare(a.BrokerZone, b.BrokerZone))
	})
	return t
}

// enum is one of the small named integers that index an array of counters.
type enum interface {
	~uint8
	String() string
}

func byName[E enum](counts []atomic.Uint64) map[string]uint64 {
	named := make(map[string]uint64, len(counts))
	for i := range counts {
		named[E(i).String()] = counts[i].Load()
	}
	return named
}
