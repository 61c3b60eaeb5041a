package ending

// Reason says why the proxy ends a connection that has not failed. It is an error too.
type Reason uint8

// The reasons.
const (
	// Shutdown: the server was draining.
	Shutdown Reason = iota
	// Bypass: the client is to dial the brokers itself.
	Bypass
	// SentHome: a consumer from another zone reached SendHomeAfter.
	SentHome
	// LeadersChanged: the client has a local leader to go to, which it must ask for.
	LeadersChanged
	// StandInEnded: the absent broker may be back, or the client wanted what only it can give.
	StandInEnded
	// BrokerGone: a broker that is no longer listed left a request unanswered.
	BrokerGone
	// BrokersUnknown: only the client's login could have listed the brokers.
	BrokersUnknown
	// PortMoved: the port led to another broker when the client last asked.
	PortMoved
	// LoginExpiring: the proxy's own login could not be renewed as the same principal.
	LoginExpiring
	// Silent: the client never sent a request.
	Silent
	// Lingering: the broker kept its side open long after the client had closed.
	Lingering
	NumReasons
)

func (r Reason) String() string {
	return [...]string{
		"shutdown", "bypass", "sent_home", "leaders_changed", "stand_in_ended",
		"broker_gone", "brokers_unknown", "port_moved", "login_expiring", "silent", "lingering",
	}[r]
}

func (r Reason) Error() string { return "closing a connection: " + r.String() }
