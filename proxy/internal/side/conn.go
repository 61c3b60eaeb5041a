package side

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

const (
	// lateAfter is how long past its wait an answer may take to begin.
	lateAfter = 1200 * time.Millisecond
	// dialWithin bounds a dial and its login.
	dialWithin = 2 * time.Second
	// hungAfter is how long a broker may pause in an answer. It is longer because the client's connection must then end.
	hungAfter = 10 * time.Second
	// unusedAfter ends a connection that has had no request.
	unusedAfter = 2 * time.Minute
)

// Target is whom to reach, and as whom.
type Target struct {
	Host string
	Port int32
	upstream.Caller
}

// Conn is one slot of a Set.
type Conn struct {
	Slot int
	// Request is the frame for Send. The owner may reuse its memory once the answer has been read.
	Request []byte

	set   *Set
	watch func()
	piece [1][]byte
	// reading is the owner's, between Answer and Done.
	reading socket.Peer
	status
}

type status struct {
	phase  phase
	target Target
	// peer is zero while there is no connection, and cancelDial is set while one is being made.
	peer       socket.Peer
	cancelDial context.CancelFunc
	// due is when the phase has lasted too long, and renewAt, unless zero, when the login must be made again.
	due, renewAt time.Time
	// proven is set once this connection has carried an answer.
	proven bool
	err    error
	// progress is the stream's count of waits at the last tick.
	progress uint32
}

type phase uint8

const (
	idle phase = iota
	// asking lasts until the answer begins, kept until the owner takes it, and passing until it has been read.
	asking
	kept
	passing
)

// Send sends Request, whose answer may rightly take wait, and dials if need be. It does not wait for the broker.
// With alone, the owner has nothing else to wait for, which spares a goroutine.
func (c *Conn) Send(to Target, wait time.Duration, alone bool) (dials bool) {
	s, now := c.set, c.set.group.Now()
	s.mu.Lock()
	if c.target != to || c.loginLapsed(now) {
		c.cut(nil)
	}
	c.phase, c.target, c.err, c.due = asking, to, nil, now.Add(wait+lateAfter)
	peer := c.peer
	switch {
	case peer.Conn != nil:
	case s.closed:
		c.err = net.ErrClosed
	case !s.group.reserve():
		c.err = ErrNoRoom
	default:
		ctx, cancel := context.WithCancel(s.ctx)
		c.cancelDial, c.proven, c.due = cancel, false, now.Add(dialWithin)
		s.mu.Unlock()
		go c.dial(ctx, to, wait)
		return true
	}
	s.mu.Unlock()
	if peer.Conn == nil || !c.write(peer) || alone {
		s.arrived = append(s.arrived, c)
	} else {
		go c.watch()
	}
	return false
}

// SendIfOpen is Send, alone and with no wait, to the last request's target. It never dials.
func (c *Conn) SendIfOpen() bool {
	s, now := c.set, c.set.group.Now()
	s.mu.Lock()
	peer := c.peer
	open := peer.Conn != nil && !c.loginLapsed(now)
	if open {
		c.phase, c.err, c.due = asking, nil, now.Add(lateAfter)
	}
	s.mu.Unlock()
	if open {
		c.write(peer)
		s.arrived = append(s.arrived, c)
	}
	return open
}

func (c *Conn) loginLapsed(now time.Time) bool { return !c.renewAt.IsZero() && now.After(c.renewAt) }

// write leaves an error to be found by the read.
func (c *Conn) write(peer socket.Peer) bool {
	c.piece[0] = c.Request
	return peer.WritePieces(c.piece[:]) == nil
}

