// Package session serves one client connection: it works out who the client is, finds its broker,
// and applies the decisions of the routing packages to its frames.
//
// apis.go holds the one table from API key to handlers. Each API has a file, which opens with its quirks.
package session

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/endpoint"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// Origin is how a client reached the proxy, as the client sees it, through a trusted balancer too.
type Origin struct {
	Endpoint endpoint.Endpoint
	Source   netip.Addr
	Dialled  netip.AddrPort
	// Forwarded is set if Source and Dialled come from a PROXY header.
	Forwarded  bool
	ServerName string
	Listener   net.Addr
}

// Session is one client connection.
type Session struct {
	shared  *Shared
	conn    relay.Conn[note]
	origin  Origin
	opened  time.Time
	onClose func(*Session)

	// Each of these has one writer, and may be read by anyone.
	who         atomic.Pointer[identity]
	link        atomic.Pointer[link]
	offer       offer
	attribution attribution
	// traits is the library.Traits of the client's ApiVersions, and habits what its client has been told of this connection.
	traits, habits atomic.Uint32

	// The request pump's own.
	request   request
	login     login
	rackField stringField
	// The response pump's own. captured is for the request pump, once that has awaited it.
	captured []byte
	// writeSampled is the tick during which a Produce response was last read whole.
	writeSampled uint32

	// mu guards what follows and changes of who. It is never held across I/O.
	mu     sync.Mutex
	ledger stats.Ledger
	// flushed is when the ledger was last looked at.
	flushed  time.Time
	counted  bool
	drain    drain
	reads    reads
	member   member
	leaving  leaving
	stray    stray
	watchdog watchdog
}

// New takes a connection that was just accepted. Unless Serve follows, nothing else is needed.
func New(shared *Shared, accepted net.Conn, origin Origin, onClose func(*Session)) *Session {
	s := &Session{shared: shared, origin: origin, opened: shared.Now(), onClose: onClose}
	s.flushed = s.opened
	s.conn.Init(shared.Relay, accepted, (*handler)(s))
	return s
}

// Serve may return before the connection ends. handshake does all that comes before the first
// Kafka frame, and corrects the Origin by what it learns.
func (s *Session) Serve(handshake func(*Origin) (socket.Conn, error)) {
	s.conn.Serve(func() (socket.Conn, error) { return handshake(&s.origin) })
}

// Tick must be called every relay.TickEvery.
func (s *Session) Tick() { s.conn.Tick() }

// Abort cuts the connection.
func (s *Session) Abort() {
	s.conn.Abort(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads.cutSides()
}

// AtBrokerEndpoint reports whether a client is using a broker's endpoint, as opposed to the bootstrap address.
func (s *Session) AtBrokerEndpoint() bool {
	// The origin is final once there is an identity. A health check never has one.
	return s.who.Load() != nil && !s.atBootstrap()
}

func (s *Session) atBootstrap() bool { return s.origin.Endpoint == endpoint.Bootstrap }

// library gives what is known of the library that this very connection has named.
func (s *Session) library() library.Traits { return library.Traits(s.traits.Load()) }

// shows records a habit. After the first time it costs a bit test.
func (s *Session) shows(who *identity, h habit) {
	if habit(s.habits.Load())&h != h {
		s.habits.Or(uint32(h))
		who.client.shows(h)
	}
}

func (s *Session) hasShown(h habit) bool { return habit(s.habits.Load())&h != 0 }
