package proxy

import (
	"cmp"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy/internal/session"
)

// Snapshot is a copy of a Server's counters and what it knows. An unknown zone is "".
type Snapshot struct {
	Started  time.Time
	Settings Settings
	Backend  string
	// ProxyZone is the proxy's own zone, as brokers name it.
	ProxyZone string
	Brokers   []BrokerStatus
	Totals

	OpenConnections int
	// SideConnections counts the open connections on which routed reads are fetched.
	SideConnections int
	// BrokerConnections counts the open connections to brokers' endpoints, which clients must leave in bypass.
	BrokerConnections int
	// SafeToStop is set in bypass, once no client has used the proxy for SafeToStopAfter.
	SafeToStop bool
}

type (
	// Totals holds the counters: Traffic, Savings, and maps by name of ZoneSources, Events, Failures, Closes and Latency.
	Totals = stats.Totals
	// Traffic counts the bytes ToBroker and ToClient of one ClientZone, ProxyZone and BrokerZone.
	Traffic = stats.Traffic
	// Savings counts the cross-zone bytes that were Avoided, and those Remaining by reason.
	Savings = stats.Savings
	// Histogram has the Count and Sum of some durations, and the number UpTo each bound.
	Histogram = stats.Histogram
	// ClientStatus is one source address and client.id, with its zone and its Reading.
	ClientStatus = session.ClientStatus
	// Reading is the bytes saved and remaining in Total and Lately, and the Way in which they are saved.
	Reading = stats.Reading
	// Sums is bytes Saved, Remaining, and of Unknown zone.
	Sums = stats.Sums
	// Dimension is something to count bytes by, and Named the Savings and Reading of one of its names.
	Dimension = stats.Dimension
	Named     = stats.Named
)

// The dimensions.
const (
	ByTopic = stats.Topic
	ByGroup = stats.Group
	ByUser  = stats.User
)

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

// Snapshot gathers the counters. It visits every connection.
func (s *Server) Snapshot() Snapshot {
	open := s.openSessions()
	for _, each := range open {
		each.Count()
	}
	s.mu.Lock()
	settings := s.settings
	s.mu.Unlock()
	snap := Snapshot{
		Started: s.started, Settings: settings, Backend: cmp.Or(s.cfg.Backend.Name, "kafka"), ProxyZone: settings.Policy.OwnRack(),
		Totals: s.shared.Counters.Totals(s.cfg.now()), OpenConnections: len(open),
		SideConnections: s.shared.Sides.Open(), BrokerConnections: int(s.watchdog.brokerConnections.Load()), SafeToStop: s.watchdog.safeToStop.Load(),
	}
	plan := s.shared.Plan()
	for _, b := range plan.Brokers.All() {
		_, port, _ := plan.Address(b, addrPort(s.Addr()).Port()) // a broker with none has port 0
		snap.Brokers = append(snap.Brokers, BrokerStatus{ID: b.ID, Address: b.Address(), Rack: b.Rack, Port: port, Live: b.Live})
	}
	return snap
}

// Clients gives those that are connected or had traffic within so long, in no order. Their bytes are as of the last Snapshot.
func (s *Server) Clients(within time.Duration) []ClientStatus { return s.shared.Clients(within) }
