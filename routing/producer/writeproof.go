package producer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// writesAwaited is longer than clients keep Metadata.
const writesAwaited = 10 * time.Minute

// LeaderMove is one partition shown at broker To, while From leads it in Epoch.
type LeaderMove struct{ Index, From, Epoch, To int32 }

type writeKey struct{ index, broker int32 }

// writeProof is one broker's record with one partition.
type writeProof struct {
	// leader and epoch are the real ones when the broker was last shown in their place.
	leader, epoch int32
	// acknowledged is set by a write since then, and proven once the broker is known not to have led meanwhile.
	acknowledged, proven bool
}

// Allows reports whether a client may be shown a move. Until a write has proven it, that is only
// one that hears of errors, and whose writes are then the proof. id may be zero.
func (l *Leaderless) Allows(name string, id [16]byte, m LeaderMove, hearsErrors bool, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.lookUp(name, id)
	if f == nil || !f.anyBroker || m.To == m.From {
		return false
	}
	key := writeKey{m.Index, m.To}
	proof := f.writes[key]
	switch {
	case proof.proven:
		return true
	case proof.acknowledged && proof.leader == m.From && proof.epoch == m.Epoch:
		f.writes[key] = writeProof{proven: true}
		return true
	case hearsErrors:
		if f.writes == nil {
			f.writes = map[writeKey]writeProof{}
		}
		f.writes[key] = writeProof{leader: m.From, epoch: m.Epoch}
		l.tried.Set(now)
	}
	return hearsErrors
}

// AwaitsWrites reports whether Stored could teach anything.
func (l *Leaderless) AwaitsWrites(now time.Time) bool { return l.tried.Within(writesAwaited, now) }

// Stored records that a broker has acknowledged a write.
func (l *Leaderless) Stored(topic topology.TopicKey, index, broker int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f, key := l.topics[topic], writeKey{index, broker}
	if f == nil {
		return
	}
	if proof, tried := f.writes[key]; tried {
		proof.acknowledged = true
		f.writes[key] = proof
	}
}
