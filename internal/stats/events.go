package stats

// Event is something that the proxy does to keep traffic local and safe.
type Event uint8

// The events.
const (
	// Hint: a consumer was sent to a follower in its zone.
	Hint Event = iota
	// Return: a consumer was sent back to the leader.
	Return
	// StandIn: a live broker stood in for a dead one.
	StandIn
	// SentHome: a consumer's connection from another zone reached SendHomeAfter.
	SentHome
	// Refresh: the proxy asked for Metadata.
	Refresh
	// HideLeaders and RevealLeaders: the keyless lever was applied or lifted.
	HideLeaders
	RevealLeaders
	// LeaderlessRefused: a topic taken for leaderless turned out to have leaders.
	LeaderlessRefused
	// ClientEvicted: the client cache was full.
	ClientEvicted
	// InFlightWait: a connection reached its limit of unanswered requests and had to wait.
	InFlightWait
	// ZoneOverflow: a zone was counted as OtherZone.
	ZoneOverflow
	// SideConnection: a connection was opened to fetch on a client's behalf. SideFailure: one failed, or could not be.
	SideConnection
	SideFailure
	// NameOverflow: a topic, group or user was counted as OtherName.
	NameOverflow
	NumEvents
)

func (e Event) String() string {
	return [...]string{
		"hint", "return", "stand_in", "sent_home", "refresh", "hide_leaders", "reveal_leaders",
		"leaderless_refused", "client_evicted", "in_flight_wait", "zone_overflow", "side_connection", "side_failure", "name_overflow",
	}[e]
}

// Kind groups requests.
type Kind uint8

// The kinds.
const (
	Other Kind = iota
	Produce
	Fetch
	NumKinds
)

func (k Kind) String() string { return [...]string{"other", "produce", "fetch"}[k] }
