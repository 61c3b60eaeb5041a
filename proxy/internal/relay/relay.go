// Package relay carries Kafka frames between one client and one broker. It keeps responses in
// order, closes between requests, and notices stalls. What a frame means is up to a Handler.
//
// A Conn has two pumps. The request pump reads the client, and alone may call Attach, Detach
// and the methods in requests.go and turn.go. The response pump reads the broker. Any goroutine may call the rest.
package relay

import (
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// TickEvery is how often each Conn, and then its Group, must be given a Tick.
const TickEvery = 250 * time.Millisecond

// Handler decides what becomes of one connection's frames. N is what it notes of a request for
// its response. It is never called with a lock of the Conn held.
type Handler[N any] interface {
	// Request is given a frame whose length field has been read. It must forward it or reply to it.
	Request(r *Request) error
	// Response is given a frame of size bytes whose header has been read. It must pass it on or drop it.
	Response(to *Pending[N], size int) error
	// Tick may end the connection with an error.
	Tick(s Status) error
	// Abandoned is given each request that was unanswered when the client's ended.
	Abandoned(p Pending[N])
	// Ending is told why the connection ends, unless a peer just closed it.
	Ending(err error)
	// Closed is the last call of either pump.
	Closed()
}

// Options are the same for all of a Group's connections.
type Options struct {
	// FrameBytes bounds a request, and HeldBytes one that is held whole.
	FrameBytes, HeldBytes int
	// InFlight bounds the unanswered requests. OnInFlightWait is called when more have to wait.
	InFlight       int
	OnInFlightWait func()
	// StallTimeout bounds how long a frame may make no progress, and FirstFrameTimeout the first.
	StallTimeout, FirstFrameTimeout time.Duration
	Pool                            *wire.Pool
}

// Group is what a server's connections share.
type Group struct {
	options Options
	// held is apart from the budget of responses, which clients must not be able to use up.
	held  wire.Budget
	pipes socket.Pipes
	waker *socket.Waker
	ticks atomic.Uint32
}

// NewGroup must be followed by Close.
func NewGroup(options Options) (*Group, error) {
	g := &Group{options: options}
	g.held.Each, g.held.All = options.HeldBytes, max(64<<20, 8*options.HeldBytes)
	var err error
	g.waker, err = socket.NewWaker()
	return g, err
}

// Ticks counts the calls of Tick.
func (g *Group) Ticks() uint32 { return g.ticks.Load() }

// Tick gives back the pipes that have long been idle.
func (g *Group) Tick() {
	const trimEvery = uint32(10 * time.Second / TickEvery)
	if g.ticks.Add(1)%trimEvery == 0 {
		g.pipes.Trim()
	}
}

// Close follows the last Handler.Closed.
func (g *Group) Close() {
	g.waker.Close()
	g.pipes.Trim()
	g.pipes.Trim()
}
