package stats

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
)

// markEvery makes Lately cover between one and two of it.
const markEvery = time.Minute

// Meter sums the entries of one client or name, and knows their recent rate. The zero value is ready.
type Meter struct {
	total crossings
	// marks are what total was at two earlier times, the older first.
	marks [2]mark
	last  time.Time
}

type mark struct {
	at time.Time
	crossings
}

// Way is how a client's bytes are kept in its zone.
type Way string

// The ways.
const (
	Left         Way = "left"
	Hinted       Way = "hint"
	Routed       Way = "route"
	LocalLeaders Way = "local_leaders"
)

// Reading is what a Meter has counted.
type Reading struct {
	// Lately is the bytes of the last Span, which is a minute or two, or less for what is newer.
	Total, Lately Sums
	Span          time.Duration
	// Last is when bytes were last counted. The dearest Reason and the Way are of the Span.
	Last   time.Time
	Reason routing.Reason
	Way    Way
}

// Add takes in what a Ledger gave.
func (m *Meter) Add(e *Entry) {
	switch now := (mark{e.From, m.total}); {
	case m.last.IsZero() || e.From.Sub(m.last) > markEvery:
		m.marks = [2]mark{now, now}
	case e.From.Sub(m.marks[1].at) >= markEvery:
		m.marks = [2]mark{m.marks[1], now}
	}
	m.total.add(&e.crossings)
	m.last = e.To
}

// Read gives no bytes for Lately once none have come for a minute.
func (m *Meter) Read(now time.Time) Reading {
	lately := m.total.since(&m.marks[0].crossings)
	r := Reading{Total: m.total.sums(m.total.gain()), Span: now.Sub(m.marks[0].at), Last: m.last, Way: Left}
	if now.Sub(m.last) <= markEvery {
		r.Lately = lately.sums(lately.gain())
	}
	for reason, n := range lately.remaining {
		if n > lately.remaining[r.Reason] {
			r.Reason = routing.Reason(reason)
		}
	}
	switch {
	case lately.gain() > lately.avoided:
		r.Way = LocalLeaders
	case lately.routed > lately.avoided/2:
		r.Way = Routed
	case lately.avoided > 0:
		r.Way = Hinted
	}
	return r
}
