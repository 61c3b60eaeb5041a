package stats

import (
	"cmp"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
)

// Zones is the path of some bytes.
type Zones struct{ Client, Proxy, Broker string }

func (z Zones) proxyIsElsewhere() bool { return z.Proxy != "" && z.Client != "" && z.Proxy != z.Client }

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
	From, To time.Time
	// Crossing gives the reason that applies to all of the connection's bytes, or else otherwise.
	Crossing func(otherwise routing.Reason) routing.Reason
	// RemoteRead and RemoteWrite are the reasons for a Fetch that was not walked, and for a Produce.
	RemoteRead, RemoteWrite routing.Reason
	// LeaderZones, unless zero, says that it is the proxy's doing if the client's leaders are
	// local, and counts the zones that they would otherwise be spread over.
	LeaderZones int
	// RightRack is set if the client may be reading from followers on its own account, and Routed for side connections.
	RightRack, Routed bool
}

// leaderGain estimates what showing local leaders has saved, beyond what followers did.
// The leaders that the client would have had are never seen: evenly spread, one in n is
// local. Bytes that cross count against it, so topics that keep their leaders add up to nothing.
func (t *Terms) leaderGain(moved, byFollowers int64) int64 {
	switch n, crossing := int64(t.LeaderZones), t.Crossing(routing.LeaderWrite); {
	case n > 0 && crossing == routing.Local:
		return moved*(n-1)/n - byFollowers
	case n > 0 && crossing == routing.LeaderWrite:
		return -moved / n
	}
	return 0
}

// Entry is a connection's bytes From its last one To now.
type Entry struct {
	Zones
	From, To time.Time
	// Records is set if any request was a Produce or a Fetch.
	Records bool

	toBroker, toClient uint64
	crossings
}

// allowForProxy adds the crossings that only the proxy's place causes. A broker in the client's zone is then two
// boundaries away, so steering saves nothing, and costs one more than a leader in the proxy's zone.
func (e *Entry) allowForProxy() {
	if !e.proxyIsElsewhere() {
		return
	}
	e.remaining[routing.BehindRemoteProxy], e.remaining[routing.SteeringOff] = e.remaining[routing.SteeringOff], 0
	switch relayed := e.toBroker + e.toClient; e.Broker {
	case e.Proxy:
		e.wouldAdd = e.remaining[routing.BehindRemoteProxy]
	case e.Client:
		e.remaining[routing.WrongZoneProxy] = 2 * relayed
	default:
		e.remaining[routing.WrongZoneProxy] = relayed
	}
}
