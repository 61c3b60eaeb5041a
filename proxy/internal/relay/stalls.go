package relay

import (
	"cmp"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// silenceLimit matches a broker's idle limit, for clients that dial long before they speak.
const silenceLimit = 10 * time.Minute

// Stopwatch times, in ticks, how long a counter has kept its value while a condition held.
// That keeps timers and clocks off the pumps.
type Stopwatch struct{ counter, ticks uint32 }

// Tick gives the time so far.
func (s *Stopwatch) Tick(condition bool, counter uint32) time.Duration {
	if s.ticks++; !condition || counter != s.counter {
		*s = Stopwatch{counter: counter}
	}
	return time.Duration(s.ticks) * TickEvery
}

type stalls struct {
	// clientHeldUp is set while the client is not read because responses are awaited.
	clientHeldUp                                bool
	request, response, holdUp, closing, silence Stopwatch
}

// Status is a connection at one tick.
type Status struct {
	// Answered counts the responses so far.
	Answered uint32
	// Owed is set if the broker owes a response, and the client is not what holds it up. OwedKey is its API.
	Owed    bool
	OwedKey int16
}

// Tick ends a connection that has stalled, and gives any other to Handler.Tick.
func (c *Conn[N]) Tick() {
	status, serving, err := c.check()
	if serving && err == nil {
		err = c.handler.Tick(status)
	}
	if err != nil {
		c.Abort(err)
	}
}

func (c *Conn[N]) check() (status Status, serving bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client.Conn == nil || c.pumps == 0 {
		return status, false, nil
	}
	c.tickDrain()
	status.Answered = c.queue.answered
	s, limit := &c.stalls, c.group.options.StallTimeout
	switch attached := c.broker.Conn != nil; {
	case s.closing.Tick(c.drain.halfClosed || c.requestsEnded, status.Answered) > limit:
		return status, true, ending.Lingering
	case s.silence.Tick(!attached, 0) > silenceLimit:
		return status, true, ending.Silent
	case !attached:
		return status, true, stalled(&s.request, c.client.Stream, min(c.group.options.FirstFrameTimeout, limit), "client", "broker")
	}
	wait, _ := c.broker.Stream.Waiting()
	if c.queue.count > 0 && wait != wire.WaitSink {
		status.Owed, status.OwedKey = true, c.queue.at(0).Key
	}
	err = cmp.Or(stalled(&s.request, c.client.Stream, limit, "client", "broker"), stalled(&s.response, c.broker.Stream, limit, "broker", "client"))
	// A client that is not read could have left unnoticed.
	if err == nil && s.holdUp.Tick(s.clientHeldUp && wait == wire.NoWait, status.Answered) > limit {
		err = ending.Failf(ending.Stalled, "the broker has answered nothing for %s, and the client is kept waiting", limit)
	}
	return status, true, err
}

func stalled(s *Stopwatch, stream *wire.Stream, limit time.Duration, from, to string) error {
	wait, serial := stream.Waiting()
	switch {
	case s.Tick(wait != wire.NoWait, serial) <= limit:
		return nil
	case wait == wire.WaitSource:
		return ending.Failf(ending.Stalled, "the %s sent part of a frame and then nothing for %s", from, limit)
	}
	return ending.Failf(ending.Stalled, "the %s has read nothing for %s", to, limit)
}
