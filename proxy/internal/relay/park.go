package relay

import "github.com/zoneproxy/zoneproxy/internal/socket"

// busyReads in one tick make a goroutine worth keeping. Starting a new one for
// each costs a few microseconds, which at a lower rate is nothing.
const busyReads = 4

// pace tells whether one pump is busy.
type pace struct {
	resume  func()
	tick    uint32
	reads   uint8
	wasBusy bool
	// midExchange is set if the last frame was a step, which another is about to follow.
	midExchange bool
}

// park is called between frames. If it reports true, the goroutine must end at
// once: another will resume the pump when more comes.
func (p *pace) park(g *Group, from socket.Peer) bool {
	if from.Stream.Buffered() || p.midExchange {
		return false
	}
	if tick := g.Ticks(); tick != p.tick {
		p.tick, p.reads, p.wasBusy = tick, 0, p.reads > busyReads && tick == p.tick+1
	}
	if p.reads = min(p.reads, busyReads) + 1; p.wasBusy || p.reads > busyReads {
		return false
	}
	if from.Stream.Flush(); from.Stream.Err() != nil {
		return false
	}
	from.Stream.Close()
	return from.Park(g.waker, p.resume)
}
