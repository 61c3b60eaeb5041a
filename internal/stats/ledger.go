package stats

import (
	"sync/atomic"

	"github.com/zoneproxy/zoneproxy/routing"
)

// Ledger holds one connection's bytes until they are wanted, so that relaying writes to no
// shared memory. Sent, Received, Asked and Told are safe at any time, and the rest needs the owner's lock.
type Ledger struct {
	// One of these is below zero while a topic has been given bytes of a frame that is not yet counted.
	toBroker, toClient [NumKinds]atomic.Int64
	// asked and told count what only the proxy wanted: its own requests and their responses, and answers thrown away.
	asked, told atomic.Int64
	// reads is nil until a response is steered.
	reads *steeredReads
	// topics is nil unless bytes are counted by topic.
	topics *topicLedgers
}

// steeredReads are counted before their frame is, so some may be carried over.
type steeredReads struct {
	remaining [routing.NumReasons]uint64
	avoided   uint64
	// framing is the reason of the last partition, and stands for all fetched bytes that are not records.
	framing routing.Reason
	// Those bytes count as saved in the proportion of saved to partitions.
	partitions, saved uint64
}

// Sent counts a request's frame.
func (l *Ledger) Sent(kind Kind, bytes int) { l.toBroker[kind].Add(int64(bytes)) }

// Received counts a response's frame.
func (l *Ledger) Received(kind Kind, bytes int) { l.toClient[kind].Add(int64(bytes)) }

// Asked counts a request of the proxy's own.
func (l *Ledger) Asked(bytes int) { l.asked.Add(int64(bytes)) }

// Told counts the response to one.
func (l *Ledger) Told(bytes int) { l.told.Add(int64(bytes)) }

// Fetched gives a reason to one partition's records.
func (l *Ledger) Fetched(reason routing.Reason, saved bool, recordBytes int) {
	if l.topics != nil && recordBytes > 0 {
		l.topics.reading.Fetched(reason, saved, recordBytes)
		l.Read(recordBytes)
		recordBytes = 0
	}
	if l.reads == nil {
		l.reads = &steeredReads{}
	}
	r := l.reads
	r.framing = reason
	r.remaining[reason] += uint64(recordBytes)
	if r.partitions++; saved {
		r.saved, r.avoided = r.saved+1, r.avoided+uint64(recordBytes)
	}
}

// Empty reports whether Take would give nothing.
func (l *Ledger) Empty() bool {
	for kind := range NumKinds {
		if l.toBroker[kind].Load() > 0 || l.toClient[kind].Load() > 0 {
			return false
		}
	}
	return l.asked.Load()+l.told.Load() == 0
}

func take(count *atomic.Int64) uint64 {
	n := max(count.Load(), 0)
	count.Add(-n)
	return uint64(n)
}

// Take empties the ledger, less its topics, and gives each byte its reason.
func (l *Ledger) Take(t *Terms) Entry {
	e := Entry{Zones: t.Zones, From: t.From, To: t.To}
	var moved [NumKinds]uint64
	for kind := range NumKinds {
		sent, received := take(&l.toBroker[kind]), take(&l.toClient[kind])
		e.toBroker, e.toClient, moved[kind] = e.toBroker+sent, e.toClient+received, sent+received
		e.Records = e.Records || kind != Other && sent > 0
	}
	if l.reads == nil {
		e.remaining[t.Crossing(t.RemoteRead)] += moved[Fetch]
	} else {
		l.reads.explain(&e, t, moved[Fetch])
	}
	e.remaining[t.Crossing(t.RemoteWrite)] += moved[Produce]
	e.remaining[t.Crossing(routing.LeaderOnly)] += moved[Other]
	e.allowForProxy()
	asked, told := take(&l.asked), take(&l.told)
	e.toBroker, e.toClient = e.toBroker+asked, e.toClient+told
	e.remaining[t.ownCrossing()] += asked + told
	e.remaining[routing.Local] = 0
	if t.Routed {
		e.routed = e.avoided
	}
	if l.reads == nil || !t.RightRack {
		moved[Produce] += moved[Fetch]
	}
	e.leaderGain = t.leaderGain(int64(moved[Produce]), int64(e.avoided))
	return e
}

func (r *steeredReads) explain(e *Entry, t *Terms, fetched uint64) {
	for reason, waiting := range r.remaining {
		e.remaining[reason] = min(waiting, fetched)
		r.remaining[reason] -= e.remaining[reason]
		fetched -= e.remaining[reason]
	}
	e.remaining[t.Crossing(r.framing)] += fetched
	e.avoided = r.avoided + uint64(float64(fetched)*float64(r.saved)/float64(max(r.partitions, 1)))
	r.avoided, r.partitions, r.saved = 0, 0, 0
}
