// Package estimate works out a cluster's cross-zone bill, and how much of it
// steering would save, from what package watch has seen.
//
//	window, err := watch.Run(ctx, options)
//	report := estimate.Bill(window, estimate.Options{Locate: locate, PricePerGB: 0.02, RecordBytes: 1024})
//	fmt.Print(report)
package estimate

import (
	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

// Options configure Bill.
type Options struct {
	// Locate says what a proxy would make of a group's member.
	Locate     func(watch.Member) Place
	PricePerGB float64
	// RecordBytes stands in where no log size tells a record's.
	RecordBytes float64
	// Findings are those of the check that bear on the figures.
	Findings []check.Finding
}

// Place is a consumer's zone, and whether a proxy may steer it.
type Place struct {
	// Zone is a rack's name, or "" if it is unknown.
	Zone     string
	OptedOut bool
	// Kept, unless nil, names the topics that it is to read from their leaders.
	Kept func(topic string) bool
}

func (p Place) optsOutOf(topic string) bool { return p.OptedOut || p.Kept != nil && p.Kept(topic) }

// traffic is in bytes a second.
type traffic struct {
	replication, writes, reads, savable bounds
	// bySelector is the part of savable that needs no proxy.
	bySelector float64
}

func (t *traffic) add(more traffic) {
	t.replication, t.writes = t.replication.plus(more.replication), t.writes.plus(more.writes)
	t.reads, t.savable = t.reads.plus(more.reads), t.savable.plus(more.savable)
	t.bySelector += more.bySelector
}

type estimator struct {
	Options
	window *watch.Window
	zones  zones
	// recordBytes has the size of new records in each partition that is billed.
	recordBytes map[*watch.Partition]float64
	// unsized are the topics where that is only Options.RecordBytes.
	unsized map[*watch.Topic]bool

	topics map[*watch.Topic]*traffic
	groups map[*watch.Group]*traffic
	doubts doubts
}

// Bill prices the window's traffic.
func Bill(window *watch.Window, opts Options) Report {
	e := &estimator{
		Options: opts, window: window, zones: newZones(window.Racks), doubts: doubts{},
		recordBytes: map[*watch.Partition]float64{}, unsized: map[*watch.Topic]bool{},
		topics: map[*watch.Topic]*traffic{}, groups: map[*watch.Group]*traffic{},
	}
	for _, topic := range window.Topics {
		if !topic.Deleted {
			e.addTopic(topic)
		}
	}
	for _, group := range window.Groups {
		e.addGroup(group)
	}
	return e.report()
}