func (c *Conn) dial(ctx context.Context, to Target, wait time.Duration) {
	s := c.set
	broker, err := s.group.Dialer.DialAs(ctx, net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port))), to.Caller)
	now := s.group.Now()
	s.mu.Lock()
	c.cancelDial()
	if c.cancelDial, c.err = nil, cmp.Or(c.err, err); c.err != nil {
		s.mu.Unlock()
		if err == nil {
			_ = broker.Close()
		}
		s.group.open.Add(-1)
		s.arrivals <- c
		return
	}
	s.join(broker.Peer)
	c.peer, c.due, c.renewAt = broker.Peer, now.Add(wait+lateAfter), time.Time{}
	if broker.RenewIn > 0 {
		c.renewAt = now.Add(broker.RenewIn)
	}
	s.mu.Unlock()
	s.group.OnOpen()
	c.write(broker.Peer)
	c.awaitAnswer()
}

// awaitAnswer reads nothing, so an answer that is kept stays in the kernel's memory.
func (c *Conn) awaitAnswer() {
	s := c.set
	s.mu.Lock()
	peer := c.peer
	s.mu.Unlock()
	if peer.Conn != nil {
		peer.Await()
	}
	now := s.group.Now()
	s.mu.Lock()
	c.phase, c.due = kept, now.Add(unusedAfter)
	s.mu.Unlock()
	s.arrivals <- c
}

// Answer gives the stream, with the answer's length field held. Done must follow, whether or not there is an error.
func (c *Conn) Answer() (from *wire.Stream, size int, err error) {
	s := c.set
	s.mu.Lock()
	c.reading, err = c.peer, c.err
	if c.phase == kept {
		c.phase, c.due = asking, s.group.Now().Add(lateAfter)
	}
	s.mu.Unlock()
	if c.reading.Conn == nil {
		return nil, 0, err
	}
	from = c.reading.Stream
	size = from.Frame()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case c.err != nil:
		return nil, 0, c.err
	case from.Err() != nil && c.proven:
		return nil, 0, ErrDropped
	case from.Err() != nil:
		return nil, 0, from.Err()
	}
	c.phase, c.due = passing, time.Time{}
	return from, 4 + size, nil
}

// FetchVersion is that of the last request. Only the owner changes it.
func (c *Conn) FetchVersion() int16 { return c.target.FetchVersion }

// Done frees the slot. Unless the answer was sound and has been read to its end, the connection is closed.
func (c *Conn) Done(sound bool) {
	s, peer, now := c.set, c.reading, c.set.group.Now()
	if c.reading = (socket.Peer{}); peer.Conn != nil {
		sound = sound && peer.Stream.Err() == nil && !peer.Stream.Buffered()
		peer.Stream.Close()
		peer.Release()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.phase, c.due, c.proven = idle, now.Add(unusedAfter), sound; !sound {
		c.cut(nil)
	}
}

// cut ends the connection or its dial, with set.mu held. Only an answer that is being read holds memory, which Done gives back.
func (c *Conn) cut(why error) {
	if c.err = cmp.Or(c.err, why); c.cancelDial != nil {
		c.cancelDial()
	}
	if c.peer.Conn != nil {
		_ = c.peer.Close()
		c.peer = socket.Peer{}
		c.set.group.open.Add(-1)
	}
}

// check is a tick, with set.mu held.
func (c *Conn) check(now time.Time) error {
	switch {
	case c.phase == passing && c.peer.Conn != nil:
		return c.checkProgress(now)
	case !now.After(c.due):
	case c.phase == asking:
		c.cut(ErrSilent)
	default:
		c.cut(ErrDropped)
	}
	return nil
}

// checkProgress keeps in due the time of the last progress.
func (c *Conn) checkProgress(now time.Time) error {
	wait, progress := c.peer.Stream.Waiting()
	if wait == wire.NoWait || progress != c.progress || c.due.IsZero() {
		c.progress, c.due = progress, now
	}
	switch stalled, limit := now.Sub(c.due), c.set.group.StallTimeout; {
	case wait == wire.WaitSource && stalled > min(hungAfter, limit):
		c.cut(ErrSilent)
	case wait == wire.WaitSink && stalled > limit:
		return ending.Failf(ending.Stalled, "the client has read nothing for %s", limit)
	}
	return nil
}
