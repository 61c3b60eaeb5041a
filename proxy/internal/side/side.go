// Package side keeps the connections on which one client connection's fetches go to other brokers than its own.
// Each carries one request at a time. It knows nothing of zones, or of what a request means.
//
// One goroutine, the owner, calls Send, then Next, and then reads the answer of the Conn that it is given.
// Any goroutine may call Tick and Close.
package side

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
)

var (
	// ErrNoRoom says that the server has all the side connections that it may.
	ErrNoRoom = errors.New("max-side-connections are open")
	// ErrSilent says that a broker did not begin its answer in time.
	ErrSilent = errors.New("the broker did not answer in time")
	// ErrDropped says that a connection that had worked has ended.
	ErrDropped = errors.New("the connection has ended")
)

// Group is what a server's side connections share.
type Group struct {
	Dialer *upstream.Dialer
	// Limit bounds the connections that are open or being dialled.
	Limit int
	// StallTimeout bounds how long a client may read nothing of an answer.
	StallTimeout time.Duration
	Now          func() time.Time
	// OnOpen is called for each new connection.
	OnOpen func()

	open atomic.Int64
}

// Open counts the connections.
func (g *Group) Open() int { return int(g.open.Load()) }

func (g *Group) reserve() bool {
	if g.open.Add(1) > int64(g.Limit) {
		g.open.Add(-1)
		return false
	}
	return true
}

// Set is the side connections of one client connection, by slot. No other ever uses them.
type Set struct {
	group *Group
	ctx   context.Context
	join  func(socket.Peer)
	// arrivals has room for every slot.
	arrivals chan *Conn
	// arrived is the owner's list of those with an answer or an error, oldest first.
	arrived []*Conn

	// mu guards these, and each Conn's status. It is never held across I/O.
	mu     sync.Mutex
	conns  []*Conn
	closed bool
}

// NewSet gives a Set with so many slots. join says where a new connection's stream passes to. Dials end with ctx.
func (g *Group) NewSet(ctx context.Context, slots int, join func(socket.Peer)) *Set {
	return &Set{group: g, ctx: ctx, join: join, arrivals: make(chan *Conn, slots)}
}

// Conn gives the connection in a slot. It is dialled when it is first needed.
func (s *Set) Conn(slot int) *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for slot >= len(s.conns) {
		c := &Conn{set: s, Slot: len(s.conns)}
		c.watch = c.awaitAnswer
		s.conns = append(s.conns, c)
	}
	return s.conns[slot]
}

// Next waits for a connection whose request has an answer or has failed, and gives the oldest that is not to be kept for later.
// It gives nil if giveUp, which may be nil, fires first.
func (s *Set) Next(keep func(slot int) bool, giveUp <-chan time.Time) *Conn {
	for {
		for len(s.arrivals) > 0 {
			s.arrived = append(s.arrived, <-s.arrivals)
		}
		for i, c := range s.arrived {
			if !keep(c.Slot) {
				s.arrived = slices.Delete(s.arrived, i, i+1)
				return c
			}
		}
		select {
		case c := <-s.arrivals:
			s.arrived = append(s.arrived, c)
		case <-giveUp:
			return nil
		}
	}
}

// Tick must be called every relay.TickEvery. It gives an error if the client has stopped reading an answer.
func (s *Set) Tick() (err error) {
	now := s.group.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		err = errors.Join(err, c.check(now))
	}
	return err
}

// Close ends every connection, and with that every wait.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, c := range s.conns {
		c.cut(net.ErrClosed)
	}
}
