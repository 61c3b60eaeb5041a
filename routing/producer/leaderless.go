// Package producer decides which leaders a client is shown, where that keeps its writes local:
// on leaderless clusters and for keyless topics. Callers pass the time in.
package producer

import (
	"hash/fnv"
	"sync"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/moment"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// findingLasts is how long a topic goes unchecked, whatever was found.
	findingLasts = time.Minute
	// firstRefusalLasts is short: a new topic is in Metadata before its logs exist.
	firstRefusalLasts = 2 * time.Second
	// refusalLasts is longer, since the check has just been shown to mislead.
	refusalLasts = 10 * time.Minute
	// maxFindings bounds what clients' topic names can make a Leaderless hold.
	maxFindings = 400_000
)

// LocalLeader picks one of a zone's brokers for a partition, by rendezvous hash:
// every proxy picks the same, and a broker that comes or goes moves only its own
// share. With no brokers it gives NoBrokerID.
func LocalLeader(topic string, index int32, brokers []int32) int32 {
	partition := mix(digest(topic), index)
	best, bestScore := int32(topology.NoBrokerID), uint64(0)
	for _, id := range brokers {
		if score := mix(partition, id); score >= bestScore {
			best, bestScore = id, score
		}
	}
	return best
}

func digest(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text))
	return h.Sum64()
}

// mix folds n into h with the SplitMix64 finalizer.
func mix(h uint64, n int32) uint64 {
	h += (uint64(uint32(n)) + 1) * 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

// Leaderless remembers which topics any broker has been shown to serve, and which
// partitions a broker has been shown to store. A write with acks=0 to a broker that does
// not store it vanishes, so neither the operator's word nor a read is proof enough.
// The zero value is ready, and safe for concurrent use.
type Leaderless struct {
	mu sync.RWMutex
	// topics holds each finding under its name, and under its id if it has one.
	topics map[topology.TopicKey]*finding
	// proven counts the names whose finding is anyBroker.
	proven int
	// tried is when a client was last shown a broker that has yet to store a write.
	tried moment.Moment
}

type finding struct {
	name      string
	id        [16]byte
	anyBroker bool
	recheck   time.Time
	writes    map[writeKey]writeProof
}

// lookUp ignores what was found of an earlier topic with this name.
func (l *Leaderless) lookUp(name string, id [16]byte) *finding {
	var noID [16]byte
	if f := l.topics[topology.TopicKey{Name: name}]; f != nil && (f.id == id || f.id == noID || id == noID) {
		return f
	}
	return nil
}

// Proven reports whether any broker serves a topic's reads. id may be zero.
func (l *Leaderless) Proven(name string, id [16]byte) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	f := l.lookUp(name, id)
	return f != nil && f.anyBroker
}

// AnyProven reports whether any topic is Proven.
func (l *Leaderless) AnyProven() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.proven > 0
}

// Due reports whether a topic should be checked.
func (l *Leaderless) Due(name string, id [16]byte, now time.Time) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	f := l.lookUp(name, id)
	return f == nil || now.After(f.recheck)
}

// Found records whether a broker served partitions that it does not lead. It
// reports whether that is a new refusal.
func (l *Leaderless) Found(name string, id [16]byte, anyBroker bool, now time.Time) (refused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.lookUp(name, id)
	wasRefused := old != nil && !old.anyBroker
	if wasRefused && now.Before(old.recheck) {
		return false
	}
	if l.topics == nil || len(l.topics) >= maxFindings {
		l.topics, l.proven = map[topology.TopicKey]*finding{}, 0
	}
	if replaced := l.topics[topology.TopicKey{Name: name}]; replaced != nil {
		l.withdraw(replaced)
	}
	if anyBroker {
		l.proven++
	}
	f := &finding{name: name, id: id, anyBroker: anyBroker, recheck: now.Add(findingLasts)}
	if !anyBroker && !wasRefused {
		f.recheck = now.Add(firstRefusalLasts)
	}
	if old != nil && id == [16]byte{} {
		f.id = old.id
	}
	if old != nil && anyBroker {
		f.writes = old.writes
	}
	l.topics[topology.TopicKey{Name: name}] = f
	if f.id != [16]byte{} {
		l.topics[topology.TopicKey{ID: f.id}] = f
	}
	return !anyBroker && !wasRefused
}

func (l *Leaderless) withdraw(f *finding) {
	if f.anyBroker {
		f.anyBroker = false
		l.proven--
	}
}

// Refused records a write that was answered NOT_LEADER_OR_FOLLOWER. It gives the
// topic's name if that ends its rewriting.
func (l *Leaderless) Refused(topic topology.TopicKey, now time.Time) (name string, ended bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.topics[topic]
	if f == nil || !f.anyBroker {
		return "", false
	}
	l.withdraw(f)
	f.recheck, f.writes = now.Add(refusalLasts), nil
	return f.name, true
}
