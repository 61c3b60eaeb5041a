package producer

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/routing/library"
)

// Library is a producer library that copes with hidden leaders, or NoLibrary.
type Library uint32

// The libraries.
const (
	NoLibrary Library = iota
	Java
	FranzGo
)

// KeylessLibrary says how leaders are hidden from a library with these traits.
func KeylessLibrary(traits library.Traits) Library {
	switch {
	case traits.Has(library.WaitsForLeader):
		return Java
	case traits.Has(library.KeepsLastLeader):
		return FranzGo
	}
	return NoLibrary
}

// Showing is what a Metadata response says of keyless topics.
type Showing uint8

// The showings.
const (
	// ShowAll leaves the response as it is.
	ShowAll Showing = iota
	// ShowAllAndAsk keeps every leader, and adds an error that makes the client ask again.
	ShowAllAndAsk
	// ShowLocal hides the leaders outside the client's zone.
	ShowLocal
)

// Ask is one Metadata exchange that names keyless topics.
type Ask struct {
	Library       Library
	CorrelationID int32
	// Leaders is a sum of LeaderDigest over the topics' partitions.
	Leaders uint64
	// Worthwhile is set if the client may be steered, and some topic has both a
	// healthy leader in its zone and leaders outside.
	Worthwhile bool
}

// LeaderDigest changes when a partition's leadership does.
func LeaderDigest(topic string, index, leader, epoch int32) uint64 {
	return mix(mix(mix(digest(topic), index), leader), epoch)
}

const (
	firstRest   = time.Minute
	longestRest = time.Hour
	// forgivenAfter is how long hiding must last for earlier failures to be forgiven.
	forgivenAfter = 30 * time.Second
)

// What a client's writes have shown.
const (
	wrote uint32 = 1 << iota
	// wroteLocally is cleared by each Ask.
	wroteLocally
	lastWriteLocal
)

// Keyless decides what one client, a source address and client.id, is shown of
// keyless topics. Several processes may be behind it, so every state must let a
// stranger make progress. The zero value is ready, and safe for concurrent use.
type Keyless struct {
	writes atomic.Uint32
	hiding atomic.Bool

	mu      sync.Mutex
	library Library
	// These three are of the last Ask.
	asked   time.Time
	leaders uint64
	showing Showing
	// since is when showing last changed.
	since     time.Time
	rest      time.Duration
	restUntil time.Time
	java      javaState
	franz     franzState
}

// Hiding reports whether the client was last shown only local leaders.
func (k *Keyless) Hiding() bool { return k.hiding.Load() }

// Wrote notes a Produce to a broker in or outside the client's zone.
func (k *Keyless) Wrote(local bool) {
	if seen := k.writes.Load(); local && seen != wrote|wroteLocally|lastWriteLocal {
		k.writes.Store(wrote | wroteLocally | lastWriteLocal)
	} else if !local && seen&(wrote|lastWriteLocal) != wrote {
		k.writes.Store(seen&wroteLocally | wrote)
	}
}

// Answer decides on an Ask.
func (k *Keyless) Answer(a Ask, now time.Time) Showing {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.showing == ShowLocal && now.Sub(k.since) > forgivenAfter {
		k.rest, k.java.rounds = 0, 0
	}
	if k.library != NoLibrary && k.library != a.Library {
		k.backOff(now)
	}
	k.library = a.Library
	writes := k.writes.And(^wroteLocally)
	var showing Showing
	switch a.Library {
	case Java:
		showing = k.answerJava(a, writes, now)
	case FranzGo:
		showing = k.answerFranz(a, writes, now)
	}
	if showing != k.showing {
		k.since = now
	}
	k.asked, k.leaders, k.showing = now, a.Leaders, showing
	k.hiding.Store(showing == ShowLocal)
	return showing
}

// backOff shows every leader for a time that doubles with each failure.
func (k *Keyless) backOff(now time.Time) Showing {
	k.rest = min(max(2*k.rest, firstRest), longestRest)
	return k.restFor(k.rest, now)
}

func (k *Keyless) restFor(d time.Duration, now time.Time) Showing {
	if until := now.Add(d); until.After(k.restUntil) {
		k.restUntil = until
	}
	return ShowAll
}
