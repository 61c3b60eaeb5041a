package proxy

import (
	"net/netip"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
)

// Snapshot is a copy of a Server's counters and what it knows. Counters run
// from the start and never fall. An unknown zone is "".
type Snapshot struct {
	Started  time.Time
	Settings Settings
	Backend  string
	// ProxyZone is the proxy's own zone, as brokers name it.
	ProxyZone string
	Brokers   []BrokerStatus
	Traffic   []Traffic
	Savings   Savings
	// Clients are the cached clients with the most cross-zone bytes, most first.
	Clients []ClientStatus

	OpenConnections int
	// Connections counts connections by the source of their zone.
	Connections [routing.NumSources]uint64
	// Events counts what the proxy did, by Event.
	Events [NumEvents]uint64
	// Failures counts connections that were refused or ended early, by Cause.
	Failures [NumCauses]uint64
	// Closes counts the connections that the proxy chose to end, by CloseReason.
	Closes [NumCloseReasons]uint64
	// BrokerConnections counts the open connections to brokers' endpoints, which clients must leave in bypass.
	BrokerConnections int
	// SafeToStop is set in bypass, once no client has used the proxy for SafeToStopAfter.
	SafeToStop bool
	// Latency holds a sample of the time from a request to its response.
	Latency [NumRequestKinds]Histogram
}

// BrokerStatus is one broker and the endpoint that leads to it.
type BrokerStatus struct {
	ID      int32
	Address string
	Rack    string
	// Port is the proxy's port for the broker.
	Port uint16
	// Live is false once the cluster no longer lists the broker.
	Live bool
}

// Traffic counts frame bytes between one pair of zones. Zones past MaxZones
// are counted as OtherZone.
type Traffic struct {
	ClientZone, ProxyZone, BrokerZone string
	ToBroker, ToClient                uint64
}

// MaxZones bounds the distinct zone names in a Snapshot's Traffic.
const MaxZones = 32

// OtherZone stands for zones past MaxZones.
const OtherZone = "other"

// Savings counts bytes once for each zone boundary that they cross or would
// have crossed. The net saving is Avoided - Remaining[routing.WrongZoneProxy].
type Savings struct {
	// Avoided is what a direct client, reading from leaders, would have sent
	// across zones, and this one did not because of the proxy.
	Avoided uint64
	// Remaining is what still crosses. routing.SteeringOff is what steering
	// would save, and routing.NoZone is an upper bound. routing.Local stays zero.
	Remaining [routing.NumReasons]uint64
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
	Savings  Savings
}

// Event is something that the proxy does to keep traffic local and safe.
type Event uint8

// The events.
const (
	// EventHint: a consumer was sent to a follower in its zone.
	EventHint Event = iota
	// EventReturn: a consumer was sent back to the leader.
	EventReturn
	// EventStandIn: a live broker stood in for a dead one.
	EventStandIn
	// EventSentHome: a consumer's connection from another zone reached SendHomeAfter.
	EventSentHome
	// EventRefresh: the proxy asked for Metadata.
	EventRefresh
	// EventHideLeaders and EventRevealLeaders: the keyless lever was applied or lifted.
	EventHideLeaders
	EventRevealLeaders
	// EventLeaderlessRefused: a topic taken for leaderless turned out to have leaders.
	EventLeaderlessRefused
	// EventClientEvicted: the client cache was full.
	EventClientEvicted
	// EventInFlightWait: a connection reached Limits.InFlight and had to wait.
	EventInFlightWait
	// EventZoneOverflow: a zone was counted as OtherZone.
	EventZoneOverflow
	NumEvents
)

func (e Event) String() string {
	return [...]string{
		"hint", "return", "stand_in", "sent_home", "refresh", "hide_leaders", "reveal_leaders",
		"leaderless_refused", "client_evicted", "in_flight_wait", "zone_overflow",
	}[e]
}

// Cause says why a connection was refused or ended early.
type Cause uint8

// The causes.
const (
	CauseBadRequest Cause = iota
	CauseBadResponse
	CauseFrameLimit
	CauseDecodeLimit
	CauseConnectionLimit
	CauseHandshakeTimeout
	CauseStalled
	CauseTLS
	CauseProxyProtocol
	CauseForbidden
	CauseSASL
	CauseUnreachable
	CauseWrongBroker
	CausePortCollision
	CauseAccept
	NumCauses
)

func (c Cause) String() string {
	return [...]string{
		"bad_request", "bad_response", "frame_limit", "decode_limit", "connection_limit",
		"handshake_timeout", "stalled", "tls", "proxy_protocol", "forbidden", "sasl",
		"broker_unreachable", "wrong_broker", "port_collision", "accept",
	}[c]
}

// CloseReason says why the proxy ended a connection that had not failed.
type CloseReason uint8

// The reasons.
const (
	// CloseShutdown: the Server was draining.
	CloseShutdown CloseReason = iota
	// CloseBypass: the client is to dial the brokers itself.
	CloseBypass
	// CloseSentHome: a consumer from another zone reached SendHomeAfter.
	CloseSentHome
	// CloseLeadersChanged: the client has a local leader to go to, which it must ask for.
	CloseLeadersChanged
	// CloseStandInEnded: the absent broker may be back, or the client wanted what only it can give.
	CloseStandInEnded
	// CloseBrokerGone: a broker that is no longer listed left a request unanswered.
	CloseBrokerGone
	// CloseBrokersUnknown: only the client's login could have listed the brokers.
	CloseBrokersUnknown
	// ClosePortMoved: the port led to another broker when the client last asked.
	ClosePortMoved
	// CloseLoginExpiring: the proxy's own login could not be renewed as the same principal.
	CloseLoginExpiring
	// CloseSilent: the client never sent a request.
	CloseSilent
	// CloseLingering: the broker kept its side open long after the client had closed.
	CloseLingering
	NumCloseReasons
)

func (r CloseReason) String() string {
	return [...]string{
		"shutdown", "bypass", "sent_home", "leaders_changed", "stand_in_ended",
		"broker_gone", "brokers_unknown", "port_moved", "login_expiring", "silent", "lingering",
	}[r]
}

// SafeToStopAfter is longer than any library's default wait between two dials.
const SafeToStopAfter = 20 * time.Second

// RequestKind groups requests for latency.
type RequestKind uint8

// The kinds.
const (
	KindProduce RequestKind = iota
	KindFetch
	KindOther
	NumRequestKinds
)

func (k RequestKind) String() string { return [...]string{"produce", "fetch", "other"}[k] }

// Histogram counts durations in buckets, which are not cumulative.
type Histogram struct {
	// Buckets[i] counts durations up to BucketBound(i). The last has no bound.
	Buckets [NumBuckets]uint64
	Sum     time.Duration
}

// NumBuckets is the size of a Histogram.
const NumBuckets = 18

// BucketBound gives a bucket's upper bound: 250µs, doubling.
func BucketBound(i int) time.Duration { return 250 * time.Microsecond << i }
