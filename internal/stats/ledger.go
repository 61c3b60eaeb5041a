package stats

import (
	"cmp"
	"sync/atomic"

	"github.com/zoneproxy/zoneproxy/routing"
)

// Ledger holds one connection's bytes until they are wanted, so that relaying writes to no
// shared memory. Sent, Received, Asked and Told are safe at any time, and the rest needs the owner's lock.
type Ledger struct {
	toBroker, toClient [NumKinds]atomic.Uint64
	// asked and told count the proxy's own requests and their responses.
	asked, told atomic.Uint64
	// records holds the record bytes of steered responses. They are counted before
	// their frame is, so some may be carried over.
	records *crossings
	// framing is the reason of the last partition, and stands for all fetched bytes that are not records.
	framing routing.Reason
}

// Sent counts a request's frame.
func (l *Ledger) Sent(kind Kind, bytes int) { l.toBroker[kind].Add(uint64(bytes)) }

// Received counts a response's frame.
func (l *Ledger) Received(kind Kind, bytes int) { l.toClient[kind].Add(uint64(bytes)) }

// Asked counts a request of the proxy's own.
func (l *Ledger) Asked(bytes int) { l.asked.Add(uint64(bytes)) }

// Told counts the response to one.
func (l *Ledger) Told(bytes int) { l.told.Add(uint64(bytes)) }

// Fetched gives a reason to one partition's records.
func (l *Ledger) Fetched(reason routing.Reason, saved bool, recordBytes int) {
	if l.records == nil {
		l.records = &crossings{}
	}
	l.framing = reason
	l.records.remaining[reason] += uint64(recordBytes)
	if saved {
		l.records.avoided += uint64(recordBytes)
	}
}

// Empty reports whether Take would give nothing.
func (l *Ledger) Empty() bool {
	for kind := range NumKinds {
		if l.toBroker[kind].Load()+l.toClient[kind].Load() > 0 {
			return false
		}
	}
	return l.asked.Load()+l.told.Load() == 0
}

// Zones is the path of some bytes.
type Zones struct{ Client, Proxy, Broker string }

// extraCrossings counts the boundaries that only the proxy's place adds.
func (z Zones) extraCrossings() uint64 {
	switch {
	case z.Proxy == "" || z.Client == "" || z.Proxy == z.Client || z.Proxy == z.Broker:
		return 0
	case z.Client == z.Broker:
		return 2
	}
	return 1
}

// ownCrossing is the reason for the proxy's own bytes, which never reach the client.
func (z Zones) ownCrossing() routing.Reason {
	switch from := cmp.Or(z.Proxy, z.Client); {
	case from == "" || z.Broker == "":
		return routing.NoZone
	case from == z.Broker:
		return routing.Local
	}
	return routing.OwnRequests
}

// Terms are what a connection's bytes were moved under.
type Terms struct {
	Zones
	// Crossing gives the reason that applies to all of the connection's bytes, or else otherwise.
	Crossing func(otherwise routing.Reason) routing.Reason
	// RemoteRead and RemoteWrite are the reasons for a Fetch that was not walked, and for a Produce.
	RemoteRead, RemoteWrite routing.Reason
	// LeaderZones, unless zero, says that it is the proxy's doing if the client's leaders are
	// local, and counts the zones that they would otherwise be spread over.
	LeaderZones int
	// RightRack is set if the client may be reading from followers on its own account.
	RightRack bool
}

// Entry is a connection's bytes since its last one.
type Entry struct {
	Zones
	// Records is set if any request was a Produce or a Fetch.
	Records bool

	toBroker, toClient uint64
	crossings
	leaderGain int64
}

// Take empties the ledger, and gives each byte its reason.
func (l *Ledger) Take(t Terms) Entry {
	e := Entry{Zones: t.Zones}
	var moved [NumKinds]uint64
	for kind := range NumKinds {
		sent, received := l.toBroker[kind].Swap(0), l.toClient[kind].Swap(0)
		e.toBroker, e.toClient, moved[kind] = e.toBroker+sent, e.toClient+received, sent+received
		e.Records = e.Records || kind != Other && sent > 0
	}
	fetched, unwalked := moved[Fetch], t.RemoteRead
	if l.records != nil {
		for reason, waiting := range l.records.remaining {
			e.remaining[reason] = min(waiting, fetched)
			l.records.remaining[reason] -= e.remaining[reason]
			fetched -= e.remaining[reason]
		}
		e.avoided, l.records.avoided, unwalked = l.records.avoided, 0, l.framing
	}
	e.remaining[t.Crossing(unwalked)] += fetched
	e.remaining[t.Crossing(t.RemoteWrite)] += moved[Produce]
	e.remaining[t.Crossing(routing.LeaderOnly)] += moved[Other]
	e.remaining[routing.WrongZoneProxy] = t.extraCrossings() * (e.toBroker + e.toClient)
	asked, told := l.asked.Swap(0), l.told.Swap(0)
	e.toBroker, e.toClient = e.toBroker+asked, e.toClient+told
	e.remaining[t.ownCrossing()] += asked + told
	e.remaining[routing.Local] = 0
	if l.records == nil || !t.RightRack {
		moved[Produce] += moved[Fetch]
	}
	e.leaderGain = t.leaderGain(int64(moved[Produce]), int64(e.avoided))
	return e
}

// leaderGain estimates what showing local leaders has saved, beyond what followers did.
// The leaders that the client would have had are never seen: evenly spread, one in n is
// local. Bytes that cross count against it, so topics that keep their leaders add up to nothing.
func (t Terms) leaderGain(moved, byFollowers int64) int64 {
	switch n, crossing := int64(t.LeaderZones), t.Crossing(routing.LeaderWrite); {
	case n > 0 && crossing == routing.Local:
		return moved*(n-1)/n - byFollowers
	case n > 0 && crossing == routing.LeaderWrite:
		return -moved / n
	}
	return 0
}
