// Package topology keeps what Metadata responses have said of one cluster: its brokers, and
// the leaders and replicas of the topics that are being read. Callers pass the time in.
package topology

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// forgetBrokerAfter is longer than any client stays with a follower.
	forgetBrokerAfter = time.Hour
	// exileSilence is how long the listed brokers must be silent before an
	// unlisted one is believed, as it must be after a whole cluster restarts.
	exileSilence = 15 * time.Second
)

// Topology is what Metadata responses have said of one cluster. It is safe for
// concurrent use.
type Topology struct {
	partial bool
	brokers atomic.Pointer[Brokers]
	selector

	mu      sync.RWMutex
	views   map[string]*View
	watched int
	heard   time.Time
	// vouched is when each broker was last listed by another.
	vouched map[int32]time.Time
	suspect map[int32]time.Time
}

// New starts empty. With partial, each view lists only some brokers,
// and a broker is live while any view lists it.
func New(partial bool) *Topology {
	t := &Topology{
		partial: partial,
		views:   map[string]*View{},
		vouched: map[int32]time.Time{},
		suspect: map[int32]time.Time{},
	}
	t.brokers.Store(&Brokers{})
	return t
}

// Brokers gives the current brokers.
func (t *Topology) Brokers() *Brokers { return t.brokers.Load() }

// View gives the cluster as shown to requests that carry this zone tag, which
// is "" for none. Views last, so tags must come from a bounded set.
func (t *Topology) View(tag string) *View {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.views[tag] == nil {
		t.views[tag] = &View{topology: t, topics: map[TopicKey]*Topic{}}
	}
	return t.views[tag]
}

// LearnBrokers takes the broker list that broker from gave, which is NoBrokerID if
// it was reached under another name. It reports false if the response is not to be
// believed, topics included.
func (v *View) LearnBrokers(from int32, listed []Broker, now time.Time) bool {
	t := v.topology
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.Brokers()
	if len(listed) == 0 || !t.partial && now.Sub(t.heard) < exileSilence && mayBeExile(old, from, listed) {
		return false
	}
	t.heard = now
	v.listed = v.listed[:0]
	for _, b := range listed {
		v.listed = append(v.listed, b.ID)
		if b.ID != from && from != NoBrokerID {
			t.vouched[b.ID] = now
		}
	}
	if next := NewBrokers(t.merge(old, listed, now)); !slices.Equal(next.all, old.all) {
		t.brokers.Store(next)
	}
	return true
}

// mayBeExile reports whether a list may come from a broker that is cut off from
// the controller, and so goes on listing itself.
func mayBeExile(old *Brokers, from int32, listed []Broker) bool {
	unlisted := func(id int32) bool {
		b, known := old.ByID(id)
		return known && !b.Live
	}
	if from != NoBrokerID {
		return unlisted(from)
	}
	return slices.ContainsFunc(listed, func(b Broker) bool { return unlisted(b.ID) })
}

func (t *Topology) merge(old *Brokers, listed []Broker, now time.Time) []Broker {
	all := make([]Broker, 0, max(len(listed), len(old.all)))
	seen := make(map[int32]bool, len(listed))
	for _, b := range listed {
		was, _ := old.ByID(b.ID)
		b.Live, b.Since = true, was.Since
		if !was.Live && len(old.all) > 0 {
			b.Since = now
			delete(t.suspect, b.ID)
		}
		if !seen[b.ID] {
			seen[b.ID], all = true, append(all, b)
		}
	}
	for _, b := range old.all {
		switch {
		case seen[b.ID]:
			continue
		case b.Live && (!t.partial || !t.anyViewLists(b.ID)):
			b.Live, b.Since = false, now
		case !b.Live && now.Sub(b.Since) > forgetBrokerAfter:
			delete(t.vouched, b.ID)
			delete(t.suspect, b.ID)
			continue
		}
		all = append(all, b)
	}
	return all
}

func (t *Topology) anyViewLists(id int32) bool {
	for _, v := range t.views {
		if slices.Contains(v.listed, id) {
			return true
		}
	}
	return false
}

// Lists reports whether the view's latest broker list had this broker.
func (v *View) Lists(id int32) bool {
	v.topology.mu.RLock()
	defer v.topology.mu.RUnlock()
	return slices.Contains(v.listed, id)
}

// Heard gives the time of the last broker list.
func (t *Topology) Heard() time.Time {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.heard
}

// Vouched gives the time when another broker last listed this one.
func (t *Topology) Vouched(id int32) time.Time {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.vouched[id]
}

// Suspect stops hints to a broker that the cluster lists but the proxy cannot
// use, until the given time or the broker's next return.
func (t *Topology) Suspect(id int32, until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until.After(t.suspect[id]) {
		t.suspect[id] = until
	}
}

// Suspected reports whether Suspect is in force.
func (t *Topology) Suspected(id int32, now time.Time) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return now.Before(t.suspect[id])
}

// Listed reports whether the view has had a broker list.
func (v *View) Listed() bool {
	v.topology.mu.RLock()
	defer v.topology.mu.RUnlock()
	return len(v.listed) > 0
}
