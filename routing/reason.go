package routing

// Reason says why bytes still cross zones.
type Reason uint8

// The reasons. Local is the absence of one.
const (
	Local Reason = iota
	// NoZone: the client's zone is unknown, so its bytes may or may not cross.
	NoZone
	// NoBroker: no live broker has the client's zone as its rack.
	NoBroker
	// NoReplica: the partition has no healthy in-sync replica in the zone.
	NoReplica
	// IgnoresHints: the client comes back despite hints, or fetches in a form that no follower serves.
	IgnoresHints
	// SteeringOff: only the mode forbids a move.
	SteeringOff
	// LeaderWrite: a write must reach its partition's leader.
	LeaderWrite
	// WrongZoneProxy: the proxy's place adds a crossing that a direct client would not make.
	WrongZoneProxy
	// Moving: the few responses that a leader sends while it hands a client over.
	Moving
	// LeaderOnly: share groups, and requests that only a leader or coordinator serves.
	LeaderOnly
	// Throttled: the client has met its quota, of which each leader gives it a whole one.
	Throttled
	// Quiet: the connection reads too little to be worth a follower's delay.
	Quiet
	// UniqueLogin: the library is not hinted, and its login cannot be made again at a follower.
	UniqueLogin
	// SideLimit: a routed read would need more side connections than are allowed.
	SideLimit
	// OwnRequests: the proxy's own questions, which a direct client would not have asked.
	OwnRequests
	// OptedOut: an override or client.rack=noop forbids a move, whatever the mode.
	OptedOut
	// BehindRemoteProxy: the mode forbids a move that would save nothing, since the proxy is in another zone.
	BehindRemoteProxy
	NumReasons
)

func (r Reason) String() string {
	return [...]string{
		"local", "no_zone", "no_broker_in_zone", "no_local_replica", "client_ignores_hints",
		"steering_off", "leader_write", "wrong_zone_proxy", "moving", "leader_only", "throttled",
		"quiet", "login_not_repeatable", "side_connection_limit", "own_requests", "opted_out", "behind_remote_proxy",
	}[r]
}
